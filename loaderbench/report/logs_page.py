"""The report on runs made elsewhere: their table, and their time-to-threshold curves."""

import math
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from loaderbench import units
from loaderbench.logs.scores import Scores
from loaderbench.report import logs
from loaderbench.report.charts.curves import Curve, curves, thinned
from loaderbench.report.document import Block, Bullets, Chart, Heading, Paragraph
from loaderbench.report.looks import Look, assign
from loaderbench.report.publish import write_other_report
from loaderbench.specs import MAX_THRESHOLDS


def write_page(scores: Scores, folder: Path) -> None:
    write_other_report(list(_blocks(scores)), folder)


def _blocks(scores: Scores) -> Iterator[Block]:
    looks = assign(run.name for run in scores.runs)
    ranked = [looks[run.name] for run in scores.ranking]
    yield Heading(1, f"Time to {logs.level(scores.runs[0].target)}, from training logs")
    yield Paragraph(logs.setting(scores), "aside")
    yield Paragraph(logs.answer(scores), "lead")
    if caveats := list(logs.caveats(scores)):
        yield Bullets(caveats)
    yield logs.ranking(scores)._replace(looks=ranked)
    if asides := " ".join(logs.asides(scores)):
        yield Paragraph(asides, "aside")
    yield Heading(2, "Time to each threshold")
    yield _chart(scores, looks)
    yield logs.times(scores, MAX_THRESHOLDS + 1)._replace(looks=ranked)


def _chart(scores: Scores, looks: dict[str, Look]) -> Chart:
    first = scores.ranking[0]
    unit, scale = units.time_unit(max(run.log.points[-1].time_s for run in scores.runs))
    steps, histories = [], []
    for run in scores.ranking:
        met = {level: t.value / scale for level, t in run.times_s.items() if t.value < math.inf}
        if met:
            steps.append(Curve(looks[run.name], list(met), list(met.values())))
        # The best so far, since thinning the scores themselves could drop the one that passed.
        points = run.log.points
        bests = accumulate((p.score for p in points), min if run.lower_is_better else max)
        x, y = thinned([p.time_s / scale for p in points]), thinned(list(bests))
        histories.append(Curve(looks[run.name], x, y))
    title = f"Best {first.log.score_name} so far, and the target"
    panels = [curves(title, f"time ({unit})", histories, first.target, from_zero=(True, False))]
    if steps:
        title = f"Time to each threshold ({unit})"
        panels.insert(0, curves(title, "threshold", steps, from_zero=(False, True)))
    caption = "Each log as it was run. A line of times ends at the last threshold that it reached."
    return Chart("thresholds", caption, panels, [(r.name, looks[r.name]) for r in scores.ranking])

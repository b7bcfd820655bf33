"""What each option does: a chart of every axis, and whether the gains of two multiply."""

from collections.abc import Iterator, Sequence

from loaderbench import units
from loaderbench.analysis import grid
from loaderbench.analysis.gains import Gains, joint_gains
from loaderbench.analysis.stats import Estimate
from loaderbench.report import axes as words
from loaderbench.report import figures
from loaderbench.report.charts import axis as charts
from loaderbench.report.document import Block, Bullets, Chart, Heading, Panel, Paragraph, Table
from loaderbench.report.looks import COLOURS, DASHES, MARKERS, Look, assign
from loaderbench.report.sections.view import View

MOST_LINES = 6  # in one panel; with more, each family has a panel of its own
MOST_OPEN_ROWS = 12
# What an option trades for time, drawn beside it: a workload's option, and a loader's.
_SAMPLES = "samples_to_target", "Samples to the target"
_CPU = "cpu_ms_per_sample", "CPU time for a sample (ms)"


def section(view: View) -> Iterator[Block]:
    points = grid.loader_points(view.summary)
    tutorials = [Paragraph(sentence) for sentence in words.tutorial_sentences(view.summary)]
    if blocks := [*tutorials, *axis_charts(points), *gains(points, level=3)]:
        yield Heading(2, "What each option does")
        yield from blocks


def axis_charts(points: Sequence[grid.Point]) -> Iterator[Chart]:
    families = list(dict.fromkeys(point.family for point in points))
    for axis in grid.axes(points):
        yield _chart(axis, families)


def _chart(axis: grid.Axis, families: list[str]) -> Chart:
    points = [point for line in axis.lines for point in line.points.values()]
    metric, looks = points[0].metric, _looks(axis.lines, families)
    title, scale = _quantity(points)

    def panel(title: str, lines: list[grid.Line], metric: str, scale: float = 1) -> Panel:
        def figure(point: grid.Point | None) -> Estimate | None:
            found = point.row.metrics.get(metric) if point else None
            return found.times(1 / scale) if found else None

        series = [
            charts.Series(looks[line.label], [figure(line.points.get(v)) for v in axis.values])
            for line in lines
        ]
        top = charts.top_of(list(filter(None, map(figure, points))))
        return charts.against(title, axis.option, axis.values, series, top)

    if len(axis.lines) > MOST_LINES:
        panels = [
            panel(f"{family}: {title[0].lower()}{title[1:]}", lines, metric, scale)
            for family in families
            if (lines := [line for line in axis.lines if line.family == family])
        ]
    else:
        panels = [panel(title, axis.lines, metric, scale)]
    beside, name = _SAMPLES if metric == "tta_s" else _CPU
    if len(panels) == 1 and any(p.row.metrics.get(beside, Estimate(0)).value for p in points):
        panels.append(panel(name, axis.lines, beside))
    better = "more" if metric == "samples_per_s" else "less"
    caption = f"{title} against {axis.option}; {better} is better."
    if any(point.estimate.low is not None and not point.is_bound for point in points):
        caption += " Whiskers are 95% intervals."
    if any(point.is_bound for point in points):
        caption += " A hollow mark is a lower bound, from a round that missed the target."
    key = [
        (line.label + " (unaudited)" * _is_pipeline(line), looks[line.label]) for line in axis.lines
    ]
    return Chart("axis", caption, panels, key)


def _is_pipeline(line: grid.Line) -> bool:
    return any(point.row.entry.pipeline for point in line.points.values())


def _quantity(points: Sequence[grid.Point]) -> tuple[str, float]:
    """The title of the figure, and its unit's size."""
    summary = points[0].summary
    if (target := summary.result.plan.target) is None:
        return "Samples a second", 1
    unit, scale = units.time_unit(max(point.estimate.value for point in points))
    time = "Estimated time" if summary.verdict.estimated else "Time"
    return f"{time} to {units.score(target, summary.result.workload.score_name)} ({unit})", scale


def _looks(lines: Sequence[grid.Line], families: list[str]) -> dict[str, Look]:
    """A colour for each family, and dashes and a marker for each setting of the other options."""
    if len(families) == 1 or len(families) > len(COLOURS):
        return assign(line.label for line in lines)
    held = list(dict.fromkeys(line.held for line in lines))
    return {
        line.label: Look(
            COLOURS[families.index(line.family)],
            MARKERS[(held.index(line.held) if len(held) > 1 else number) % len(MARKERS)],
            DASHES[held.index(line.held) % len(DASHES)],
        )
        for number, line in enumerate(lines)
    }


def gains(points: Sequence[grid.Point], level: int) -> Iterator[Block]:
    if not (found := joint_gains(points)):
        return
    yield Heading(level, "Do the gains multiply?")
    yield Bullets(list(words.gain_sentences(found)))
    header = ["loader", "one change", "the other", "product", "both", "both ÷ product", "gains"]
    fold = f"All {len(found)} pairs of changes" if len(found) > MOST_OPEN_ROWS else ""
    yield Table(header, [_cells(each) for each in found], left=3, fold=fold)
    note = (
        "A gain is how many times faster a change makes it, from the slowest of the four settings. "
        "Gains multiply only where the 95% interval of both ÷ product lies within ±5%."
    )
    if points[0].summary.verdict.estimated:
        note += " These gains are estimates."
    yield Paragraph(note, "aside")


def _cells(gains: Gains) -> list[str]:
    changes = [f"{words.change(c)}: {units.times(c.gain)}" for c in (gains.first, gains.second)]
    joint = map(units.times, (gains.product, gains.joint))
    return [gains.label, *changes, *joint, figures.ratio(gains.interaction), gains.finding]

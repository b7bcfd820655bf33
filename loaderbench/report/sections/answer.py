"""The answer, its caveats, and the ranking with intervals."""

import math
from collections.abc import Callable, Iterator

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.report import figures, sentences
from loaderbench.report.caveats import caveats, row_remarks
from loaderbench.report.charts import bars
from loaderbench.report.document import Block, Bullets, Chart, Paragraph
from loaderbench.report.sections.view import View, tagged
from loaderbench.report.verdicts import verdict


def section(view: View, *, drawn: bool = True) -> Iterator[Block]:
    summary = view.summary
    yield Paragraph(" ".join([verdict(summary), *_leading_figure(view)]), "lead")
    remarks = [
        *sentences.simplest(summary),
        *sentences.order_changes(summary),
        *caveats(summary),
        *([] if view.result.plan.audited else filter(None, [sentences.audit(summary)])),
        *(f"{row.label} {remark}" for row, remark in row_remarks(summary)),
    ]
    if remarks:
        yield Bullets(remarks)
    yield view.table(view.rows, figures.ranking_columns(summary))
    if view.measured:
        setups = list(sentences.setups(summary))
        many = len(setups) > sentences.MOST_SETUPS
        yield Paragraph(" ".join([*_how_to_read(view), *([] if many else setups)]), "aside")
        if drawn:
            yield _chart(view)
        if many:
            rows = [row for row in view.measured if not row.entry.pipeline]
            yield view.table(rows, figures.setup_columns(view.result.plan.ranks), left=3)


def _leading_figure(view: View) -> Iterator[str]:
    target = view.result.plan.target
    for row in view.measured:
        if row.entry.pipeline and row.status == "ok":
            rate = figures.rate(row.metrics["samples_per_s"].value)
            yield f"Your {row.label} delivers {rate} samples a second."
    for leader in view.summary.ranking[:1]:
        estimate = leader.metrics[view.summary.verdict.metric]
        if target is None:
            yield f"{leader.label} delivers {figures.rate(estimate.value)} samples a second."
        else:
            time = figures.plain(estimate, units.duration)
            cost = figures.plain(leader.metrics["cost_usd"], units.dollars)
            verb = "is estimated to reach" if view.summary.verdict.estimated else "reaches"
            yield f"{leader.label} {verb} {view.score(target)} in {time}, for {cost}."


def _how_to_read(view: View) -> Iterator[str]:
    if any(len(row.trials) > 1 for row in view.measured):
        yield "Figures are averaged over rounds, and ± or brackets give 95% intervals."
    else:
        yield "With one round there are no intervals."
    if view.result.plan.measure == "tta":
        if any(not row.own_count for row in view.measured):
            yield (
                "Loaders that deliver equivalent data are timed to one shared count of samples, "
                "which takes out the luck of the seed; “as run” is what the clock read."
            )
        if any(row.misses for row in view.measured):
            yield "≥ marks a lower bound: a round that missed the target counts at its full time."


def _chart(view: View) -> Chart:
    summary, target = view.summary, view.result.plan.target
    metric = summary.verdict.metric
    show: Callable[[float], str]
    if target is None:
        title, unit, scale, show = (
            "Throughput" + " after the first epoch" * bool(view.result.plan.storage),
            "samples a second; more is better",
            1.0,
            figures.rate,
        )
    else:
        unit, scale = units.time_unit(max(row.metrics[metric].value for row in view.measured))
        title, show = f"{view.time_title} to {view.score(target)}", units.duration
        unit = f"time ({unit}); less is better"

    def bar(row: Row) -> bars.Bar:
        estimate = row.metrics.get(metric)
        text, look = figures.plain(estimate, show), view.looks[row.spec]
        scaled = estimate.times(1 / scale) if estimate else None
        return bars.Bar(tagged(row), text, scaled, look, row.versus is not None)

    panels = [bars.bars(title, unit, [bar(row) for row in view.rows])]
    caption = f"{title}, for each loader."
    if any(row.metrics[metric].high not in (None, math.inf) for row in view.measured):
        caption += " Whiskers are 95% intervals."
    if any(row.versus is None for row in view.measured):
        caption += " A hollow bar is not ranked."
    if len(summary.ranking) > 1:
        versus = [
            bars.Bar(row.label, row.versus.relation, row.versus.ratio, view.looks[row.spec])
            for row in summary.ranking
            if row.versus
        ]
        panels.append(bars.ratios("Against the leader", versus))
        caption += (
            " Ratios are taken within rounds, so drift of the machine cancels. "
            "The grey band is ±5%."
        )
    return Chart("ranking", caption, panels)

"""Where the time went, against the ceiling."""

import statistics
from collections.abc import Iterator

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.report import figures, sentences
from loaderbench.report.charts import bars
from loaderbench.report.document import Block, Chart, Heading, Panel, Paragraph
from loaderbench.report.looks import SQUARE, Look
from loaderbench.report.sections.view import View, tagged

# None of these is a loader's colour, and they differ in lightness.
COLOURS = {
    "start-up": "#5f6b7a",
    "waiting": "#9a6bff",
    "computing": "#c3cad3",
    "evaluating": "#8f7a4e",
}
_METRICS = dict(zip(COLOURS, ("startup_s", "wait_s", "compute_s", "evaluate_s"), strict=True))
FARTHEST_CEILING = 4  # times the best rate; a higher one would flatten the bars


def section(view: View) -> Iterator[Block]:
    rows = view.measured
    if not rows:
        return
    tta = view.result.plan.target is not None
    parts = {row.index: _run_parts(row) if tta else _window_parts(row) for row in rows}
    names = list(parts[rows[0].index])
    yield Heading(2, "Where the time went")
    if text := " ".join(_findings(view)):
        yield Paragraph(text)

    before = "the first epoch" if view.result.plan.storage else "start-up"
    caption = (
        f"Times are {'estimates' if view.summary.verdict.estimated else 'as run'}, and are "
        "arithmetic means so that the parts add up; the ranking's means are geometric."
        if tta
        else f"Averaged over rounds, after {before}."
    )
    key = [(name, Look(COLOURS[name], SQUARE)) for name in names]
    yield Chart("time", caption, [_stacks(view, parts), _rates(view)], key, lines=False)
    if view.result.plan.step == "none":  # All of the time is waiting.
        return

    def share(name: str) -> figures.Column:
        return figures.Column(name, lambda row: units.percent(_share(parts[row.index], name)))

    columns = [share(name) for name in names]
    if top := view.summary.ceiling.get("samples_per_s"):
        columns.append(
            figures.Column(
                "rate, of the ceiling",
                lambda row: units.percent(row.metrics["samples_per_s"].value / top.value),
            )
        )
    yield view.table(rows, columns)


def _run_parts(row: Row) -> dict[str, float]:
    """Seconds. Arithmetic means add up to the whole, which geometric ones do not."""
    means = {name: statistics.fmean(row.values[m].values()) for name, m in _METRICS.items()}
    return {name: max(0, mean) for name, mean in means.items()}


def _window_parts(row: Row) -> dict[str, float]:
    """Seconds for 1,000 samples."""
    whole_s = 1000 / row.metrics["samples_per_s"].value
    waiting = row.metrics["wait_fraction"].value
    return {"waiting": waiting * whole_s, "computing": (1 - waiting) * whole_s}


def _share(parts: dict[str, float], name: str) -> float:
    return parts[name] / sum(parts.values())


def _findings(view: View) -> Iterator[str]:
    yield from view.span("Start-up", "startup_s", units.duration)
    if view.result.plan.step == "none":
        yield "No step consumed the batches, so each rate is the loader's own pace."
    elif view.result.plan.target is None:  # Otherwise the table has it, as a share of the run.
        what = "After start-up, the share of time spent waiting for data"
        yield from view.span(what, "wait_fraction", units.percent)
    if (view.result.plan.step, view.result.plan.device) == ("model", "cpu"):
        yield "The model shares the cores with the workers, so their work lengthens its computing."
    if ceiling := sentences.ceiling(view.summary):
        yield ceiling


def _stacks(view: View, parts: dict[int, dict[str, float]]) -> Panel:
    tta = view.result.plan.target is not None
    longest = max(sum(own.values()) for own in parts.values())
    unit, scale = units.time_unit(longest) if tta else ("ms", 1e-3)
    stacks = []
    for row in view.measured:
        own = parts[row.index]
        whole = sum(own.values())
        text = units.duration(whole) if tta else figures.milliseconds(whole / scale)
        stacks.append(bars.Stack(tagged(row), text, [part / scale for part in own.values()]))
    title = f"{view.time_title} to the target, or to the end" if tta else "Time for 1,000 samples"
    if tta and not any(row.misses for row in view.measured):
        title = f"{view.time_title} to the target"
    return bars.stacks(title, f"time ({unit})", stacks, [COLOURS[name] for name in own])


def _rates(view: View) -> Panel:
    rates = view.bars("samples_per_s", figures.rate)
    best = max(row.metrics["samples_per_s"].value for row in view.measured)
    top = view.summary.ceiling.get("samples_per_s")
    if top is None or top.value > FARTHEST_CEILING * best:
        return bars.bars("Throughput", "samples a second", rates)
    look = Look(COLOURS["computing"], SQUARE)
    rates.append(bars.Bar("the ceiling", figures.rate(top.value), top, look))
    return bars.bars("Throughput against the ceiling", "samples a second", rates)

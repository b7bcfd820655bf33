"""Throughput against CPU; CPU, memory and the GPU over time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.records import Reading
from loaderbench.report import figures
from loaderbench.report.charts.curves import Curve, curves, thinned
from loaderbench.report.document import Block, Chart, Heading, Panel, Paragraph
from loaderbench.report.sections.view import View

Points = list[tuple[float, float]]
SHORTEST_GAP_S = 0.25  # the kernel counts CPU time in ticks, too coarse for a shorter stretch


def section(view: View) -> Iterator[Block]:
    rows = view.measured
    if not rows:
        return
    gpu = any(trial.usage.gpu for row in rows for trial in row.trials.values())
    yield Heading(2, "CPU, memory and GPU" if gpu else "CPU and memory")
    ranges = [
        *view.span("CPU time for a sample", "cpu_ms_per_sample", figures.milliseconds),
        *view.span("Peak memory", "memory_bytes", units.size),
        *view.span("Use of the GPU", "gpu_utilization", units.percent),
    ]
    whole = "CPU and memory are those of the whole process tree: the loader, its workers, the step."
    if (ranks := view.result.plan.ranks) > 1:
        whole += f" They are totals over the {ranks:,} ranks."
    yield Paragraph(" ".join([*ranges, whole]))
    points = [
        Curve(
            view.looks[row.spec],
            [row.metrics["cpu_cores"].value],
            [row.metrics["samples_per_s"].value],
        )
        for row in rows
    ]
    panels = [
        curves("Samples a second, against CPU", "cores in use", points),
        _over_time(view, "Cores in use", _cores),
        _over_time(view, "Memory (GB)", _memory),
        _over_time(view, "Use of the GPU", _gpu, "%"),
    ]
    caption = (
        "In the first panel, higher and further left is better. The others follow each loader's "
        "median round. Memory is the proportional set size, which counts a shared page once."
    )
    yield Chart("resources", caption, [panel for panel in panels if panel], view.key(rows))
    per_sample = figures.Column(
        "CPU/sample",
        lambda row: figures.with_interval(row.metrics["cpu_ms_per_sample"], figures.milliseconds),
    )
    columns = [
        per_sample,
        figures.column("cores", "cpu_cores", lambda cores: f"{cores:.2f}"),
        figures.column("peak memory", "memory_bytes", units.size),
        _signed_size("above the ceiling's", "loader_memory_bytes"),
        figures.column("mapped files", "mapped_bytes", units.size),
        _signed_size("growth/epoch", "memory_growth_bytes"),
        figures.column("GPU use", "gpu_utilization", units.percent),
        figures.column("GPU memory", "gpu_memory_bytes", units.size),
        figures.column("GPU energy", "energy_j", lambda joules: f"{units.significant(joules)} J"),
    ]
    yield view.table(rows, columns)


def _signed_size(title: str, metric: str) -> figures.Column:
    """With its interval, without which noise around zero would read as a leak."""

    def cell(row: Row) -> str:
        estimate = row.metrics.get(metric)
        text = figures.plain(estimate, lambda count: units.size(round(count)))
        if estimate is None or estimate.high is None:
            return text
        return f"{text} ± {units.size(estimate.high - estimate.value)}"

    return figures.Column(title, cell)


def _over_time(
    view: View, title: str, trace: Callable[[Sequence[Reading]], Points], suffix: str = ""
) -> Panel | None:
    traces = [(row, trace(thinned(row.median_trial.usage.readings))) for row in view.measured]
    traces = [(row, points) for row, points in traces if points]
    if not traces:
        return None
    unit, scale = units.time_unit(max(points[-1][0] for _, points in traces))
    lines = [
        Curve(view.looks[row.spec], [at / scale for at, _ in points], [y for _, y in points])
        for row, points in traces
    ]
    return curves(title, f"time ({unit})", lines, suffixes=("", suffix))


def _cores(readings: Sequence[Reading]) -> Points:
    """Each stretch's mean, at its middle."""
    return [
        ((a.time_s + b.time_s) / 2, max(0, b.cpu_s - a.cpu_s) / (b.time_s - a.time_s))
        for a, b in pairwise(readings)
        if b.time_s - a.time_s >= SHORTEST_GAP_S
    ]


def _memory(readings: Sequence[Reading]) -> Points:
    return [(reading.time_s, reading.memory_bytes / 1e9) for reading in readings]


def _gpu(readings: Sequence[Reading]) -> Points:
    return [(r.time_s, 100 * r.gpu_utilization) for r in readings if r.gpu_utilization is not None]

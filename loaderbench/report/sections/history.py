"""Each figure over commits and dates, with changes of version marked."""

from collections.abc import Iterator, Sequence
from datetime import UTC

from loaderbench import units
from loaderbench.analysis.history import series, version_changes
from loaderbench.analysis.stats import Estimate, log_estimate
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result
from loaderbench.report import figures, sentences
from loaderbench.report.charts import canvas
from loaderbench.report.charts.curves import timeline
from loaderbench.report.document import Block, Chart, Heading, Panel, Paragraph, Table
from loaderbench.report.looks import MARKERS, Look
from loaderbench.report.sections.view import tagged
from loaderbench.report.sentences import date

# A metric's title, and what brings it to the title's unit.
_PANELS = {
    "tta_equal_s": ("Time to the target (s)", 1),
    "samples_per_s": ("Samples a second", 1),
    "startup_s": ("Start-up (s)", 1),
    "first_epoch_s": ("The first epoch (s)", 1),
    "first_epoch_requests": ("Requests in the first epoch", 1),
    "scaling_efficiency": ("Scaling efficiency (%)", 100),
    "wait_fraction": ("Waiting for data (%)", 100),
    "cpu_ms_per_sample": ("CPU time for a sample (ms)", 1),
    "memory_bytes": ("Peak memory (GB)", 1e-9),
    "memory_growth_bytes": ("Memory growth (MB an epoch)", 1e-6),
    "gpu_utilization": ("Use of the GPU (%)", 100),
    "gpu_memory_bytes": ("GPU memory (GB)", 1e-9),
}
COMMIT_LENGTH = 7


def section(history: Sequence[Summary], looks: dict[str, Look]) -> Iterator[Block]:
    results = [summary.result for summary in history]
    changes: dict[int, list[str]] = {}
    for position, package, old, new in version_changes(results):
        changes.setdefault(position, []).append(f"{package} {old} → {new}")
    marks = {position: str(number) for number, position in enumerate(changes, 1)}
    yield Heading(3, "History")
    changed = (
        f"Library versions changed at {units.counted(len(changes), 'point')}."
        if changes
        else "No library's version changed."
    )
    troubled = sum(not summary.ok for summary in history)
    trouble = f" A loader failed or was unfair in {troubled} of the results." if troubled else ""
    span = f"from {date(results[0])} to {date(results[-1])}"
    yield Paragraph(f"{units.counted(len(history), 'result')}, {span}. {changed}{trouble}")
    if panels := list(_panels(history, looks, marks)):
        specs = dict.fromkeys(row.spec for summary in history for row in summary.loaders)
        caption = (
            "One step for each result, oldest first; bands, where drawn, are 95% intervals. "
            "A gap is a loader that was absent, failed, was unfair or missed the target."
        )
        caption += " Dotted lines mark changes of version." if changes else ""
        if any(result.controls for result in results):
            caption += (
                " Figures are as measured: where the control moves with them, so did the machine."
            )
        yield Chart("history", caption, panels, [(spec, looks[spec]) for spec in specs])
    if changes:
        lines = [
            [marks[at], date(results[at]), _commit(results[at]) or figures.ABSENT, "; ".join(found)]
            for at, found in changes.items()
        ]
        yield Table(["mark", "first result", "commit", "change"], lines, left=4)
    header = ["date", "commit", "best, or not separated", "remarks"]
    yield Table(header, [_line(s) for s in reversed(history)], left=4, fold="Every result")


def _panels(
    history: Sequence[Summary], looks: dict[str, Look], marks: dict[int, str]
) -> Iterator[Panel]:
    results = [summary.result for summary in history]
    moments = [result.created.astimezone(UTC) for result in results]
    form = "%H:%M" if moments[0].date() == moments[-1].date() else "%Y-%m-%d"
    dates = [f"{at:{form}}\n{_commit(result)}" for at, result in zip(moments, results, strict=True)]
    for metric, (title, factor) in _PANELS.items():
        if (metric, results[0].plan.step) == ("wait_fraction", "none"):
            continue
        lines = [
            (looks[spec], [estimate and estimate.times(factor) for estimate in estimates])
            for spec, estimates in series(history, metric).items()
        ]
        if lines:
            yield timeline(title, dates, lines, marks)
    if any(controls := [_control(result) for result in results]):
        control = (Look(canvas.MUTED, MARKERS[0]), controls)
        yield timeline("The control: fixed work a CPU second", dates, [control], marks)


def _control(result: Result) -> Estimate | None:
    speeds = [control.work_per_cpu_s for control in result.controls]
    return log_estimate(speeds) if speeds else None


def _commit(result: Result) -> str:
    commit, dirty, _ = (result.commit or "").partition("-dirty")
    return canvas.printable(commit[:COMMIT_LENGTH]) + dirty


def _line(summary: Summary) -> list[str]:
    best = [row for row in summary.ranking if row.spec in summary.verdict.best]
    remarks = [
        *([] if summary.result.finished else ["unfinished"]),
        *(["no verdict"] if summary.verdict.withheld else []),
        *(tagged(row) for row in summary.loaders if row.status != "ok"),
    ]
    cells = [_commit(summary.result), sentences.names(best), "; ".join(remarks)]
    return [date(summary.result), *(cell or figures.ABSENT for cell in cells)]

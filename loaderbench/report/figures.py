"""Estimates as text, the same in the terminal and in reports."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from loaderbench import units
from loaderbench.analysis.payback import conversions
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Estimate, Versus
from loaderbench.analysis.summary import Summary

T = TypeVar("T")
ABSENT = "–"
NO_GAIN = "no gain shown"
SYMMETRIC = 1.15  # Up to this ratio, an interval on logarithms is about as long on either side.


def rate(value: float) -> str:
    return units.significant(value)


def milliseconds(value: float) -> str:
    return f"{units.significant(value, 2 if value < 1 else 3)} ms"


def plain(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    """The value alone, marked if it is a lower bound."""
    if estimate is None:
        return ABSENT
    return ("≥ " if estimate.high == math.inf else "") + show(estimate.value)


def with_interval(estimate: Estimate | None, show: Callable[[float], str], scale: float = 1) -> str:
    """As in `4.12 s ± 0.08`, or with both ends where the interval is too wide to be symmetric."""
    if estimate is None or estimate.low is None or estimate.high in (None, math.inf):
        return plain(estimate, show)
    assert estimate.high is not None
    text = show(estimate.value)
    decimals = len(text.rstrip(" smihn×").partition(".")[2])
    if estimate.high > 1000 * estimate.value > 0:
        return f"{text} (unbounded)"
    if estimate.high > SYMMETRIC * estimate.value:
        return (
            f"{text} ({estimate.low / scale:,.{decimals}f}–{estimate.high / scale:,.{decimals}f})"
        )
    half = (estimate.high - estimate.low) / 2 / scale
    return f"{text} ± {max(half, 10**-decimals):,.{decimals}f}"


def time_with_interval(estimate: Estimate | None) -> str:
    return with_interval(
        estimate, units.duration, units.time_unit(estimate.value if estimate else 0)[1]
    )


def between(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    """With both ends in full, as in `65% (64%–66%)`."""
    if estimate is None or estimate.low is None or estimate.high is None:
        return plain(estimate, show)
    return f"{show(estimate.value)} ({show(estimate.low)}–{show(estimate.high)})"


def ratio(estimate: Estimate | None) -> str:
    return with_interval(estimate, units.times)


def count(value: float) -> str:
    return f"{value:,.0f}"


def name(row: Row) -> str:
    """A row's name in a table."""
    return row.label + " (downloads first)" * (row.entry.downloads and bool(row.trials))


def against(versus: Versus, among: int) -> str:
    """`among` counts those that cannot be told from the leader, itself included."""
    if versus.relation == "leader":
        return "best" if among == 1 else "lead"
    return ratio(versus.ratio)


def standing(row: Row, summary: Summary) -> str:
    """Where a row stands against the best, or why it is not ranked."""
    if row.versus and len(summary.ranking) == 1:
        return "alone"
    if row.versus:
        return against(row.versus, len(summary.verdict.best))
    if row.status != "ok":
        return row.status
    return "unaudited" if row.entry.pipeline else "not ranked"


class Column(NamedTuple):
    title: str
    cell: Callable[[Row], str]


def column(title: str, metric: str, show: Callable[[float], str]) -> Column:
    return Column(title, lambda row: plain(row.metrics.get(metric), show))


def filled(rows: Sequence[T], columns: Sequence[tuple[str, Callable[[T], str]]]) -> list[list[str]]:
    """Each column's title and cells. One with no figure at all is left out."""
    found = ([title, *map(cell, rows)] for title, cell in columns)
    return [column for column in found if set(column[1:]) != {ABSENT}]


def time_column(title: str, metric: str) -> Column:
    return Column(title, lambda row: time_with_interval(row.metrics.get(metric)))


def rate_column(title: str, metric: str) -> Column:
    return Column(title, lambda row: with_interval(row.metrics.get(metric), rate))


def ranking_columns(summary: Summary) -> list[Column]:
    """The headline table, after the loader's name."""
    plan = summary.result.plan
    versus = Column("vs best", lambda row: standing(row, summary))
    meters = [
        column("start", "startup_s", units.duration),
        column("CPU/sample", "cpu_ms_per_sample", milliseconds),
        column("memory", "memory_bytes", units.size),
    ]
    if plan.target is None:
        return [
            rate_column("later samples/s" if plan.storage else "samples/s", "samples_per_s"),
            versus,
            column("cost/epoch", "cost_usd", units.dollars),
            *[column("waiting", "wait_fraction", units.percent)] * (plan.step != "none"),
            *meters,
        ]
    goal = units.score(plan.target, summary.result.workload.score_name)
    est = "est. " * summary.verdict.estimated
    return [
        time_column(f"{est}time to {goal}", "tta_equal_s"),
        *([] if est else [column("as run", "tta_s", units.duration)]),
        versus,
        column(f"{est}cost", "cost_usd", units.dollars),
        column("samples/s", "samples_per_s", rate),
        *meters,
    ]


def scorecard_columns(summary: Summary) -> list[Column]:
    """The rest of DAWNBench's figures, and the score at the schedule's end."""
    scored, est = summary.result.workload.score_name, "est. " * summary.verdict.estimated

    def final(row: Row) -> str:
        return between(row.metrics.get("final_score"), lambda score: units.score(score, scored))

    return [
        Column(f"final {scored}", final),
        column("latency of one inference", "inference_latency_ms", milliseconds),
        column("cost of 10,000 inferences", "inference_cost_usd", units.dollars),
        column(f"{est}GPU energy to the target", "energy_to_target_j", units.energy),
    ]


def storage_columns() -> list[Column]:
    """The first epoch and a later one, each with what came from the bucket."""
    columns = []
    for epoch in ("first", "later"):
        columns += [
            time_column(f"{epoch} epoch", f"{epoch}_epoch_s"),
            column("bytes", f"{epoch}_epoch_bytes", units.size),
            column("requests", f"{epoch}_epoch_requests", count),
        ]
    return [*columns, column("of cost", "transfer_share", units.percent)]


def scaling_columns(ranks: int) -> list[Column]:
    def efficiency(row: Row) -> str:
        return between(row.metrics.get("scaling_efficiency"), units.percent)

    return [
        rate_column("samples/s, 1 rank", "one_rank_samples_per_s"),
        rate_column(f"{ranks:,} ranks", "all_ranks_samples_per_s"),
        Column("scaling efficiency", efficiency),
    ]


def setup_columns(ranks: int) -> list[Column]:
    """These often matter more than the library."""
    return [
        Column("stored form", lambda row: row.entry.traits.stored_form),
        Column("decoder", lambda row: row.entry.traits.decoder),
        Column(
            "workers" + "/rank" * (ranks > 1), lambda row: str(row.entry.options.get("workers", 0))
        ),
    ]


def conversion_column(title: str, metric: str, show: Callable[[float], str]) -> Column:
    cell = column(title, metric, show).cell
    return Column(title, lambda row: cell(row) if row.entry.traits.converts else "none")


def repaid_column(summary: Summary) -> Column:
    unit = "run" if summary.result.plan.target is not None else "epoch"
    cells = {
        row.index: units.counted(int(after), unit) if math.isfinite(after) else NO_GAIN
        for row, _, after in conversions(summary.ranking, summary.result)
    }
    return Column("repaid after", lambda row: cells.get(row.index, ABSENT))


def lines(rows: Sequence[T], columns: Sequence[tuple[str, Callable[[T], str]]]) -> list[list[str]]:
    """The header, then a line for each row, of the columns that are `filled`."""
    return [list(line) for line in zip(*filled(rows, columns), strict=True)]

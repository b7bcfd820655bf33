"""Estimates as text, the same in the terminal and in reports."""

import math
from collections.abc import Callable
from typing import NamedTuple

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.summary import Summary

ABSENT = "–"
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


def standing(row: Row, summary: Summary) -> str:
    """Where a row stands against the best, or why it is not ranked."""
    if row.versus is None:
        return (
            row.status
            if row.status != "ok"
            else "unaudited"
            if row.entry.pipeline
            else "not ranked"
        )
    if row.versus.relation == "leader":
        return "best" if len(summary.verdict.best) == 1 else "lead"
    return with_interval(row.versus.ratio, lambda ratio: f"{ratio:.2f}×")


class Column(NamedTuple):
    title: str
    cell: Callable[[Row], str]


def column(title: str, metric: str, show: Callable[[float], str]) -> Column:
    return Column(title, lambda row: plain(row.metrics.get(metric), show))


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
            Column("samples/s", lambda row: with_interval(row.metrics.get("samples_per_s"), rate)),
            versus,
            column("cost/epoch", "cost_usd", units.dollars),
            column("waiting", "wait_fraction", lambda share: f"{share:.0%}"),
            *meters,
        ]
    goal = units.score(plan.target, summary.result.workload.score_name)
    est = "est. " * summary.verdict.estimated
    return [
        Column(f"{est}time to {goal}", lambda r: time_with_interval(r.metrics.get("tta_equal_s"))),
        *([] if est else [column("as run", "tta_s", units.duration)]),
        versus,
        column(f"{est}cost", "cost_usd", units.dollars),
        column("samples/s", "samples_per_s", rate),
        *meters,
    ]


def scorecard_columns(summary: Summary) -> list[Column]:
    """The rest of DAWNBench's figures, and the score at the schedule's end."""
    name, est = summary.result.workload.score_name, "est. " * summary.verdict.estimated

    def final(row: Row) -> str:
        if not (score := row.metrics.get("final_score")):
            return ABSENT
        ends = [units.score(end, name) for end in (score.low, score.high) if end is not None]
        return units.score(score.value, name) + (f" ({'–'.join(ends)})" if ends else "")

    return [
        Column(f"final {name}", final),
        column("latency of one inference", "inference_latency_ms", milliseconds),
        column("cost of 10,000 inferences", "inference_cost_usd", units.dollars),
        column(f"{est}GPU energy to the target", "energy_to_target_j", units.energy),
    ]

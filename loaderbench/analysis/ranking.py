"""Ranking rows within rounds, with every doubt that more rounds would not remove."""

import math
from collections.abc import Collection, Sequence

from loaderbench.analysis.rows import COUNTED, Row
from loaderbench.analysis.stats import ByRound, Estimate, Versus, rank

PROBE_BIAS = 0.08  # by which probes may favour one loader over another, in every round alike


def costs(row: Row, metric: str) -> dict[int, float]:
    """A figure by round, turned so that less is better."""
    values = row.values[metric]
    return {r: 1 / v for r, v in values.items()} if metric == "samples_per_s" else values


def rank_rows(
    rows: Sequence[Row],
    metric: str,
    noisier: Collection[int] = (),
    figures: Sequence[ByRound] | None = None,
) -> dict[int, Versus]:
    """Each row, by its position, against the leader, which comes first.

    `figures` stand in for the rows' own, as the times to another threshold do. `noisier` rows do
    not share the others' variance, and nor do those whose times hold the luck of their seeds.
    """
    lucky = [n for n, row in enumerate(rows) if row.own_count and not row.curves]
    ranking = rank(
        dict(enumerate(figures or [costs(row, metric) for row in rows])),
        {*noisier, *(lucky if metric == "tta_equal_s" else ())},
        lambda one, other: doubt(rows[one], rows[other], metric),
    )
    leader = next(iter(ranking), 0)
    return {n: with_gateway(versus, rows[n], rows[leader]) for n, versus in ranking.items()}


def doubt(row: Row, other: Row, metric: str) -> float:
    """The part of a ratio's half-width, on logarithms, that more rounds do not narrow."""
    apart = metric in COUNTED and not row.shares_count_with(other)
    seeds = (row.seed_half_width, other.seed_half_width) if apart else ()
    return math.hypot(probe_bias([row, other], metric), *seeds)


def probe_bias(rows: Sequence[Row], metric: str) -> float:
    """In a ratio of two rows, or a ratio of ratios of four. Start-up is measured, not estimated."""
    estimated = sum(bool(row.curves) for row in rows) * (metric != "startup_s")
    return PROBE_BIAS * math.sqrt(estimated / 2)


def with_gateway(versus: Versus, row: Row, leader: Row) -> Versus:
    """A loader that the gateway held back may be faster by any amount."""
    if row is not leader and (
        row.gateway_bound or (leader.gateway_bound and versus.relation != "behind")
    ):
        return Versus(Estimate(versus.ratio.value), "not separated")
    return versus

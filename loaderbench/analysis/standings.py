"""Ranking the points of a grid, of which some may be lower bounds, or estimates."""

import math
from collections.abc import Sequence

from loaderbench.analysis.grid import Point, reach
from loaderbench.analysis.ranking import probe_bias, rank_rows, with_gateway
from loaderbench.analysis.stats import TIE, Estimate, Versus, exp


def standings(points: Sequence[Point]) -> dict[Point, Versus]:
    """Each point against the leader, which comes first.

    A lower bound can be shown to be behind, but never to be ahead or tied. So it leads only
    where there is nothing else, and is then separated from nothing.
    """
    if not points:
        return {}
    leader = min(points, key=lambda point: (point.is_bound, point.cost.value))
    paired = [
        point
        for point in points
        if point.curve == leader.curve and point.cost.value >= leader.cost.value
    ]
    ranks = _within_rounds(paired)
    # Rounds that only some have run are in a point's own figure, but not in a comparison.
    if ranks and not (first := next(iter(ranks))).is_bound:
        leader = first
    elif ranks and next(iter(ranks)) is not leader:
        ranks = {}
    found = {leader: Versus(Estimate(1, 1, 1), "leader")}
    for point in sorted(points, key=lambda point: point.cost.value):
        if point is not leader:
            versus = ranks.get(point) or with_gateway(
                _by_intervals(point, leader), point.row, leader.row
            )
            found[point] = _with_bounds(versus, point, leader)
    return found


def _within_rounds(points: Sequence[Point]) -> dict[Point, Versus]:
    bounds = [number for number, point in enumerate(points) if point.is_bound]
    ranks = rank_rows([point.row for point in points], points[0].metric, bounds)
    return {points[number]: versus for number, versus in ranks.items()}


def _by_intervals(point: Point, leader: Point) -> Versus:
    """Behind only where the two intervals lie apart, since neither is corrected for the rest."""
    gap = math.log(point.cost.value / leader.cost.value)
    bias = probe_bias([point.row, leader.row], point.metric)
    half = math.hypot(reach(point.cost) + reach(leader.cost), bias)
    if math.isinf(half):
        return Versus(Estimate(exp(gap)), "not separated")
    ratio = Estimate(gap, gap - half, gap + half).map(exp)
    if abs(gap) + half <= math.log1p(TIE):
        return Versus(ratio, "tied")
    return Versus(ratio, "behind" if gap > half else "not separated")


def _with_bounds(versus: Versus, point: Point, leader: Point) -> Versus:
    if leader.is_bound:
        return Versus(Estimate(versus.ratio.value), "not separated")
    if not point.is_bound:
        return versus
    ratio = Estimate(versus.ratio.value, versus.ratio.low, math.inf)
    return Versus(ratio, "behind" if versus.relation == "behind" else "not separated")

"""Where the tutorials' settings put two libraries in the opposite order to their best settings."""

from collections.abc import Iterable
from typing import NamedTuple

from loaderbench.analysis.grid import Point, loader_points
from loaderbench.analysis.standings import standings
from loaderbench.analysis.summary import Summary


class Lead(NamedTuple):
    """The `ahead` loader is shown to be `ratio` times as fast as the one `behind`."""

    ahead: Point
    behind: Point
    ratio: float


class Reversal(NamedTuple):
    tutorial: Lead
    best: Lead


def reversals(summary: Summary) -> list[Reversal]:
    """Both orders must be shown. A library with no row at its tutorial's settings has no part."""
    ranked = [point for point in loader_points(summary) if point.row.versus]
    ranked.sort(key=lambda point: point.cost.value)
    taught = _first_of_each(point for point in ranked if point.row.entry.traits.tutorial)
    # A tutorial's loader is not beaten by one that saves work by changing the pixels.
    best = _first_of_each(
        point
        for point in ranked
        if point.family in taught
        and (not point.row.entry.traits.lossy or taught[point.family].row.entry.traits.lossy)
    )
    if taught == best:
        return []
    at_first = _leads(taught.values())
    return [
        Reversal(at_first[behind, ahead], lead)
        for (ahead, behind), lead in _leads(best.values()).items()
        if (behind, ahead) in at_first
    ]


def _first_of_each(points: Iterable[Point]) -> dict[str, Point]:
    first: dict[str, Point] = {}
    for point in points:
        first.setdefault(point.family, point)
    return first


def _leads(points: Iterable[Point]) -> dict[tuple[str, str], Lead]:
    """Every pair whose order is shown: the leader's, then those of the leader of the rest."""
    leads, rest = {}, list(points)
    while len(found := standings(rest)) > 1:
        leader, *rest = found
        for point in rest:
            if found[point].relation == "behind":
                leads[leader.family, point.family] = Lead(leader, point, found[point].ratio.value)
    return leads

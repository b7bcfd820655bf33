"""Whether the gains of two options multiply: on logarithms, whether they have no interaction."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from loaderbench.analysis.grid import Point, described, ordered, others, reach
from loaderbench.analysis.ranking import probe_bias
from loaderbench.analysis.stats import ALPHA, TIE, Estimate, exp, pooled

Finding = Literal["multiply", "fall short", "exceed", "not settled"]
# The corners of a square: the base, the first option changed, the second changed, and both.
Square = tuple[Point, Point, Point, Point]
_CONTRASTS = (-1, 1, 1, -1), (1, -1, 1, -1), (1, 1, -1, -1)  # the interaction, then each option


class Change(NamedTuple):
    """`gain` is how many times faster this change alone made it."""

    option: str
    before: str
    after: str
    gain: float


class Gains(NamedTuple):
    """`interaction` is the `joint` gain over the `product` of the two changes' own."""

    label: str
    first: Change
    second: Change
    joint: float
    interaction: Estimate

    @property
    def product(self) -> float:
        return self.first.gain * self.second.gain

    @property
    def finding(self) -> Finding:
        low, high = self.interaction.low, self.interaction.high
        if low is None or high is None:
            return "not settled"
        if low >= 1 / (1 + TIE) and high <= 1 + TIE:
            return "multiply"
        return "fall short" if high < 1 else "exceed" if low > 1 else "not settled"


def joint_gains(points: Sequence[Point]) -> list[Gains]:
    """For each pair of options, at each setting of the rest. Intervals allow for their number."""
    # A lower bound, on either side of a ratio of ratios, leaves nothing to say.
    sound = [p for p in points if p.row.versus and not p.is_bound and not p.row.gateway_bound]
    squares = list(_squares(sound))
    return [_gains(pair, square, ALPHA / len(squares)) for pair, square in squares]


def _squares(points: Sequence[Point]) -> Iterator[tuple[tuple[str, str], Square]]:
    """Between each option's outermost values, which the timings have no part in choosing."""
    planes: dict[tuple[tuple[str, str], str, str], dict[tuple[str, str], Point]] = defaultdict(dict)
    for point in points:
        for pair in itertools.combinations(point.settings, 2):
            plane = planes[pair, point.family, others(point.settings, without=pair)]
            plane.setdefault((point.settings[pair[0]], point.settings[pair[1]]), point)
    for (pair, _, _), plane in planes.items():
        across, down = (_widest_first([place[n] for place in plane]) for n in (0, 1))
        for (x, far_x), (y, far_y) in itertools.product(across, down):
            places = [(x, y), (far_x, y), (x, far_y), (far_x, far_y)]
            if all(place in plane for place in places):
                corners = [plane[place] for place in places]
                # Starting from the slowest corner makes both changes gains.
                base = max(range(4), key=lambda corner: corners[corner].cost.value)
                square = corners[base], corners[base ^ 1], corners[base ^ 2], corners[base ^ 3]
                if _rounds(square):
                    yield pair, square
                break


def _widest_first(values: Sequence[str]) -> list[tuple[str, str]]:
    line = ordered(values)
    spans = range(len(line) - 1, 0, -1)
    return [(line[at], line[at + span]) for span in spans for at in range(len(line) - span)]


def _rounds(square: Square) -> set[int]:
    return set.intersection(*(set(point.costs) for point in square))


def _gains(pair: tuple[str, str], square: Square, alpha: float) -> Gains:
    if len({point.curve for point in square}) == 1:
        table = [[math.log(point.costs[r]) for r in sorted(_rounds(square))] for point in square]
        levels = [statistics.fmean(row) for row in table]
        half = _half_width(table, alpha, uneven=any(point.row.own_count for point in square))
    else:  # Half-widths are added, not their squares, as these intervals are not corrected.
        levels = [math.log(point.cost.value) for point in square]
        half = sum(reach(point.cost) for point in square)
    half = math.hypot(half, probe_bias([point.row for point in square], square[0].metric))
    one, other, joint = (levels[0] - level for level in levels[1:])
    gap = joint - one - other
    interaction = Estimate(gap) if math.isinf(half) else Estimate(gap, gap - half, gap + half)
    base, both = square[0], square[3]
    first, second = (
        Change(option, base.settings[option], both.settings[option], exp(gain))
        for option, gain in zip(pair, (one, other), strict=True)
    )
    label = described(base.family, others(base.settings, without=pair))
    return Gains(label, first, second, exp(joint), interaction.map(exp))


def _half_width(table: list[list[float]], alpha: float, uneven: bool) -> float:
    """Within rounds, so drift cancels. The square's three contrasts share one variance."""
    own, *rest = (np.array(_CONTRASTS) @ table).tolist()
    if uneven:  # One noisy corner would be counted three times over.
        return pooled([own]).half_width(len(own), alpha)
    shared = pooled([own, *rest]).half_width(len(own), alpha)
    return max(shared, pooled([own]).half_width(len(own)))

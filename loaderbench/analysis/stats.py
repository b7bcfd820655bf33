"""95% t intervals, and comparisons within rounds."""

import math
import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal

import msgspec
from scipy.special import stdtrit

ALPHA = 0.05
TIE = 0.05
MOST_ROUNDS = 1000

ByRound = Mapping[int, float]


class Estimate(msgspec.Struct, frozen=True):
    """A value and its 95% interval, which one round cannot give. A lower bound's `high` is inf."""

    value: float
    low: float | None = None
    high: float | None = None

    def times(self, factor: float) -> "Estimate":
        return self.map(lambda end: end if math.isinf(end) else end * factor)

    def map(self, change: Callable[[float], float]) -> "Estimate":
        """Through an increasing function."""
        return Estimate(
            change(self.value), *(e if e is None else change(e) for e in (self.low, self.high))
        )

    def plus(self, other: "Estimate") -> "Estimate":
        """Ends are added, which holds however the two errors are related."""
        low, high = (
            None if one is None or two is None else one + two
            for one, two in ((self.low, other.low), (self.high, other.high))
        )
        return Estimate(self.value + other.value, low, math.inf if self.high == math.inf else high)

    def widened(self, half_width: float) -> "Estimate":
        """With an independent error of this half-width on logarithms."""
        if self.low is None or self.high is None:
            return self
        low, high = (
            exp(math.hypot(math.log(end / self.value), half_width)) for end in (self.low, self.high)
        )
        return Estimate(self.value, self.value / low, self.value * high)

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.value, self.high and 1 / self.high, self.low and 1 / self.low)


class Spread(msgspec.Struct, frozen=True):
    variance: float
    freedom: float

    def half_width(self, count: int, alpha: float = ALPHA) -> float:
        """Of the interval of a mean of `count` values."""
        if self.freedom < 1:
            return math.inf
        return float(stdtrit(self.freedom, 1 - alpha / 2)) * math.sqrt(self.variance / count)


def pooled(groups: Sequence[Collection[float]]) -> Spread:
    """The variance within groups."""
    freedom = sum(len(group) - 1 for group in groups if group)
    squares = sum(statistics.pvariance(list(group)) * len(group) for group in groups if group)
    return Spread(squares / freedom if freedom else 0.0, freedom)


def mean_estimate(values: Collection[float], spread: Spread | None = None) -> Estimate:
    mean = statistics.fmean(values)
    half = (spread or pooled([values])).half_width(len(values))
    return Estimate(mean) if math.isinf(half) else Estimate(mean, mean - half, mean + half)


def log_estimate(values: Collection[float], spread: Spread | None = None) -> Estimate:
    """The geometric mean. `spread` is that of the logarithms, where it is pooled."""
    return mean_estimate(logs(values), spread).map(exp)


def difference(before: Collection[float], now: Collection[float], alpha: float) -> Estimate:
    """Welch's interval for the change of a mean between two unpaired runs."""
    parts = [(statistics.variance(run) / len(run), len(run) - 1) for run in (before, now)]
    variance = sum(part for part, _ in parts)
    freedom = 1 / sum((part / variance) ** 2 / count for part, count in parts) if variance else 1
    gap = statistics.fmean(now) - statistics.fmean(before)
    half = Spread(variance, freedom).half_width(1, alpha)
    return Estimate(gap, gap - half, gap + half)


def logs(values: Collection[float]) -> list[float]:
    return [math.log(value) for value in values]


def exp(value: float) -> float:
    """Two wild rounds can give an interval too wide for a float."""
    return math.exp(max(-700, min(700, value)))


class Versus(msgspec.Struct, frozen=True):
    """How many times longer than the leader a loader takes, and what that shows."""

    ratio: Estimate
    relation: Literal["leader", "behind", "tied", "not separated"]
    rounds_needed: int | None = None  # to show that it is behind, or tied


def rank(
    costs: Mapping[int, ByRound],
    noisier: Collection[int] = (),
    doubt: Callable[[int, int], float] = lambda one, other: 0,
) -> dict[int, Versus]:
    """Each loader against the one of least cost, the leader first.

    Only rounds that all have run count, so drift of the machine cancels. The variance is pooled,
    except for the `noisier` loaders, and the intervals allow for every pair being compared.
    `doubt` is a half-width that a pair has besides, and that more rounds do not narrow.
    """
    rounds = sorted(set.intersection(*(set(by_round) for by_round in costs.values())))
    if not rounds:
        return {}
    table = {key: logs([by_round[r] for r in rounds]) for key, by_round in costs.items()}
    leader, *others = sorted(table, key=lambda key: sum(table[key]))
    alpha = ALPHA / max(1, math.comb(len(table), 2))
    residual = _residual([row for key, row in table.items() if key not in noisier])

    ranking = {leader: Versus(Estimate(1, 1, 1), "leader")}
    for key in others:
        gaps = [own - best for own, best in zip(table[key], table[leader], strict=True)]
        if key in noisier or leader in noisier:
            bounds = [(pooled([gaps]), alpha)]
        else:  # A pair that is plainly noisier than the pool is not credited with its calm.
            bounds = [
                (Spread(2 * residual.variance, residual.freedom), alpha),
                (pooled([gaps]), ALPHA),
            ]
        ranking[key] = _versus(statistics.fmean(gaps), len(rounds), bounds, doubt(key, leader))
    return ranking


def _residual(table: Sequence[Sequence[float]]) -> Spread:
    """What is left once each loader's and each round's own level is taken out."""
    if len(table) < 2:
        return Spread(0, 0)
    levels = [statistics.fmean(column) for column in zip(*table, strict=True)]
    within = pooled([[v - level for v, level in zip(row, levels, strict=True)] for row in table])
    share = (len(table) - 1) / len(table)
    return Spread(within.variance / share, round(within.freedom * share))


def _versus(
    gap: float, rounds: int, bounds: Sequence[tuple[Spread, float]], doubt: float
) -> Versus:
    if rounds < 2:
        return Versus(Estimate(exp(gap)), "not separated")

    def half_width(count: int) -> float:
        growth = (count - 1) / (rounds - 1)
        halves = (Spread(s.variance, s.freedom * growth).half_width(count, a) for s, a in bounds)
        return math.hypot(max(halves), doubt)

    def settled(half: float) -> bool:
        return gap > half or gap + half <= math.log1p(TIE)

    half = half_width(rounds)
    ratio = Estimate(gap, gap - half, gap + half).map(exp)
    if settled(half):
        return Versus(ratio, "tied" if gap + half <= math.log1p(TIE) else "behind")
    needed = (count for count in range(rounds, MOST_ROUNDS + 1) if settled(half_width(count)))
    return Versus(ratio, "not separated", next(needed, None))

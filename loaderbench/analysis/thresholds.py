"""Who reaches each threshold first, judged as the target is."""

import statistics
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from loaderbench.analysis import seed_luck
from loaderbench.analysis.metrics import reached, reached_or_last
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import ByRound, rank
from loaderbench.analysis.summary import Summary
from loaderbench.records import EVALUATIONS_AN_EPOCH


class Race(NamedTuple):
    """The loaders that reached a threshold in at least half their rounds, by their index.

    `best` is the leader, then all that cannot be told from it.
    """

    threshold: float
    times_s: dict[int, float]
    best: list[int]


def races(summary: Summary) -> list[Race]:
    """One for each threshold and for the target, from the lowest up."""
    plan, data = summary.result.plan, summary.result.data
    if plan.target is None or not data:
        return []
    rows = [
        row
        for row in summary.loaders
        if row.trials and row.status in ("ok", "missed") and not row.entry.pipeline
    ]
    found = []
    for threshold in sorted({*plan.thresholds, plan.target}):
        runners = [row for row in rows if _mostly_reaches(row, threshold)]
        times, apart = _equal_times(runners, threshold, data.train / EVALUATIONS_AN_EPOCH)
        ranking = rank(times, apart) if times and not summary.verdict.withheld else {}
        means = {index: statistics.geometric_mean(t.values()) for index, t in times.items()}
        best = [index for index, versus in ranking.items() if versus.relation != "behind"]
        found.append(Race(threshold, means, best))
    return found


def winner_changes(found: Sequence[Race]) -> tuple[Race, Race] | None:
    """The two nearest thresholds at which no loader could be best at both."""
    pairs = [
        (low, high)
        for low, high in combinations(found, 2)
        if low.best and high.best and not set(low.best) & set(high.best)
    ]
    return min(pairs, key=lambda pair: pair[1].threshold - pair[0].threshold, default=None)


def _mostly_reaches(row: Row, threshold: float) -> bool:
    hits = [reached(trial.timing.evaluations, threshold) for trial in row.trials.values()]
    return 2 * hits.count(None) <= len(hits)


def _equal_times(
    rows: Sequence[Row], threshold: float, resolution: float
) -> tuple[dict[int, ByRound], set[int]]:
    """Times by round without the luck of the seed, and the loaders that keep their own count."""
    ends = {
        row.index: {
            r: reached_or_last(t.timing.evaluations, threshold) for r, t in row.trials.items()
        }
        for row in rows
    }
    counts = {
        row.index: {r: end.samples for r, end in ends[row.index].items()}
        for row in rows
        if not row.notes
    }
    sharing = set(counts) - seed_luck.outliers(counts, resolution)
    shared = statistics.median([n for index in sharing for n in counts[index].values()] or [0])
    times: dict[int, ByRound] = {
        row.index: {
            r: seed_luck.equal_time(end.time_s, row.values["startup_s"][r], end.samples, shared)
            if row.index in sharing
            else end.time_s
            for r, end in ends[row.index].items()
        }
        for row in rows
    }
    return times, set(ends) - sharing

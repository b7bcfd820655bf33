"""Who reaches each threshold first, judged as the target is."""

import statistics
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from loaderbench.analysis import seed_luck
from loaderbench.analysis.metrics import mostly_misses
from loaderbench.analysis.ranking import rank_rows
from loaderbench.analysis.summary import Summary


class Race(NamedTuple):
    """The loaders that reached a threshold in at least half their rounds, by their index.

    `best` is the leader, then all that cannot be told from it.
    """

    threshold: float
    times_s: dict[int, float]
    best: list[int]


def races(summary: Summary) -> list[Race]:
    """One for each threshold and for the target, from the easiest on."""
    plan = summary.result.plan
    if plan.target is None:
        return []
    rows = [
        row
        for row in summary.loaders
        if row.trials and row.status in ("ok", "missed") and not row.entry.pipeline
    ]
    found = []
    for threshold in plan.goals:
        runners = [row for row in rows if not mostly_misses(row.trials, threshold, plan)]
        trials = {row.index: row.trials for row in runners}
        noted = {row.index for row in runners if row.learns_differently}
        times, apart = seed_luck.equal_times(trials, threshold, noted, summary.result)
        ranking = {}
        if runners and not summary.verdict.withheld:
            lucky = [n for n, row in enumerate(runners) if row.index in apart and not row.curves]
            ranking = rank_rows(runners, "tta_s", lucky, [times[row.index] for row in runners])
        means = {index: statistics.geometric_mean(t.values()) for index, t in times.items()}
        best = [runners[n].index for n, versus in ranking.items() if versus.relation != "behind"]
        found.append(Race(threshold, means, best))
    return found


def winner_changes(found: Sequence[Race]) -> tuple[Race, Race] | None:
    """The two nearest thresholds at which no loader could be best at both."""
    pairs = [
        (low, high)
        for low, high in combinations(found, 2)
        if low.best and high.best and not set(low.best) & set(high.best)
    ]
    return min(pairs, key=lambda pair: abs(pair[1].threshold - pair[0].threshold), default=None)

"""Taking the luck of the seed out of time to accuracy, for loaders that deliver equivalent data."""

import math
import statistics
from collections.abc import Mapping

from loaderbench.analysis.metrics import reached_or_last
from loaderbench.analysis.stats import ByRound, Spread, pooled
from loaderbench.records import EVALUATIONS_AN_EPOCH, Result, Trial

# Strict, because a loader that is wrongly set apart is then ranked on its luck.
ALPHA = 0.01


def equal_times(
    trials: Mapping[int, Mapping[int, Trial]], threshold: float, noted: set[int], result: Result
) -> tuple[dict[int, dict[int, float]], set[int]]:
    """Each loader's times to a threshold by round, and the loaders that keep their own count.

    Those are the `noted` ones and any outliers. The rest share their median count.
    """
    assert result.data
    samples, lower = result.data.train, result.plan.lower_is_better
    ends = {
        key: {r: reached_or_last(t.timing.evaluations, threshold, lower) for r, t in own.items()}
        for key, own in trials.items()
    }
    counts = {key: {r: end.samples for r, end in ends[key].items()} for key in set(ends) - noted}
    sharing = set(counts) - _outliers(counts, samples / EVALUATIONS_AN_EPOCH)
    shared = statistics.median([n for key in sharing for n in counts[key].values()] or [0])
    times = {key: {r: end.time_s for r, end in own.items()} for key, own in ends.items()}
    for key in sharing:
        for r, end in ends[key].items():
            times[key][r] = equal_time(
                end.time_s, trials[key][r].timing.startup_s, end.samples, shared
            )
    return times, set(ends) - sharing


def _outliers(counts: Mapping[int, ByRound], resolution: float) -> set[int]:
    """The loaders whose samples to target differ significantly from the others'.

    `resolution` is the number of samples between evaluations.
    """
    p_bound = ALPHA / max(1, len(counts))
    remaining = dict(counts)
    found: set[int] = set()
    while len(remaining) > 1:
        scores = {key: _excess(key, remaining, resolution, p_bound) for key in remaining}
        worst = max(scores, key=scores.__getitem__)
        if scores[worst] <= 1:
            break
        found.add(worst)
        del remaining[worst]
    return found


def _excess(key: int, counts: Mapping[int, ByRound], resolution: float, alpha: float) -> float:
    """The mean gap to the others' median within rounds, in half-widths of its interval."""
    gaps = []
    for round, count in counts[key].items():
        if others := [c[round] for other, c in counts.items() if other != key and round in c]:
            gaps.append(math.log(count / statistics.median(others)))
    if not gaps:
        return 0
    spread = pooled([gaps])
    # Counts come in steps, so equal gaps do not show that there is no noise.
    rounding = (resolution / statistics.median(counts[key].values())) ** 2 / 6
    half = Spread(max(spread.variance, rounding), spread.freedom).half_width(len(gaps), alpha)
    return abs(statistics.fmean(gaps)) / half


def equal_time(tta_s: float, startup_s: float, own_count: float, shared_count: float) -> float:
    return startup_s + (tta_s - startup_s) * shared_count / own_count

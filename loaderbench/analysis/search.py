"""Which setting `tune` tries next, and which has won."""

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence

Setting = tuple[int, ...]  # for each option, which of its values; all zeros is the default
Rates = Mapping[Setting, Sequence[float]]  # empty for a setting that failed

MARGIN = 0.2  # One probe this far behind is a clear loser. The margin narrows with more probes.
LEAST_GAIN = 0.02  # for each option changed: the default is not left for noise
MOST_PROBES = 3


def leader(rates: Rates) -> Setting | None:
    scores = {setting: _score(setting, found) for setting, found in rates.items() if found}
    return max(scores, key=scores.__getitem__, default=None)


def next_setting(rates: Rates, sizes: Sequence[int]) -> Setting | None:
    """One option at a time from the leader, and then more probes of those still close to it."""
    best = leader(rates) or (0,) * len(sizes)
    if best not in rates:
        return best
    tries = Counter(choice for setting in rates for choice in enumerate(setting))
    changes = [(axis, value) for axis, size in enumerate(sizes) for value in range(size)]
    untried = [change for change in changes if _changed(best, *change) not in rates]
    if new := [change for change in untried if not tries[change]]:
        return _changed(best, *new[0])
    # An option's best value may depend on the others, which have changed since it was tried.
    if again := [change for change in untried if not _lost(rates, *change)]:
        return _changed(best, *again[0])
    scores = {setting: _score(setting, found) for setting, found in rates.items() if found}
    close = [s for s in scores if scores[best] - scores[s] <= MARGIN / len(rates[s])]
    fewest = min(close, key=lambda s: (len(rates[s]), -scores[s]), default=best)
    return fewest if len(close) > 1 and len(rates[fewest]) < MOST_PROBES else None


def _lost(rates: Rates, axis: int, value: int) -> bool:
    """Whether a value has failed, or fallen clearly behind another with all else the same."""
    own = [setting for setting in rates if setting[axis] == value]
    return any(
        not rates[setting] or _score(other, found) - _score(setting, rates[setting]) > MARGIN
        for setting in own
        for other, found in rates.items()
        if found and _changed(other, axis, value) == setting
    )


def _changed(setting: Setting, axis: int, value: int) -> Setting:
    return (*setting[:axis], value, *setting[axis + 1 :])


def _score(setting: Setting, rates: Sequence[float]) -> float:
    return statistics.fmean(map(math.log, rates)) - LEAST_GAIN * sum(map(bool, setting))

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
    if (best := leader(rates)) is None:
        default = (0,) * len(sizes)
        return None if default in rates else default
    tries = Counter(choice for setting in rates for choice in enumerate(setting))
    changes = [(axis, value) for axis, size in enumerate(sizes) for value in range(size)]
    untried = [change for change in changes if _changed(best, *change) not in rates]
    if new := [change for change in untried if not tries[change]]:
        return _changed(best, *new[0])

    def close(setting: Setting) -> bool:
        gap = _score(best, rates[best]) - _score(setting, rates[setting])
        return gap <= MARGIN / len(rates[setting])

    # An option's best value may depend on the others, which have changed since it was tried.
    if untried:
        return _changed(best, *untried[0])
    contenders = [setting for setting, found in rates.items() if found and close(setting)]
    fewest = min(contenders, key=lambda s: (len(rates[s]), -_score(s, rates[s])))
    return fewest if len(contenders) > 1 and len(rates[fewest]) < MOST_PROBES else None


def _changed(setting: Setting, axis: int, value: int) -> Setting:
    return (*setting[:axis], value, *setting[axis + 1 :])


def _score(setting: Setting, rates: Sequence[float]) -> float:
    return statistics.fmean(map(math.log, rates)) - LEAST_GAIN * sum(map(bool, setting))

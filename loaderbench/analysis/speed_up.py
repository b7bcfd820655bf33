"""How much faster a loader ran on one machine than on another."""

import math
import statistics

from loaderbench.analysis.ranking import costs, doubt
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import ALPHA, Estimate, difference, exp, logs


def speed_up(base: Row, other: Row, metric: str) -> Estimate | None:
    """Above 1 where `other` is faster. None unless both ran fairly, and neither is a lower bound.

    Rounds on two machines are not paired, so the interval is Welch's.
    """
    for row in (base, other):
        if row.status != "ok" or metric not in row.values or row.metrics[metric].high == math.inf:
            return None
        if row.gateway_bound:
            return None
    ours, theirs = (logs(costs(row, metric).values()) for row in (other, base))
    if min(len(ours), len(theirs)) < 2:
        return Estimate(exp(statistics.fmean(theirs) - statistics.fmean(ours)))
    return difference(ours, theirs, ALPHA).map(exp).widened(doubt(base, other, metric))

"""Until when a slower loader is ahead of the leader, once conversions are counted."""

from loaderbench.analysis.payback import Payback
from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary


def last_overtaken(summary: Summary) -> Payback | None:
    """The loader that the leader needs most runs, or epochs, to pass, if that is more than one."""
    time = "tta_equal_s" if summary.result.plan.measure == "tta" else "epoch_s"
    found = []
    for other in summary.ranking[1:]:
        leader = summary.ranking[0]
        if other.versus and other.versus.relation == "behind" and time in other.metrics:
            saved_s = other.metrics[time].value - leader.metrics[time].value
            lost_s = _conversion_s(leader) - _conversion_s(other)
            if lost_s > saved_s > 0:
                found.append(Payback(leader, other, lost_s / saved_s))
    return max(found, key=lambda payback: payback.after, default=None)


def _conversion_s(row: Row) -> float:
    prepared = row.entry.prepared
    return prepared.prepare_s if prepared and row.entry.traits.converts else 0

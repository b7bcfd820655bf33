"""When a slow start, or a conversion, has paid for itself."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from loaderbench.analysis.ranking import rank_rows
from loaderbench.analysis.rows import Row
from loaderbench.records import Result


class Payback(NamedTuple):
    """`row` comes out ahead of `other` after this many epochs, or runs."""

    row: Row
    other: Row
    after: float


def clearly_better(row: Row, other: Row, metric: str) -> bool:
    versus = rank_rows([row, other], metric).get(1)
    return versus is not None and versus.relation == "behind"


def overtakings(ranking: Sequence[Row], result: Result) -> list[Payback]:
    """Where the leader and another loader change places in a longer or a shorter run, in epochs."""
    if not result.data or not ranking:
        return []
    leader, found = ranking[0], []
    for other in ranking[1:]:
        slow, quick = (other, leader) if result.plan.target is not None else (leader, other)
        if (epochs := _epochs_to_pass(slow, quick, result)) >= 1:
            found.append(Payback(slow, quick, epochs))
    return found


def _epochs_to_pass(slow: Row, quick: Row, result: Result) -> float:
    """Zero unless `slow` clearly starts later and then runs faster.

    Over storage, the whole first epoch is the start, since it fills the loaders' caches.
    """
    assert result.data
    remote = result.plan.storage is not None
    start, pace = ("first_epoch_s", "later_epoch_s") if remote else ("startup_s", "samples_per_s")
    if pace not in slow.metrics or pace not in quick.metrics:
        return 0
    if not (clearly_better(slow, quick, pace) and clearly_better(quick, slow, start)):
        return 0
    lost_s = slow.metrics[start].value - quick.metrics[start].value
    own, other = (row.metrics[pace].value for row in (slow, quick))
    gained_s = other - own if remote else result.data.train * (1 / other - 1 / own)
    return remote + lost_s / gained_s if lost_s > 0 and gained_s > 0 else 0


def conversions(ranking: Sequence[Row], result: Result) -> list[Payback]:
    """Against the best loader that needs no conversion, in runs, or in epochs for throughput.

    Infinite where a loader is not clearly faster than that one.
    """
    plain = next((row for row in ranking if not row.entry.traits.converts), None)
    if plain is None:
        return []
    converting = (row for row in ranking if row.entry.traits.converts and row.entry.prepared)
    return [_repaid(row, plain, result) for row in converting]


def last_overtaken(ranking: Sequence[Row], result: Result) -> Payback | None:
    """With conversions counted, the loader that the leader takes longest to pass."""
    found = (_repaid(ranking[0], other, result) for other in ranking[1:])
    late = (payback for payback in found if 1 < payback.after < math.inf)
    return max(late, key=lambda payback: payback.after, default=None)


def _repaid(row: Row, other: Row, result: Result) -> Payback:
    tta = result.plan.target is not None
    ranked, time = ("tta_equal_s", "tta_equal_s") if tta else ("samples_per_s", "epoch_s")
    saved_s = other.metrics[time].value - row.metrics[time].value
    if saved_s <= 0 or not clearly_better(row, other, ranked):
        return Payback(row, other, math.inf)
    lost_s = _conversion_s(row) - _conversion_s(other)
    return Payback(row, other, max(1, math.ceil(lost_s / saved_s)))


def _conversion_s(row: Row) -> float:
    prepared = row.entry.prepared
    return prepared.prepare_s if prepared and row.entry.traits.converts else 0

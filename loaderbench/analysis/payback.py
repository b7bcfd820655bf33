"""When a slow start, or a conversion, has paid for itself."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from loaderbench.analysis.rows import Row, doubt
from loaderbench.analysis.stats import Versus, rank
from loaderbench.records import Plan, Result


class Payback(NamedTuple):
    """`row` comes out ahead of `other` after this many epochs, or runs."""

    row: Row
    other: Row
    after: float


def costs(row: Row, metric: str) -> dict[int, float]:
    """A figure by round, turned so that less is better."""
    values = row.values[metric]
    return {r: 1 / v for r, v in values.items()} if metric == "samples_per_s" else values


def pair(row: Row, other: Row, metric: str, plan: Plan) -> dict[int, Versus]:
    """Two loaders, as 0 and 1, ranked on a figure."""
    beyond = doubt(row, other, plan) if metric == "tta_equal_s" else 0
    return rank({0: costs(row, metric), 1: costs(other, metric)}, (), lambda *_: beyond)


def clearly_better(row: Row, other: Row, metric: str, plan: Plan) -> bool:
    versus = pair(row, other, metric, plan).get(1)
    return versus is not None and versus.relation == "behind"


def overtakings(ranking: Sequence[Row], result: Result) -> list[Payback]:
    """Where the leader and another loader change places in a longer or a shorter run, in epochs."""
    if not result.data or not ranking:
        return []
    leader, found = ranking[0], []
    for other in ranking[1:]:
        slow, quick = (other, leader) if result.plan.target is not None else (leader, other)
        if clearly_better(slow, quick, "samples_per_s", result.plan) and clearly_better(
            quick, slow, "startup_s", result.plan
        ):
            lost_s = slow.metrics["startup_s"].value - quick.metrics["startup_s"].value
            gained_s = (
                1 / quick.metrics["samples_per_s"].value - 1 / slow.metrics["samples_per_s"].value
            )
            if (
                lost_s > 0
                and gained_s > 0
                and (epochs := lost_s / gained_s / result.data.train) >= 1
            ):
                found.append(Payback(slow, quick, epochs))
    return found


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
    if saved_s <= 0 or not clearly_better(row, other, ranked, result.plan):
        return Payback(row, other, math.inf)
    lost_s = _conversion_s(row) - _conversion_s(other)
    return Payback(row, other, max(1, math.ceil(lost_s / saved_s)))


def _conversion_s(row: Row) -> float:
    prepared = row.entry.prepared
    return prepared.prepare_s if prepared and row.entry.traits.converts else 0

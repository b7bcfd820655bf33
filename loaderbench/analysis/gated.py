"""The figures that the CI gate compares, by round, with the machine's drift taken out."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from loaderbench.analysis import drift
from loaderbench.analysis.rows import Row
from loaderbench.analysis.seed_luck import equal_time
from loaderbench.records import Control, Result

FEWEST_ROUNDS = 3
STARTUP_FLOOR_S = 0.25
CPU_FLOOR_S = 0.02  # two ticks of the kernel's clock
GROWTH_EPOCHS = 10  # Growth matters if it would pass the tolerance within this many epochs.
# These may be zero, so a change of theirs is an amount and not a share.
AMOUNTS = ("memory_growth_bytes", "later_epoch_bytes", "later_epoch_requests")
_Figures = dict[str, float]


class Series(NamedTuple):
    """One figure of one loader, by round in both runs, turned so that more is worse."""

    metric: str
    before: Sequence[float]
    now: Sequence[float]
    floor: float  # the least change that matters, where that is more than the tolerance
    adjusted: bool  # by the control


def gated_series(
    before: Row, now: Row, old: Result, new: Result, tolerance: float
) -> Iterator[Series]:
    """A figure that too few trials have, as where they were shorter than an epoch, is left out."""
    found = _every_series(before, now, old, new, tolerance)
    return (each for each in found if min(len(each.before), len(each.now)) >= FEWEST_ROUNDS)


def _every_series(
    before: Row, now: Row, old: Result, new: Result, tolerance: float
) -> Iterator[Series]:
    runs = [(before, drift.controls_of(old)), (now, drift.controls_of(new))]
    sensitivity = drift.Sensitivity(before, now, new)

    def adjusted(
        metric: str, value: Callable[[_Figures, Control], float], floor: float = 0
    ) -> Series:
        first, second = (
            [
                value(_round(row, r), controls[r])
                for r in row.values.get(metric, ())
                if r in controls
            ]
            for row, controls in runs
        )
        return Series(metric, first, second, floor, adjusted=True)

    def as_measured(metric: str, floor: float = 0) -> Series:
        first, second = (list(row.values.get(metric, {}).values()) for row, _ in runs)
        return Series(metric, first, second, floor, adjusted=False)

    def startup(found: _Figures, control: Control) -> float:
        return found["startup_s"] * sensitivity.starting(control)

    def time_to_target(found: _Figures, control: Control) -> float:
        # Back in seconds of the baseline's machine, since the two factors have different scales.
        usual = next(iter(runs[0][1].values()))
        startup_s = startup(found, control) / sensitivity.starting(usual)
        pace = sensitivity.running(control) / sensitivity.running(usual)
        tta_s = startup_s + (found["tta_s"] - found["startup_s"]) * pace
        # At the baseline's count of samples, or the luck of the seeds would pass for a change.
        count = before.metrics["samples_to_target"].value
        return equal_time(tta_s, startup_s, found["samples_to_target"], count)

    if new.plan.target is not None:
        yield adjusted("tta_equal_s", time_to_target)
    if new.plan.measure == "tta":  # An estimate's rounds all share one count.
        yield as_measured("samples_to_target")
    yield adjusted("samples_per_s", lambda f, c: sensitivity.running(c) / f["samples_per_s"])
    yield adjusted("startup_s", startup, STARTUP_FLOOR_S / before.metrics["startup_s"].value)
    # A pipeline that only sleeps may use less CPU than the kernel can count.
    cpu_s = min(t.usage.cpu_cores * t.timing.window_s for r, _ in runs for t in r.trials.values())
    if cpu_s > 0:
        metric = "cpu_ms_per_sample"
        yield adjusted(metric, lambda f, c: f[metric] * c.work_per_cpu_s, CPU_FLOOR_S / cpu_s)
    yield as_measured("memory_bytes")
    floor = tolerance * before.metrics["memory_bytes"].value / GROWTH_EPOCHS
    yield as_measured("memory_growth_bytes", floor)
    if "first_epoch_s" in before.metrics:
        floor = STARTUP_FLOOR_S / before.metrics["first_epoch_s"].value
        yield adjusted(
            "first_epoch_s", lambda f, c: f["first_epoch_s"] * sensitivity.running(c), floor
        )
        for amount in ("bytes", "requests"):
            first = f"first_epoch_{amount}"
            if all(value > 0 for row, _ in runs for value in row.values.get(first, {}).values()):
                yield as_measured(first)
            yield as_measured(f"later_epoch_{amount}", tolerance * before.metrics[first].value)


def _round(row: Row, round: int) -> _Figures:
    return {name: values[round] for name, values in row.values.items() if round in values}

"""The CI gate: a regression is a change for the worse that is both significant and large."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec

from loaderbench.analysis import drift
from loaderbench.analysis.likeness import differences
from loaderbench.analysis.payback import costs
from loaderbench.analysis.rows import Row
from loaderbench.analysis.seed_luck import equal_time
from loaderbench.analysis.stats import ALPHA, Estimate, difference, exp, logs
from loaderbench.analysis.summary import Summary
from loaderbench.errors import UsageError
from loaderbench.records import Result

FEWEST_ROUNDS = 3
# The rounds are too few if the interval of a loader's main figure could hide a change this large,
# or of three times the tolerance.
MUST_SEE = 0.15
MAIN_FIGURES = ("tta_equal_s", "samples_per_s")
STARTUP_FLOOR_S = 0.25
CPU_FLOOR_S = 0.02  # two ticks of the kernel's clock
GROWTH_EPOCHS = 10  # Growth matters if it would pass the tolerance within this many epochs.

State = Literal["ok", "better", "unclear", "regressed"]


class Change(msgspec.Struct, frozen=True):
    """`worse_by` is a share, with the machine's drift taken out; for memory growth, bytes."""

    spec: str
    metric: str
    before: float
    now: float
    worse_by: Estimate
    state: State


@dataclass(frozen=True)
class Outcome:
    """`broken` names loaders that no longer work, and `undecided` says why nothing can be told."""

    tolerance: float
    changes: list[Change]
    broken: list[str]
    undecided: list[str]
    remarks: list[str]
    control_change: float | None

    @property
    def exit_status(self) -> int:
        if self.broken or any(change.state == "regressed" for change in self.changes):
            return 1
        return 2 if self.undecided else 0

    def to_dict(self) -> dict[str, Any]:
        return {"exit_status": self.exit_status, **msgspec.json.decode(msgspec.json.encode(self))}


class _Series(NamedTuple):
    """One figure of one loader, by round in both runs, turned so that more is worse."""

    metric: str
    before: Sequence[float]
    now: Sequence[float]
    floor: float  # the least change that matters, where that is more than the tolerance


def check(baseline: Summary, current: Summary, tolerance: float) -> Outcome:
    old, new = baseline.result, current.result
    if unlike := differences(old, new):
        raise UsageError(f"These runs cannot be compared: {'; '.join(unlike)}.")
    broken: list[str] = []
    undecided, remarks = [], list(_setting_changes(old, new))
    rows_now = _by_spec(current)
    pairs = []
    for key, before in _by_spec(baseline).items():
        now = rows_now.pop(key, None)
        if now is None:
            (remarks if before.status == "skipped" else broken).append(
                f"{before.spec} has vanished."
            )
        elif now.status == "skipped" and not now.entry.skipped:
            undecided.append(f"{now.spec} did not run: {now.reason}.")
        elif now.status != "ok":
            known = now.status == before.status
            state = f"{'is still' if known else 'is now'} {now.status}: {now.reason}"
            (remarks if known else broken).append(f"{now.spec} {state.rstrip('.')}.")
        elif before.status != "ok":
            remarks.append(f"{now.spec} was {before.status}, so it has no baseline.")
        elif (rounds := min(_rounds(before, old), _rounds(now, new))) < FEWEST_ROUNDS:
            undecided.append(
                f"{now.spec} needs {FEWEST_ROUNDS} rounds in both runs, and has {rounds}."
            )
        else:
            pairs.append((before, now))
            remarks += _loader_changes(before, now)
    for row in rows_now.values():
        wrong = row.status in ("failed", "unfair", "missed")
        (broken if wrong else remarks).append(f"{row.spec} is new{f', and {row.status}' * wrong}.")

    series = [(b, n, s) for b, n in pairs for s in _series(b, n, old, new, tolerance)]
    # One-sided, and corrected for the number of figures.
    changes = [_change(*each, tolerance, 2 * ALPHA / len(series)) for each in series]
    undecided += _too_noisy(changes, tolerance)
    if not changes and not undecided:
        undecided.append("No loader was measured in both runs.")
    measured = old.controls and new.controls
    control = drift.control_rate(new) / drift.control_rate(old) - 1 if measured else None
    return Outcome(tolerance, changes, broken, undecided, remarks, control)


def _by_spec(summary: Summary) -> dict[tuple[str, int], Row]:
    """A spec given twice is matched by its turn."""
    seen: Counter[str] = Counter()
    rows = {}
    for row in summary.loaders:
        spec = "".join(row.entry.spec.split())
        seen[spec] += 1
        rows[spec, seen[spec]] = row
    return rows


def _rounds(row: Row, result: Result) -> int:
    return len(row.trials.keys() & drift.controls_of(result).keys())


def _series(before: Row, now: Row, old: Result, new: Result, tolerance: float) -> Iterator[_Series]:
    runs = [(before, drift.controls_of(old)), (now, drift.controls_of(new))]
    sensitivity = drift.Sensitivity(before, now, new)

    def timed(metric: str, floor: float = 0) -> _Series:
        first, second = (sensitivity.at_unit_speed(costs(row, metric), c) for row, c in runs)
        return _Series(metric, first, second, floor)

    def as_measured(metric: str, floor: float = 0) -> _Series:
        first, second = (list(row.values.get(metric, {}).values()) for row, _ in runs)
        return _Series(metric, first, second, floor)

    if new.plan.measure == "tta":
        # Both at the baseline's count of samples, or the luck of the seeds would pass for a change.
        count = statistics.median(before.values["samples_to_target"].values())
        first, second = (sensitivity.at_unit_speed(_times_at(row, count), c) for row, c in runs)
        yield _Series("tta_equal_s", first, second, 0)
        yield as_measured("samples_to_target")
    yield timed("samples_per_s")
    yield timed("startup_s", STARTUP_FLOOR_S / before.metrics["startup_s"].value)
    first, second = (drift.cpu_at_unit_speed(r.values["cpu_ms_per_sample"], c) for r, c in runs)
    if min(*first, *second) > 0:  # A pipeline that only sleeps may use less than a clock tick.
        cpu_s = min(t.usage.cpu_cores * t.timing.window_s for t in before.trials.values())
        yield _Series("cpu_ms_per_sample", first, second, CPU_FLOOR_S / cpu_s)
    yield as_measured("memory_bytes")
    floor = tolerance * before.metrics["memory_bytes"].value / GROWTH_EPOCHS
    growth = as_measured("memory_growth_bytes", floor)
    if min(len(growth.before), len(growth.now)) >= FEWEST_ROUNDS:
        yield growth


def _times_at(row: Row, count: float) -> dict[int, float]:
    values = row.values
    return {
        r: equal_time(tta_s, values["startup_s"][r], values["samples_to_target"][r], count)
        for r, tta_s in values["tta_s"].items()
    }


def _change(before: Row, now: Row, series: _Series, tolerance: float, alpha: float) -> Change:
    was = before.metrics[series.metric].value
    if series.metric == "memory_growth_bytes":
        worse_by = difference(series.before, series.now, alpha)
        large = max(series.floor, tolerance * abs(was))
    else:
        gap = difference(logs(series.before), logs(series.now), alpha)
        worse_by, large = gap.map(lambda end: exp(end) - 1), max(series.floor, tolerance)
    assert worse_by.low is not None and worse_by.high is not None
    state: State = "ok"
    if worse_by.value > large:
        state = "regressed" if worse_by.low > 0 else "unclear"
    elif worse_by.value < -large and worse_by.high < 0:
        state = "better"
    return Change(now.spec, series.metric, was, now.metrics[series.metric].value, worse_by, state)


def _too_noisy(changes: list[Change], tolerance: float) -> Iterator[str]:
    for change in changes:
        high = change.worse_by.high or 0
        half = math.log1p(high) - math.log1p(change.worse_by.value)
        hidden = half > math.log1p(max(MUST_SEE, 3 * tolerance)) and high > tolerance
        if change.metric in MAIN_FIGURES and change.state != "regressed" and hidden:
            yield f"{change.spec} could be up to {high:.0%} slower, unseen. Use more --repeats."


def _setting_changes(old: Result, new: Result) -> Iterator[str]:
    def setting(result: Result) -> dict[str, object]:
        machine = result.machine
        return {"CPU": machine.cpu, "cores": machine.cores, "GPU": machine.gpu, **result.versions}

    return _changed("", setting(old), setting(new))


def _loader_changes(before: Row, now: Row) -> Iterator[str]:
    old, new = ({**row.entry.versions, **row.entry.options} for row in (before, now))
    return _changed(f"{now.spec}: ", old, new)


def _changed(prefix: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in old | new:
        if old.get(name) != new.get(name):
            yield f"{prefix}{name} changed from {old.get(name)} to {new.get(name)}."

"""The CI gate: a regression is a change for the worse that is both significant and large."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from loaderbench.analysis import drift
from loaderbench.analysis.gated import AMOUNTS, FEWEST_ROUNDS, Series, gated_series
from loaderbench.analysis.likeness import differences
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import ALPHA, Estimate, difference, exp, logs
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.versions import changed_versions
from loaderbench.errors import UsageError
from loaderbench.records import Result

# The rounds are too few if the interval of a loader's main figure could hide a change this large,
# or of three times the tolerance.
MUST_SEE = 0.15
MAIN_FIGURES = ("tta_equal_s", "samples_per_s")

State = Literal["ok", "better", "unclear", "regressed"]


class Change(msgspec.Struct, frozen=True):
    """`worse_by` is a share, with the machine's drift taken out; for `AMOUNTS`, an amount."""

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


def check(baseline: Summary, current: Summary, tolerance: float) -> Outcome:
    old, new = baseline.result, current.result
    if unlike := differences(old, new):
        raise UsageError(f"These runs cannot be compared: {'; '.join(unlike)}.")
    broken: list[str] = []
    undecided, remarks = [], list(_setting_changes(old, new))
    if current.verdict.estimated:
        remarks.append("The times to the target are estimates.")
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
            state = f"{'is, as before,' if known else 'is now'} {now.status}: {now.reason}"
            (remarks if known else broken).append(f"{now.spec} {state.rstrip('.')}.")
        elif before.status != "ok":
            remarks.append(f"{now.spec} was {before.status}, so it has no baseline.")
        elif before.gateway_bound or now.gateway_bound:
            undecided.append(f"The gateway set the pace of {now.spec}, and would hide a change.")
        elif (rounds := min(_rounds(before, old), _rounds(now, new))) < FEWEST_ROUNDS:
            undecided.append(
                f"{now.spec} needs {FEWEST_ROUNDS} rounds in both runs, and has {rounds}."
            )
        else:
            pairs.append((before, now))
            remarks += _loader_changes(before, now)
            if before.disturbed or now.disturbed:
                remarks.append(
                    f"{now.spec}: other work disturbed {before.disturbed} of the baseline's "
                    f"trials, and {now.disturbed} of the current."
                )
            remarks += [
                f"{now.spec}: {package} changed between the trials of the {name} run."
                for name, result, row in (("baseline", old, before), ("current", new, now))
                for package in changed_versions(result, row.index)
            ]
            broken += _more_samples(before, now)
    for row in rows_now.values():
        wrong = row.status in ("failed", "unfair", "missed")
        (broken if wrong else remarks).append(f"{row.spec} is new{f', and {row.status}' * wrong}.")

    series = [(b, n, s) for b, n in pairs for s in gated_series(b, n, old, new, tolerance)]
    # One-sided, and corrected for the number of figures.
    changes = [_change(*each, tolerance, 2 * ALPHA / len(series)) for each in series]
    undecided += [
        f"{c.spec} could be up to {c.worse_by.high:.0%} slower, unseen. Use more --repeats."
        for c in changes
        if c.metric in MAIN_FIGURES and c.state != "regressed" and _hides(c.worse_by, tolerance)
    ]
    judged = {change.spec for change in changes if change.metric == "memory_growth_bytes"}
    remarks += [
        f"{now.spec}: memory growth is not judged, as its trials did not span two epochs."
        for _, now in pairs
        if now.spec not in judged
    ]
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


def _change(before: Row, now: Row, series: Series, tolerance: float, alpha: float) -> Change:
    was = before.metrics[series.metric].value
    if series.metric in AMOUNTS:
        worse_by = difference(series.before, series.now, alpha)
        large = max(series.floor, tolerance * abs(was))
    else:
        gap = difference(logs(series.before), logs(series.now), alpha)
        worse_by, large = gap.map(lambda end: exp(end) - 1), max(series.floor, tolerance)
    assert worse_by.low is not None and worse_by.high is not None
    state: State = "ok"
    if worse_by.value > large:
        # The control follows a loader only to within a few percent, and that error is the same in
        # all the rounds of a run. So an adjusted figure must be significantly beyond the tolerance.
        state = "regressed" if worse_by.low > tolerance * series.adjusted else "unclear"
    elif worse_by.value < -large and worse_by.high < 0:
        state = "better"
    elif series.metric not in AMOUNTS and _hides(worse_by, large):
        state = "unclear"
    return Change(now.spec, series.metric, was, now.metrics[series.metric].value, worse_by, state)


def _more_samples(before: Row, now: Row) -> Iterator[str]:
    """An estimate's rounds share one count, so only its interval can show a change."""
    if before.curves and now.curves:
        old, new = (row.metrics["samples_to_target"] for row in (before, now))
        if old.high is not None and new.low is not None and new.low > old.high:
            yield f"{now.spec} needs about {new.value:,.0f} samples, up from {old.value:,.0f}."


def _hides(worse_by: Estimate, tolerance: float) -> bool:
    """Whether the interval is so wide that a large change could pass."""
    high = worse_by.high or 0
    unseen = (1 + tolerance) * (1 + high) / (1 + worse_by.value) - 1
    return unseen > max(MUST_SEE, 3 * tolerance) and high > tolerance


def _setting_changes(old: Result, new: Result) -> Iterator[str]:
    def setting(result: Result) -> dict[str, object]:
        machine = result.machine
        return {
            "CPU": machine.cpu,
            "cores": machine.cores,
            "GPU": machine.gpu,
            "--window": result.plan.window_s,
            **result.versions,
        }

    return _changed("", setting(old), setting(new))


def _loader_changes(before: Row, now: Row) -> Iterator[str]:
    old, new = (
        {**entry.versions, **entry.options, "downloading first": entry.downloads}
        for entry in (before.entry, now.entry)
    )
    return _changed(f"{now.spec}: ", old, new)


def _changed(prefix: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in old | new:
        if old.get(name) != new.get(name):
            yield f"{prefix}{name} changed from {old.get(name)} to {new.get(name)}."

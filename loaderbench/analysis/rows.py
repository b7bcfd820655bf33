"""A loader's row: its status, and its figures with their intervals."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from loaderbench import units
from loaderbench.analysis import prediction, seed_luck
from loaderbench.analysis.metrics import count_misses, counted_trials, mostly_misses, trial_metrics
from loaderbench.analysis.prices import USD_A_GB_MONTH
from loaderbench.analysis.stats import (
    Estimate,
    Spread,
    Versus,
    log_estimate,
    logs,
    mean_estimate,
    pooled,
)
from loaderbench.records import EVALUATIONS_AN_EPOCH, Check, Curve, Entry, Plan, Result, Trial

Status = Literal["ok", "missed", "unfair", "failed", "skipped"]

# These are about as noisy for one loader as for another, so their variance is pooled.
POOLED = (
    "tta_s",
    "tta_equal_s",
    "attmt_s",
    "samples_to_target",
    "samples_per_s",
    "cpu_ms_per_sample",
)
# These may be zero or negative, so their intervals are not taken on logarithms.
SIGNED = ("loader_memory_bytes", "memory_growth_bytes", "final_score")
NOT_NEGATIVE = ("wait_s", "mapped_bytes", "read_bytes")
SHARES = ("wait_fraction", "gpu_utilization")
# In an estimate, these follow the count of samples, and so move with the seed.
COUNTED = ("tta_s", "tta_equal_s", "attmt_s", "samples_to_target", "energy_to_target_j")
INFERENCES = 10_000  # DAWNBench prices this many
_SEVERITY = {"unjudged": 0, "pass": 1, "note": 2, "fail": 3}


@dataclass
class Row:
    """`values` holds each figure by round, and `metrics` its estimate."""

    index: int
    spec: str
    entry: Entry
    trials: dict[int, Trial]
    checks: list[Check]
    misses: int
    status: Status
    reason: str | None
    values: dict[str, dict[int, float]]
    curves: list[Curve]  # those behind its figures, if they are estimated
    metrics: dict[str, Estimate] = field(default_factory=dict)
    own_count: str | None = None  # why it is ranked on its own count of samples, if it is
    versus: Versus | None = None  # set if it is ranked

    @property
    def notes(self) -> list[str]:
        """Tolerable differences from the other loaders' work."""
        return _notes(self.entry, self.checks)

    def shares_count_with(self, other: "Row") -> bool:
        """Whether the same trainings, if any, are behind the estimates of both."""
        return [c.points for c in self.curves] == [c.points for c in other.curves]

    @property
    def rankable(self) -> bool:
        return self.status == "ok" and not self.entry.pipeline and bool(self.trials)

    @property
    def disturbed(self) -> int:
        return sum(trial.disturbed for trial in self.trials.values())


def _notes(entry: Entry, checks: list[Check]) -> list[str]:
    notes = {check.name: check.detail for check in checks if check.outcome == "note"}
    if entry.traits.lossy:
        notes.setdefault("fidelity", f"lossy copy: {entry.traits.stored_form}")
    return list(notes.values())


def doubt(row: Row, other: Row, plan: Plan) -> float:
    """The part of the half-width of a ratio of estimated times that more rounds do not narrow."""
    if not row.curves:
        return 0
    seeds = (prediction.seed_half_width(r.curves, plan) for r in (row, other))
    return math.hypot(prediction.PROBE_BIAS, *([] if row.shares_count_with(other) else seeds))


def make_rows(result: Result, specs: list[str]) -> tuple[list[Row], dict[str, Estimate]]:
    """The loaders' rows, and the ceiling's figures."""
    rows = [_row(result, index, spec) for index, spec in enumerate(specs)]
    ceiling_values = _values(counted_trials(result.trials, None), result)
    ceiling = {name: _estimate(name, values, None) for name, values in ceiling_values.items()}
    if result.plan.target is not None:
        _add_equal_times([row for row in rows if row.trials], result)
    for row in rows:
        if "memory_bytes" in ceiling and row.trials:
            floor = ceiling["memory_bytes"].value
            above = {round: peak - floor for round, peak in row.values["memory_bytes"].items()}
            row.values["loader_memory_bytes"] = above
    spreads = {
        name: pooled([logs(row.values[name].values()) for row in rows if _pools(row, name)])
        for name in POOLED
    }
    for row in rows:
        for name, values in row.values.items():
            row.metrics[name] = _estimate(
                name, values, spreads[name] if _pools(row, name) else None
            )
        for name in set(COUNTED) & set(row.metrics) if row.curves else ():
            half_width = prediction.seed_half_width(row.curves, result.plan)
            if row.metrics[name].low != 0:
                row.metrics[name] = row.metrics[name].widened(half_width)
        _mark_lower_bounds(row, result)
        _add_costs(row, result)
    return rows, ceiling


def _row(result: Result, index: int, spec: str) -> Row:
    entry, plan, target = result.entries[index], result.plan, result.plan.target
    trials = counted_trials(result.trials, index)
    found = [check for trial in result.trials if trial.entry == index for check in trial.checks]
    checks = _worst_of_each([*found, *entry.checks])
    faults = [check.detail for check in checks if check.outcome == "fail"]
    curves, unlearnt = [], False
    if plan.measure == "estimate" and result.data and trials:
        own = [curve for curve in result.curves if curve.entry == index]
        curves = own or [curve for curve in result.curves if curve.entry is None]
        # Another's count of samples would give a time that this loader's data does not earn.
        unlearnt = not own and bool(faults or _notes(entry, checks))
        points = prediction.milestones(curves, plan)
        trials = {r: prediction.predicted(t, points, result.data.train) for r, t in trials.items()}
        if unlearnt:
            trials, curves = {}, []
    misses = 0 if target is None else count_misses(trials, target, plan)
    status: Status
    if entry.skipped:
        status, reason = "skipped", entry.skipped
    elif faults:
        status, reason = "unfair", "; ".join(faults)
    elif entry.failure:
        status, reason = "failed", entry.failure.cause
    elif unlearnt:
        status, reason = "skipped", prediction.NO_OWN_CURVE
    elif not trials and not result.finished:
        status, reason = "skipped", "the run stopped before its first trial"
    elif target is not None and mostly_misses(trials, target, plan):
        best = plan.best(e.score for trial in trials.values() for e in trial.timing.evaluations)
        status, score = "missed", units.score(best, result.workload.score_name)
        often = f"{misses} of {len(trials)} rounds"
        if curves:
            often = f"{prediction.misses(curves, target, plan)} of {len(curves)} untimed trainings"
        reason = f"missed the target in {often}; its best was {score}"
    else:
        status, reason = "ok", None
    values = _values(trials, result)
    return Row(index, spec, entry, trials, checks, misses, status, reason, values, curves)


def _worst_of_each(checks: list[Check]) -> list[Check]:
    """Among equals the first stands: full-size trials come before the probe's few specimens."""
    worst: dict[str, Check] = {}
    for check in checks:
        known = worst.setdefault(check.name, check)
        if _SEVERITY[check.outcome] > _SEVERITY[known.outcome]:
            worst[check.name] = check
    return list(worst.values())


def _values(trials: dict[int, Trial], result: Result) -> dict[str, dict[int, float]]:
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for round, trial in trials.items():
        for name, value in trial_metrics(trial, result.plan).items():
            values[name][round] = value
        if (probed := trial.timing.probed) and not probed.window_epochs and result.data:
            # A stretch holds no evaluation, as the other windows do.
            epoch_cpu_s = EVALUATIONS_AN_EPOCH * probed.evaluation_s * result.machine.model_threads
            values["cpu_ms_per_sample"][round] += 1000 * epoch_cpu_s / result.data.train
    return dict(values)


def _add_equal_times(rows: list[Row], result: Result) -> None:
    assert result.plan.target is not None
    for row in rows:
        row.own_count = row.reason if row.status != "ok" else next(iter(row.notes), None)
    trials = {row.index: row.trials for row in rows}
    noted = {row.index for row in rows if row.own_count}
    times, apart = seed_luck.equal_times(trials, result.plan.target, noted, result)
    for row in rows:
        row.values["tta_equal_s"] = times[row.index]
        if row.index in apart - noted:
            row.own_count = "it needed a significantly different number of samples"


def _pools(row: Row, name: str) -> bool:
    if name not in POOLED or not row.rankable or (name == "tta_equal_s" and row.own_count):
        return False
    return min(row.values.get(name, {}).values(), default=0) > 0


def _estimate(name: str, values: dict[int, float], spread: Spread | None) -> Estimate:
    if name in SIGNED:
        return mean_estimate(values.values())
    if name in SHARES or name in NOT_NEGATIVE or min(values.values()) <= 0:
        top = 1.0 if name in SHARES else math.inf
        return mean_estimate(values.values()).map(lambda end: min(top, max(0.0, end)))
    return log_estimate(values.values(), spread)


def _mark_lower_bounds(row: Row, result: Result) -> None:
    """A figure that includes a miss has no upper end."""
    plan = result.plan
    if plan.target is None or not row.trials:
        return
    names, hardest = [], plan.best(plan.thresholds)
    if row.misses or prediction.misses(row.curves, plan.target, plan):
        names += ["tta_s", "samples_to_target", "wait_s", "compute_s", "evaluate_s"]
        names += ["energy_to_target_j", *["tta_equal_s"] * bool(row.own_count or row.curves)]
    if count_misses(row.trials, hardest, plan) or prediction.misses(row.curves, hardest, plan):
        names.append("attmt_s")
    for name in set(names) & set(row.metrics):
        row.metrics[name] = Estimate(row.metrics[name].value, row.metrics[name].low, math.inf)


def _add_costs(row: Row, result: Result) -> None:
    usd_a_second = result.plan.price.usd_per_hour / 3600
    if "tta_equal_s" in row.metrics:
        row.metrics["cost_usd"] = row.metrics["tta_equal_s"].times(usd_a_second)
    elif row.trials and result.data and not row.entry.pipeline:
        row.metrics["epoch_s"] = row.metrics["samples_per_s"].inverse().times(result.data.train)
        row.metrics["cost_usd"] = row.metrics["epoch_s"].times(usd_a_second)
    if latency := row.metrics.get("inference_latency_ms"):
        row.metrics["inference_cost_usd"] = latency.times(INFERENCES / 1000 * usd_a_second)
    if prepared := row.entry.prepared:
        row.metrics |= {
            "prepare_s": Estimate(prepared.prepare_s),
            "prepare_cost_usd": Estimate(prepared.prepare_s * usd_a_second),
            "disk_bytes": Estimate(prepared.disk_bytes, prepared.disk_bytes, prepared.disk_bytes),
            "storage_usd_per_month": Estimate(prepared.disk_bytes / 1e9 * USD_A_GB_MONTH),
        }

"""From a result's trials to its rows: each status, and each figure with its interval."""

import math
from collections import defaultdict

from loaderbench import units
from loaderbench.analysis import prediction, seed_luck
from loaderbench.analysis.costs import cost_metrics
from loaderbench.analysis.efficiency import scaling_metrics, scaling_pairs
from loaderbench.analysis.metrics import count_misses, counted_trials, mostly_misses, trial_metrics
from loaderbench.analysis.rows import COUNTED, Row, Status, notes_of
from loaderbench.analysis.stats import (
    Estimate,
    Spread,
    log_estimate,
    logs,
    mean_estimate,
    pooled,
)
from loaderbench.analysis.transfers import transfer_metrics, transferred_by
from loaderbench.analysis.versions import release
from loaderbench.records import (
    EVALUATIONS_AN_EPOCH,
    Result,
    Trial,
)

# These are about as noisy for one loader as for another, so their variance is pooled.
POOLED = (
    "tta_s",
    "tta_equal_s",
    "attmt_s",
    "samples_to_target",
    "samples_per_s",
    "cpu_ms_per_sample",
    "later_epoch_s",
    "one_rank_samples_per_s",
    "all_ranks_samples_per_s",
    "scaling_efficiency",
)
# These may be zero or negative, so their intervals are not taken on logarithms.
SIGNED = ("loader_memory_bytes", "memory_growth_bytes", "final_score")
NOT_NEGATIVE = (
    "wait_s",
    "mapped_bytes",
    "read_bytes",
    "later_epoch_bytes",
    "later_epoch_requests",
    "later_epoch_transfer_usd",
    "transfer_usd",
)
SHARES = ("wait_fraction", "gpu_utilization", "transfer_share", "gateway_load")


def make_rows(result: Result, specs: list[str]) -> tuple[list[Row], dict[str, Estimate]]:
    """The loaders' rows, and the ceiling's figures."""
    rows = [_row(result, index, spec) for index, spec in enumerate(specs)]
    ceiling_values = _values(counted_trials(result.trials, None), result)
    ceiling = {name: _estimate(name, values, None) for name, values in ceiling_values.items()}
    if result.plan.target is not None:
        _add_equal_times([row for row in rows if row.trials], result)
    for row in rows:
        _add_transfer_costs(row, result)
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
            if row.metrics[name].low != 0:
                row.metrics[name] = row.metrics[name].widened(row.seed_half_width)
        _mark_lower_bounds(row, result)
        if result.plan.target is None and row.trials and result.data and not row.entry.pipeline:
            row.metrics["epoch_s"] = row.metrics["samples_per_s"].inverse().times(result.data.train)
        row.metrics |= cost_metrics(row.metrics, row.entry, result.plan)
    return rows, ceiling


def _row(result: Result, index: int, spec: str) -> Row:
    entry, plan, target = result.entries[index], result.plan, result.plan.target
    trials = counted_trials(result.trials, index)
    checks = result.checks_of(index)
    faults = [check.detail for check in checks if check.outcome == "fail"]
    curves, unlearnt = [], False
    if plan.measure == "estimate" and result.data and trials:
        own = [curve for curve in result.curves if curve.entry == index]
        curves = own or [curve for curve in result.curves if curve.entry is None]
        # Another's count of samples would give a time that this loader's data does not earn.
        unlearnt = not own and bool(faults or notes_of(entry, checks))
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
    for round, (one, every) in scaling_pairs(result, index).items() if trials else ():
        for name, value in scaling_metrics(one, every, plan.ranks).items():
            values.setdefault(name, {})[round] = value
    row = Row(index, spec, entry, trials, checks, misses, status, reason, values, curves)
    row.seed_half_width = prediction.seed_half_width(curves, plan) if curves else 0
    row.needs_own_curve = unlearnt and status == "skipped" and not entry.skipped
    row.release = release(result, index)
    return row


def _values(trials: dict[int, Trial], result: Result) -> dict[str, dict[int, float]]:
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for round, trial in trials.items():
        metrics = trial_metrics(trial, result.plan)
        if result.plan.storage and result.data and trial.entry is not None:
            metrics |= transfer_metrics(trial, result.plan.storage, result.data.train)
        for name, value in metrics.items():
            values[name][round] = value
        if (probed := trial.timing.probed) and not probed.window_epochs and result.data:
            # A stretch holds no evaluation, as the other windows do.
            epoch_cpu_s = EVALUATIONS_AN_EPOCH * probed.evaluation_s * result.machine.model_threads
            values["cpu_ms_per_sample"][round] += 1000 * epoch_cpu_s / result.data.train
    return dict(values)


def _add_equal_times(rows: list[Row], result: Result) -> None:
    assert result.plan.target is not None
    for row in rows:
        row.own_count = row.reason or "; ".join(row.learns_differently) or None
    trials = {row.index: row.trials for row in rows}
    noted = {row.index for row in rows if row.own_count}
    times, apart = seed_luck.equal_times(trials, result.plan.target, noted, result)
    for row in rows:
        row.values["tta_equal_s"] = times[row.index]
        if row.index in apart - noted:
            row.own_count = "it needed a significantly different number of samples"


def _add_transfer_costs(row: Row, result: Result) -> None:
    """Of what `cost_usd` covers: the ranked time to the target, or else a later epoch."""
    plan = result.plan
    if not (plan.storage and result.data):
        return
    for round, time_s in row.values.get("tta_equal_s", row.values.get("later_epoch_s", {})).items():
        trial = row.trials[round]
        if not trial.usage.traffic:
            continue
        if plan.target is None:
            usd = row.values["later_epoch_transfer_usd"][round]
        else:  # A download is over before the first batch, however short the training.
            until_s = trial.usage.traffic.close.time_s if row.entry.downloads else time_s
            usd = transferred_by(trial, until_s, result.data.train).usd(plan.storage)
        whole = usd + time_s * plan.price.usd_per_hour / 3600
        row.values.setdefault("transfer_usd", {})[round] = usd
        row.values.setdefault("cost_usd", {})[round] = whole
        row.values.setdefault("transfer_share", {})[round] = usd / whole if whole else 0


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
        names += ["energy_to_target_j"]
        names += ["tta_equal_s", "transfer_usd"] * bool(row.own_count or row.curves)
    if count_misses(row.trials, hardest, plan) or prediction.misses(row.curves, hardest, plan):
        names.append("attmt_s")
    for name in set(names) & set(row.metrics):
        row.metrics[name] = Estimate(row.metrics[name].value, row.metrics[name].low, math.inf)

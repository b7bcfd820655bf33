"""The figures of one trial."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

import numpy as np

from loaderbench.records import Plan, Trial, meets

MOMENT_S = 0.005
THRESHOLD_MARGINS = (0.05, 0.1, 0.15, 0.2)  # short of the target


class Scored(Protocol):
    @property
    def score(self) -> float: ...


class Timed(Scored, Protocol):
    @property
    def time_s(self) -> float: ...


S = TypeVar("S", bound=Scored)


def reached(evaluations: Sequence[S], threshold: float, lower_is_better: bool = False) -> S | None:
    """The first evaluation that is as good as the threshold."""
    return next((e for e in evaluations if meets(e.score, threshold, lower_is_better)), None)


def reached_or_last(evaluations: Sequence[S], threshold: float, lower_is_better: bool) -> S:
    """A miss counts at the trial's full time, which is a lower bound."""
    return reached(evaluations, threshold, lower_is_better) or evaluations[-1]


def count_misses(trials: Mapping[int, Trial], threshold: float, plan: Plan) -> int:
    ends = (reached(t.timing.evaluations, threshold, plan.lower_is_better) for t in trials.values())
    return sum(end is None for end in ends)


def mostly_misses(trials: Mapping[int, Trial], threshold: float, plan: Plan) -> bool:
    return 2 * count_misses(trials, threshold, plan) > len(trials)


def attmt(
    evaluations: Sequence[Timed], thresholds: Sequence[float], lower_is_better: bool = False
) -> float:
    """The average time to multiple thresholds (Verma et al., 2019)."""
    ends = (reached_or_last(evaluations, threshold, lower_is_better) for threshold in thresholds)
    return statistics.fmean(end.time_s for end in ends)


def eased(score: float, margin: float, lower_is_better: bool) -> float:
    """Worse by a share of itself."""
    return round(score + margin * abs(score) * (1 if lower_is_better else -1), 9)


def default_thresholds(target: float, lower_is_better: bool) -> list[float]:
    return sorted({target, *(eased(target, m, lower_is_better) for m in THRESHOLD_MARGINS)})


def rate_of(trial: Trial) -> float:
    return trial.timing.window_samples / trial.timing.window_s


def trial_metrics(trial: Trial, plan: Plan) -> dict[str, float]:
    timing, usage = trial.timing, trial.usage
    rate = rate_of(trial)
    metrics: dict[str, float | None] = {
        "startup_s": timing.startup_s,
        "samples_per_s": rate,
        "wait_fraction": max(0.0, timing.window_wait_s / timing.window_s),
        "cpu_cores": usage.cpu_cores,
        "cpu_ms_per_sample": 1000 * usage.cpu_cores / rate,
        "memory_bytes": usage.memory_bytes,
        "mapped_bytes": usage.mapped_bytes,
        "memory_growth_bytes": memory_growth(trial),
        "read_bytes": usage.read_bytes,
    }
    if gpu := usage.gpu:
        metrics |= {
            "gpu_utilization": gpu.utilization,
            "gpu_memory_bytes": gpu.memory_bytes,
            "energy_j": gpu.energy_j,
        }
    if plan.target is not None and timing.evaluations:
        end = reached_or_last(timing.evaluations, plan.target, plan.lower_is_better)
        metrics |= {
            "tta_s": end.time_s,
            "samples_to_target": end.samples,
            "attmt_s": attmt(timing.evaluations, plan.thresholds, plan.lower_is_better),
            "wait_s": end.wait_s,
            "compute_s": end.compute_s,
            "evaluate_s": end.evaluate_s,
            "energy_to_target_j": _energy_j(trial, end.time_s),
            "final_score": timing.evaluations[-1].score if plan.to_end else None,
        }
        if timing.probed:  # As in a whole training, with its evaluations and changes of epoch.
            running_s = end.time_s - timing.startup_s
            metrics["samples_per_s"] = end.samples / running_s
            metrics["wait_fraction"] = end.wait_s / running_s
    if timing.probed:  # These would describe only the probe's few seconds.
        metrics |= dict.fromkeys(["memory_growth_bytes", "read_bytes", "energy_j"])
    if trial.inference_s:
        metrics["inference_latency_ms"] = 1000 * trial.inference_s
    return {name: value for name, value in metrics.items() if value is not None}


def _energy_j(trial: Trial, time_s: float) -> float | None:
    """The GPU's, up to a moment: start-up at its own mean power, and the rest at the window's."""
    timing, gpu = trial.timing, trial.usage.gpu
    if not gpu or gpu.energy_j is None or gpu.energy_before_j is None:
        return None
    starting_j = gpu.energy_before_j * timing.startup_s / max(timing.window_start_s, 1e-9)
    return starting_j + gpu.energy_j * (time_s - timing.startup_s) / timing.window_s


def memory_growth(trial: Trial) -> float | None:
    """Bytes an epoch, from the readings after the first epoch, if the trial ran a second."""
    timing = trial.timing
    ends = timing.epoch_ends_s
    if len(ends) < 2:
        return None
    readings = [reading for reading in trial.usage.readings if reading.time_s >= ends[0] - MOMENT_S]
    if readings and not timing.evaluations and timing.epochs_before_window == 2:
        # A window of whole epochs: the trial held still after its first epoch, and its last.
        return (readings[-1].memory_bytes - readings[0].memory_bytes) / (len(ends) - 1)
    epoch_s = (ends[-1] - ends[0]) / (len(ends) - 1)
    epochs = [reading.time_s / epoch_s for reading in readings]
    if len(readings) < 2 or epochs[-1] - epochs[0] < 0.5:
        return None
    return float(np.polyfit(epochs, [reading.memory_bytes for reading in readings], 1)[0])


def counted_trials(trials: Sequence[Trial], entry: int | None) -> dict[int, Trial]:
    """By round. A trial that was repeated gives way to its repeat."""
    return dict(sorted({trial.round: trial for trial in trials if trial.entry == entry}.items()))

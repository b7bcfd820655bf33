"""Taking a change of machine out of a loader's figures, by the control of each round."""

import statistics

import numpy as np

from loaderbench.analysis.rows import HARDLY_WAITING, Row
from loaderbench.records import Control, Result, Trial


def controls_of(result: Result) -> dict[int, Control]:
    return {control.round: control for control in result.controls}


def control_rate(result: Result) -> float:
    """The fixed work done a second, on all the cores that the control got."""
    return statistics.geometric_mean(c.work_per_cpu_s * c.cores for c in result.controls)


class Sensitivity:
    """How one loader's wall time follows the machine, judged from both of its runs."""

    def __init__(self, before: Row, now: Row, result: Result) -> None:
        plan = result.plan  # The control runs on one node, and CPU time is that of all.
        self._cores = max(row.metrics["cpu_cores"].value for row in (before, now)) / plan.nodes
        # Start-up can differ: FFCV compiles on one core, and then loads on all.
        self._startup_cores = max(_startup_cores(row) for row in (before, now)) / plan.nodes
        on_cpu = plan.step == "none" or (plan.step, plan.device) == ("model", "cpu")
        self._step_sets_pace = not on_cpu and now.metrics["wait_fraction"].value < HARDLY_WAITING

    def running(self, control: Control) -> float:
        """The factor that turns a time after start-up into one at the control's unit speed."""
        return 1.0 if self._step_sets_pace else _pace(self._cores, control)

    def starting(self, control: Control) -> float:
        return _pace(self._startup_cores, control)


def _pace(cores: float, control: Control) -> float:
    """One busy core loses nothing when others are taken, and a sleep gains nothing from speed."""
    return float((control.work_per_cpu_s * min(cores, control.cores)) ** min(1.0, cores))


def _startup_cores(row: Row) -> float:
    def cores(trial: Trial) -> float:
        times, cpu = (
            [getattr(r, name) for r in trial.usage.readings] for name in ("time_s", "cpu_s")
        )
        return (
            float(np.interp(trial.timing.startup_s, times or [0], cpu or [0]))
            / trial.timing.startup_s
        )

    return max(0.0, statistics.median(map(cores, row.trials.values())))

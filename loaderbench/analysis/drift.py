"""Taking a change of machine out of a loader's figures, by the control of each round."""

import statistics
from collections.abc import Mapping

from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import ByRound
from loaderbench.records import Control, Result

WAITING = 0.1  # Below this wait fraction, a step that is not on the CPU sets the pace.


def controls_of(result: Result) -> dict[int, Control]:
    return {control.round: control for control in result.controls}


def control_rate(result: Result) -> float:
    """The fixed work done a second, on all the cores that the control got."""
    return statistics.geometric_mean(c.work_per_cpu_s * c.cores for c in result.controls)


def cpu_at_unit_speed(cpu: ByRound, controls: Mapping[int, Control]) -> list[float]:
    """CPU time depends on how fast the cores are, but not on how many are free."""
    return [value * controls[r].work_per_cpu_s for r, value in cpu.items() if r in controls]


class Sensitivity:
    """How one loader's wall time follows the machine, judged from both of its runs."""

    def __init__(self, before: Row, now: Row, result: Result) -> None:
        # A loader that uses one core loses nothing when the others are taken.
        self._cores = max(1e-3, *(row.metrics["cpu_cores"].value for row in (before, now)))
        # One that mostly sleeps, or waits for a disk, gains little from faster cores.
        self._exponent = min(1.0, self._cores)
        on_cpu = result.plan.step == "none" or (result.plan.step, result.plan.device) == (
            "model",
            "cpu",
        )
        if not on_cpu and now.metrics["wait_fraction"].value < WAITING:
            self._exponent = 0.0

    def at_unit_speed(self, times: ByRound, controls: Mapping[int, Control]) -> list[float]:
        return [time * self._pace(controls[r]) for r, time in times.items() if r in controls]

    def _pace(self, control: Control) -> float:
        return float((control.work_per_cpu_s * min(self._cores, control.cores)) ** self._exponent)

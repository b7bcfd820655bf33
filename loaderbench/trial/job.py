"""One trial as loaderbench describes it to a fresh process."""

from typing import Literal

import msgspec

from loaderbench.jobs.job import Job, Link
from loaderbench.records import Check, DataFacts, Timing
from loaderbench.specs import Spec


class Measured(msgspec.Struct, frozen=True):
    timing: Timing
    checks: list[Check]
    inference_s: float | None
    versions: dict[str, str]


class Bench(msgspec.Struct, frozen=True, kw_only=True):
    """What all the trials of a run share. `scan` and `validation` are folders in the cache."""

    workload: Spec
    data: DataFacts | None
    scan: str | None
    validation: str | None
    step: str
    device: str
    model_threads: int
    window_s: float
    step_scales: bool = False  # an emulated step's time is for the workload's size of batch


class TrialJob(Job[Measured], frozen=True):
    bench: Bench
    feeder: Literal["loader", "pipeline", "ceiling", "reference"]
    goal: Literal["score", "probe", "steady", "cold", "two epochs"]
    seed: int
    loader: Spec | None = None
    copy: str | None = None
    stop_score: float | None = None  # none: train to the end of the schedule
    audited: bool = False
    inference: bool = False
    ranks: int = 1
    remote: str | None = None  # where the copy is read from, if not from `copy` itself

    def run(self, link: Link) -> Measured:
        with link.importing(gpu=self.bench.device == "cuda" or self.feeder == "pipeline"):
            from loaderbench.trial.measure import Measurement

            measurement = Measurement(self, link)
        return measurement.run()


def step_seconds(step: str) -> float | None:
    """The length of an emulated step, such as "35ms"."""
    return float(step.removesuffix("ms")) / 1000 if step.endswith("ms") else None

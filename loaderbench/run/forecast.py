"""Saying how long a run may take, before it takes hours."""

from loaderbench import units
from loaderbench.run.curves import TRAININGS
from loaderbench.run.setup import Setup
from loaderbench.trial.job import Bench
from loaderbench.trial.pace import PaceJob

LONG_S = 1800


def forecast(setup: Setup, bench: Bench, points: int) -> None:
    """`points` is the number of workloads in the grid, of which this is the first."""
    request = setup.request
    setup.progress.stage("Timing a step")
    epoch_s = setup.required(PaceJob(bench=bench), setup.workload_spec.text)
    training_s = epoch_s * setup.workload.facts.options["epochs"]
    if setup.device == "cuda":
        training_s /= request.ranks
    if request.measure == "estimate":
        trainings, quicker = TRAININGS * points, "--limit"
    else:
        reference = request.target is None and setup.workload.target is None
        loaders = sum(c.running for c in setup.contestants) * (2 if request.tune else 1)
        trainings = reference + loaders * request.repeats * points
        quicker = "--measure estimate, --limit, fewer --repeats"
    if trainings * training_s >= LONG_S:
        whole = units.duration(trainings * training_s)
        setup.progress.say(
            f"This is a long run: up to {units.counted(trainings, 'training')} of about "
            f"{units.duration(training_s)} each, or roughly {whole} "
            f"if none ends early. For a quicker answer use {quicker} or a smaller workload."
        )

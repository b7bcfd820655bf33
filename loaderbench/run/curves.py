"""Untimed trainings, cached: they set a target, and give an estimate its counts of samples."""

from pathlib import Path

import msgspec

from loaderbench import plugins
from loaderbench.analysis.metrics import reached
from loaderbench.errors import UsageError
from loaderbench.jobs.launch import JobFailed
from loaderbench.records import Curve, Plan, Point
from loaderbench.run.setup import Contestant, Setup
from loaderbench.run.trials import run_trial
from loaderbench.trial.job import Bench, TrialJob

TRAININGS = 2
SEEDS_APART = 1_000_003  # Libraries add the epoch's number to a seed.


class _Learnt(msgspec.Struct, frozen=True):
    points: list[Point]
    whole: bool  # It ran to the end of the schedule.


def learn(
    setup: Setup,
    bench: Bench,
    number: int,
    stop_score: float | None,
    contestant: Contestant | None = None,
    own_order: bool = False,
) -> Curve:
    """Training number `number`, at least as far as `stop_score`, or else to its end.

    It is fed by a plain shuffle of the source, unless a contestant is given. Settings that read
    one lossy copy share their trainings, unless one has its `own_order`: a weak shuffle.
    """
    assert setup.data
    workload, facts = setup.workload, setup.data.facts
    seed = (setup.request.seed + number * SEEDS_APART) % 2**30
    feeder = contestant and (contestant.stored, own_order and contestant.entry.options)
    stem = f"curve-{plugins.digest(setup.training_digest(), feeder, seed)}"
    entry = None if contestant is None else setup.contestants.index(contestant)
    for item in sorted(Path(setup.cache.root).glob(f"{stem}-*")):
        found = setup.cache.find(item.name, _Learnt)
        if found and (found.whole or _reaches(setup, found.points, stop_score)):
            return Curve(entry, seed, found.points)

    def train(_: object) -> _Learnt:
        purpose = "to set the target" if stop_score is None else "to count the samples needed"
        source = f" from {contestant.spec.text}" if contestant else ""
        setup.progress.stage(f"Untimed training {number + 1}{source}, {purpose}")
        job = TrialJob(
            bench, "loader" if contestant else "reference", "score", seed, stop_score=stop_score
        )
        try:
            trial = run_trial(
                setup, job, contestant, timeout_s=None if contestant else setup.own_timeout_s
            )
        except JobFailed as failure:
            raise failure if contestant else failure.refusal("The reference run") from None
        points = [Point(e.samples, e.score) for e in trial.timing.evaluations]
        return _Learnt(points, not _reaches(setup, points, stop_score))

    label = f"learning curve of {workload.facts.spec} on {facts.name}"
    learnt = setup.cache.get(f"{stem}-{plugins.digest(stop_score)}", label, _Learnt, train)
    return Curve(entry, seed, learnt.points)


def learn_enough(
    setup: Setup,
    bench: Bench,
    plan: Plan,
    contestant: Contestant | None = None,
    own_order: bool = False,
) -> list[Curve]:
    """Two trainings, and a third if only one of them reached the target."""
    curves = [
        learn(setup, bench, n, plan.goals[-1], contestant, own_order) for n in range(TRAININGS)
    ]
    if len({_reaches(setup, curve.points, plan.target) for curve in curves}) > 1:
        curves.append(learn(setup, bench, TRAININGS, plan.goals[-1], contestant, own_order))
    return curves


def check_premise(setup: Setup) -> None:
    """A probe must find the page cache as a training's later epochs would, and only warm is so."""
    if setup.request.page_cache == "cold" or setup.exceeds_memory():
        raise UsageError(
            "No estimate can be made where the data is read cold, or does not fit in memory: a "
            "short probe cannot tell how much of it later epochs would find in the page cache. "
            "Use --measure throughput or tta."
        )


def _reaches(setup: Setup, points: list[Point], score: float | None) -> bool:
    return score is not None and reached(points, score, setup.workload.lower_is_better) is not None

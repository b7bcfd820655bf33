"""Measuring a learning curve: each model's step, a long enough schedule, and the trainings."""

import contextlib
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace

from loaderbench import plugins, specs, units
from loaderbench.analysis.projection import ModelCost
from loaderbench.analysis.regions import LEAST_SIZES
from loaderbench.analysis.scaling import Point
from loaderbench.errors import UsageError
from loaderbench.records import DataFacts, Result
from loaderbench.run.describe import DescribeWorkload
from loaderbench.run.launcher import Launcher
from loaderbench.run.privacy import public
from loaderbench.run.progress import Progress
from loaderbench.run.project_request import ProjectRequest
from loaderbench.run.request import Request
from loaderbench.run.setup import Setup
from loaderbench.run.target import decode_validation
from loaderbench.trial.pace import CostStep
from loaderbench.trial.shares import Share, Trained, TrainShares

SIZES, REPEATS = 7, 3
LEAST_SAMPLES, LEAST_A_CLASS = 8, 2
MOST_DOUBLINGS = 4
WORTH_DOUBLING = 0.05  # the share of the error that a schedule twice as long must remove


class Model(NamedTuple):
    setup: Setup
    cost: ModelCost


class Measured(NamedTuple):
    points: list[Point]
    epochs: int
    notes: list[str]


def set_up(request: ProjectRequest, progress: Progress) -> list[Setup]:
    """One for each model of the workload's grid. No data is read yet."""
    fixed = {"epochs": request.epochs, "batch_size": request.batch_size}
    setups, launcher = [], Launcher()
    for spec in specs.parse_list(request.workload or Request.workload):
        options = spec.options | {name: str(value) for name, value in fixed.items() if value}
        compared = request.as_compare(specs.make(spec.name, options).text)
        setups.append(Setup(compared, progress, launcher=launcher))
    if not setups:
        raise UsageError("--workload names no workload.")
    works = [(s.workload.recipe, s.workload.facts.options["epochs"], best_score(s)) for s in setups]
    if any(work != works[0] for work in works):
        raise UsageError(
            "The models of --workload must share their recipe, epochs and score. Vary only their "
            "size, as width=8|16|32 does, or give --epochs."
        )
    return setups


def best_score(setup: Setup) -> float | None:
    """The score that has no error, or None where the score is itself an error."""
    if setup.workload.lower_is_better:
        return None
    if (top := setup.workload.score_range[1]) is None:
        name = setup.workload.facts.score_name
        raise UsageError(f"{name} has no upper end, so it gives no error. Set `score_range`.")
    return top


def error_of(score: float, setup: Setup) -> float:
    best = best_score(setup)
    return score if best is None else best - score


@contextlib.contextmanager
def opened(setups: Sequence[Setup], result: Result | None) -> Iterator[None]:
    """With the data read and checked, and torch imported once for all the jobs to come."""
    with setups[0].cache.in_use():
        for setup in setups:
            setup.read_data()
        if len({setup.data and setup.data.facts.fingerprint for setup in setups}) > 1:
            raise UsageError("The models of --workload read the data differently. Take each alone.")
        if result:
            _check_same_work(result, setups[-1])
        with setups[0].preloading():
            yield


def _alike(one: DataFacts, other: DataFacts) -> bool:
    """As two samples of one source are."""
    sizes = [facts.size_bytes / facts.train for facts in (one, other)]
    same_source = (one.name, one.source_train) == (other.name, other.source_train)
    return same_source and math.isclose(*sizes, rel_tol=0.2)


def _check_same_work(result: Result, setup: Setup) -> None:
    """A loader's rate holds for one kind of sample and one recipe, whatever the model."""
    assert setup.data
    ours, theirs, data = setup.workload.facts, result.workload, setup.data.facts
    if not result.data or not (
        result.data.fingerprint == data.fingerprint or _alike(result.data, data)
    ):
        fault = f"is not of {data.name}"
    elif public(theirs.name) != public(ours.name):
        fault = f"is of {theirs.name}"
    else:
        changed = {n: v for n, v in theirs.options.items() if v != ours.options.get(n, v)}
        spec = specs.make(ours.name, setup.workload_spec.options | changed)
        if setup.required(DescribeWorkload(spec=spec), spec.text).recipe == setup.workload.recipe:
            return
        fault = f"is of {theirs.spec}, which prepares samples differently"
    raise UsageError(
        f"--result {fault}, so its rates do not hold here. Run compare with this --data and "
        "--workload, and --step none."
    )


def cost_models(setups: Sequence[Setup]) -> list[Model]:
    """Smallest first."""
    models = []
    for setup in setups:
        text = setup.workload_spec.text
        setup.progress.stage(f"Counting a step of {text}")
        cost = asdict(setup.required(CostStep(bench=setup.bench()), text))
        models.append(Model(setup, ModelCost(public(text), batch_size=setup.batch_size, **cost)))
    if len({model.cost.parameters for model in models}) < len(models):
        raise UsageError("Two models of --workload have equally many parameters. Vary their size.")
    return sorted(models, key=lambda model: model.cost.parameters)


def share_sizes(train: int, classes: int, count: int) -> list[int]:
    """The whole, and halves of halves down to a few samples a class. Smallest first."""
    least = max(LEAST_SAMPLES, LEAST_A_CLASS * classes)
    sizes = [size for step in range(count) if (size := round(train / 2**step)) >= least]
    if len(sizes) < LEAST_SIZES:
        raise UsageError(
            f"{units.counted(train, 'training sample')} are too few for a learning curve: "
            f"{LEAST_SIZES} shares, each twice the last, take {least * 2 ** (LEAST_SIZES - 1):,}."
        )
    return sizes[::-1]


def measure_curve(models: Sequence[Model], request: ProjectRequest) -> Measured:
    largest = models[-1].setup
    assert largest.data
    facts = largest.data.facts
    sizes = share_sizes(facts.train, len(facts.classes), request.sizes or SIZES)
    seeds = [(request.seed + number) % 2**30 for number in range(request.repeats or REPEATS)]
    epochs = largest.workload.facts.options["epochs"]
    seconds = epochs * facts.train * sum(m.cost.step_s / m.cost.batch_size for m in models)
    largest.progress.say(
        f"{len(sizes) * len(seeds) * len(models)} trainings at {units.counted(epochs, 'epoch')} "
        f"take {units.duration(seconds * len(sizes) * len(seeds))} or more. Each is cached."
    )
    if "epochs" in largest.workload_spec.options:
        note = "The schedule was given, so a longer one was not tried: it may limit the error."
    else:
        epochs, note = _schedule(largest, seeds)
    points = []
    for setup, cost in models:
        shares = [(size, seed) for size in sizes for seed in seeds]
        for (size, _), run in zip(shares, _train(setup, epochs, shares), strict=True):
            error, *parts = (error_of(score, setup) for score in (run.score, *run.parts))
            points.append(Point(size, error, cost.parameters, parts))
    if min(point.error for point in points) < 0:
        name = largest.workload.facts.score_name
        raise UsageError(f"{name} gave an error below zero, which no power law has.")
    return Measured(points, epochs, [note])


def _schedule(setup: Setup, seeds: Sequence[int]) -> tuple[int, str]:
    """Doubled while that helps on the whole data, or the curve would show the lack of steps."""
    assert setup.data
    whole = [(setup.data.facts.train, seed) for seed in seeds]

    def error(epochs: int) -> float:
        return statistics.fmean(error_of(run.score, setup) for run in _train(setup, epochs, whole))

    epochs = setup.workload.facts.options["epochs"]
    for _ in range(MOST_DOUBLINGS):
        now = error(epochs)
        if now <= 0 or error(2 * epochs) > (1 - WORTH_DOUBLING) * now:
            return epochs, f"Twice the steps lowered the error by less than {WORTH_DOUBLING:.0%}."
        epochs *= 2
    return epochs, "The error still fell at the last doubling of the steps, which may limit it."


def _train(setup: Setup, epochs: int, wanted: Sequence[tuple[int, int]]) -> list[Trained]:
    """`wanted` holds pairs of a number of samples and a seed."""
    assert setup.data
    digest = plugins.digest(setup.training_digest(), epochs)
    shares = [Share(size, seed, f"share-{digest}-{size}-{seed}") for size, seed in wanted]
    found = [setup.cache.find(share.key, Trained) for share in shares]
    if len(known := [run for run in found if run]) == len(shares):
        return known
    spec = setup.workload_spec
    stage = f"Training {spec.text} for {units.counted(epochs, 'epoch')}"
    if known:
        left_s = statistics.fmean(run.seconds for run in known) * (len(shares) - len(known))
        setup.progress.say(f"The other shares will take about {units.duration(left_s)}.")
    lengthened = replace(spec, options=spec.options | {"epochs": str(epochs)})
    bench = replace(setup.bench(decode_validation(setup)), workload=lengthened)
    setup.progress.stage(stage)
    return setup.required(TrainShares(bench=bench, shares=shares, cache=setup.cache), stage)

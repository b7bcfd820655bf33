"""The target and thresholds of a time-to-accuracy run, and the validation data they are met on."""

from loaderbench import plugins, units
from loaderbench.errors import UsageError
from loaderbench.records import TargetOrigin
from loaderbench.run.setup import Setup, own_code
from loaderbench.trial.job import Bench, TrialJob
from loaderbench.trial.validation import DecodeValidation

SHARE_OF_BEST = 0.9
# The best of several dozen evaluations lies about two standard errors above chance by luck alone.
BEYOND_CHANCE = 2.5
THRESHOLD_SHARES = (0.8, 0.85, 0.9, 0.95, 1.0)  # of the target


def check_scores(setup: Setup) -> None:
    low, high = setup.workload.score_range
    for score in (setup.request.target, *setup.request.threshold_values()):
        if score is not None and not low < score <= high:
            hint = f" For {score:g}%, write {score / 100:g}." if high == 1 < score <= 100 else ""
            name = setup.workload.facts.score_name
            raise UsageError(f"{score:g} is no target: {name} runs from {low:g} to {high:g}.{hint}")


def decode_validation(setup: Setup) -> str:
    assert setup.data
    recipe = setup.workload.validation_recipe
    key = f"validation-{plugins.digest(setup.data.facts.fingerprint, recipe, own_code())}"
    if setup.cache.find(key, int) is None:
        setup.progress.stage("Decoding the validation data")
        job = DecodeValidation(scan=setup.data.scan, recipe=recipe, cache=setup.cache, key=key)
        setup.required(job, "Decoding the validation data")
    return str(setup.cache.folder(key))


def choose_target(setup: Setup, bench: Bench) -> tuple[float, TargetOrigin]:
    if setup.request.target is not None:
        return setup.request.target, "given"
    if setup.workload.target is not None:
        return setup.workload.target, "workload"
    assert setup.data
    best, (chance, error) = _reference_score(setup, bench), setup.data.chance or (0, 0)
    name = setup.workload.facts.score_name
    if best <= chance + BEYOND_CHANCE * error:
        count = units.counted(setup.data.facts.validation, "validation sample")
        raise UsageError(
            f"The model does no better than chance on these {count}: its best {name} was "
            f"{best:.3f}, and the best constant guess gives {chance:.3f} ± {error:.3f}. Use more "
            "data, more epochs or a larger model; check the labels; or use --measure throughput."
        )
    target, rule = SHARE_OF_BEST * best, "of"
    if target <= chance + error:  # Always naming the commonest class would reach it.
        target, rule = chance + SHARE_OF_BEST * (best - chance), "of the way from chance to"
    target = round(target, 3)
    setup.progress.say(
        f"Target {name}: {target:g}, which is 90% {rule} a reference run's {best:.3f}."
    )
    return target, "reference run"


def _reference_score(setup: Setup, bench: Bench) -> float:
    assert setup.data
    workload, seed = setup.workload, setup.request.seed % 2**30

    def train(_: object) -> float:
        setup.progress.stage("Training once, untimed, to set the target")
        job = TrialJob(bench=bench, feeder="reference", goal="score", seed=seed)
        measured = setup.required(job, "The reference run")
        return max(evaluation.score for evaluation in measured.timing.evaluations)

    key = plugins.digest(setup.data.facts.fingerprint, workload.facts.options, workload.code, seed)
    label = f"reference run of {workload.facts.spec} on {setup.data.facts.name}"
    return setup.cache.get(f"reference-{key}", label, float, train)


def choose_thresholds(setup: Setup, target: float) -> list[float]:
    return setup.request.threshold_values() or [round(target * s, 9) for s in THRESHOLD_SHARES]

"""The target and thresholds of a time-to-accuracy run, and the validation data they are met on."""

import math

from loaderbench import plugins, units
from loaderbench.analysis.metrics import default_thresholds, eased
from loaderbench.errors import UsageError
from loaderbench.records import TargetOrigin, meets
from loaderbench.run.curves import learn
from loaderbench.run.describe import DataInfo, WorkloadInfo
from loaderbench.run.keys import own_code
from loaderbench.run.setup import Setup
from loaderbench.trial.job import Bench
from loaderbench.trial.validation import DecodeValidation

SHARE_OF_BEST = 0.9
# The best of several dozen evaluations lies about two standard errors above chance by luck alone.
BEYOND_CHANCE = 2.5
ROUNDING = 0.01  # of the way from chance to the best
WRONG_WAY = 10  # times as far as it ever went the right way


def check_scores(setup: Setup) -> None:
    ends = zip(setup.workload.score_range, (-math.inf, math.inf), strict=True)
    low, high = (unbounded if end is None else end for end, unbounded in ends)
    for score in (setup.request.target, *setup.request.threshold_values()):
        worst = high if setup.workload.lower_is_better else low
        if score is not None and (score == worst or not low <= score <= high):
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
    assert setup.data
    given, own, chance = setup.request.target, setup.workload.target, setup.data.chance
    if (target := own if given is None else given) is None:
        return _from_reference(setup, bench), "reference run"
    if chance and meets(chance[0], target, setup.workload.lower_is_better):
        raise UsageError(
            f"On this data a constant guess scores {chance[0]:.3g}, which meets the target of "
            f"{target:g}, so the time to it would mean nothing. Give a harder --target, use "
            "another score (such as imagenet[top=1] with few classes), or --measure throughput."
        )
    return target, "workload" if given is None else "given"


def _from_reference(setup: Setup, bench: Bench) -> float:
    assert setup.data
    scores = [point.score for point in learn(setup, bench, 0, None).points]
    target, sentence = target_for(scores, setup.workload, setup.data)
    setup.progress.say(sentence)
    return target


def target_for(scores: list[float], workload: WorkloadInfo, data: DataInfo) -> tuple[float, str]:
    """The target that a reference run's scores set, and a sentence that says how."""
    name, lower = workload.facts.score_name, workload.lower_is_better
    sign = -1 if lower else 1
    best = sign * max(sign * score for score in scores)
    chance, error = data.chance or (scores[0], 0)
    gain = sign * (best - chance)
    if not data.chance and sign * (scores[0] - scores[-1]) > WRONG_WAY * gain:
        raise UsageError(
            f"In a reference run the {name} went from {scores[0]:.4g} to {scores[-1]:.4g}. If that "
            f"is better, set lower_is_better = {not lower} in the workload. If not, training fails."
        )
    if gain <= BEYOND_CHANCE * error:
        count = units.counted(data.facts.validation, "validation sample")
        floor = f"the best constant guess gives {chance:.3f} ± {error:.3f}"
        raise UsageError(
            f"The model does no better than chance on these {count}: its best {name} was "
            f"{best:.3f}, and {floor if data.chance else 'its first was no worse'}. Use more "
            "data, more epochs or a larger model; check the labels; or use --measure throughput."
        )
    target, rule = eased(best, 1 - SHARE_OF_BEST, lower), "10% short of"
    if sign * (target - chance) <= error:  # Always naming the commonest class would reach it.
        start = "chance" if data.chance else "the first score"
        target, rule = chance + SHARE_OF_BEST * (best - chance), f"90% of the way from {start} to"
    target, best = (_rounded(score, ROUNDING * gain) for score in (target, best))
    return target, f"Target {name}: {target}, which is {rule} a reference run's {best}."


def _rounded(score: float, within: float) -> float:
    """To three digits, or as many more as it takes."""
    shorter = (float(f"{score:.{digits}g}") for digits in range(3, 18))
    return next(short for short in shorter if abs(short - score) <= within)


def choose_thresholds(setup: Setup, target: float) -> list[float]:
    lower = setup.workload.lower_is_better
    return setup.request.threshold_values() or default_thresholds(target, lower)

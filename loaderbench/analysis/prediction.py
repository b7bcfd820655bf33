"""An estimate: the trials that probes and learning curves predict, and how far seeds move them."""

import math
import statistics
from collections.abc import Sequence

from msgspec.structs import replace

from loaderbench.analysis.metrics import reached, reached_or_last
from loaderbench.analysis.stats import Spread, logs, pooled
from loaderbench.records import EVALUATIONS_AN_EPOCH, Curve, Evaluation, Plan, Point, Timing, Trial

NO_OWN_CURVE = "its data differs from the others', and the run stopped before training on it"
# Two trainings say little about a spread. Theirs is pooled with a typical one: from 9 to 15% was
# seen on photos, and 20% by Verma et al. It weighs as much as five trainings.
TYPICAL_SEEDS = Spread(0.15**2, 4)


def epoch_s(timing: Timing, samples: int) -> float:
    """Of a later epoch."""
    added_s = timing.probed.epoch_change_adds_s if timing.probed else 0
    return samples * _steady_s(timing) / timing.window_samples + added_s


def _steady_s(timing: Timing) -> float:
    """The window, less its changes of epoch."""
    probed = timing.probed
    return timing.window_s - (probed.window_epochs * probed.epoch_change_adds_s if probed else 0)


def milestones(curves: Sequence[Curve], plan: Plan) -> list[Point]:
    """One curve for all: the mean count at each threshold that most of them reach, and its end."""
    points: list[Point] = []
    for threshold in plan.goals:
        if 2 * misses(curves, threshold, plan) > len(curves):
            # Those that fell short ran to the end, and the best of them still misses.
            short = [c for c in curves if misses([c], threshold, plan)]
            best = plan.best(point.score for curve in short for point in curve.points)
            return [*points, Point(short[0].points[-1].samples, best)]
        count = statistics.geometric_mean(_counts(curves, threshold, plan))
        points.append(Point(round(count), threshold))
    return points


def misses(curves: Sequence[Curve], threshold: float, plan: Plan) -> int:
    return sum(reached(c.points, threshold, plan.lower_is_better) is None for c in curves)


def seed_half_width(curves: Sequence[Curve], plan: Plan) -> float:
    """Of the interval of the logarithm of the samples to the target."""
    assert plan.target is not None
    own = pooled([logs(_counts(curves, plan.target, plan))])
    freedom = own.freedom + TYPICAL_SEEDS.freedom
    squares = own.variance * own.freedom + TYPICAL_SEEDS.variance * TYPICAL_SEEDS.freedom
    return Spread(squares / freedom, freedom).half_width(len(curves))


def _counts(curves: Sequence[Curve], threshold: float, plan: Plan) -> list[int]:
    return [reached_or_last(c.points, threshold, plan.lower_is_better).samples for c in curves]


def predicted(probe: Trial, points: Sequence[Point], epoch_samples: int) -> Trial:
    """The probe, with the evaluations that a whole training from its loader would have had."""
    timing, probed = probe.timing, probe.timing.probed
    assert probed
    evaluations = []
    for point in points:
        epochs = point.samples / epoch_samples
        windows = point.samples / timing.window_samples
        evaluated = EVALUATIONS_AN_EPOCH * epochs
        changes = math.ceil(epochs - 0.5 / EVALUATIONS_AN_EPOCH) - 1
        running_s = (
            windows * _steady_s(timing)
            + evaluated * probed.evaluation_adds_s
            + max(0, changes) * probed.epoch_change_adds_s
        )
        evaluate_s = min(running_s, evaluated * probed.evaluation_s)
        compute_s = min(running_s - evaluate_s, windows * probed.window_compute_s)
        wait_s = running_s - compute_s - evaluate_s
        time_s = timing.startup_s + running_s
        evaluations.append(
            Evaluation(time_s, point.samples, point.score, wait_s, compute_s, evaluate_s)
        )
    return replace(probe, timing=replace(timing, evaluations=evaluations))

"""A probe's prediction against the whole training, on a simulated loader and clock."""

import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loaderbench.analysis.prediction import predicted
from loaderbench.contracts import ReadAhead
from loaderbench.records import Point, Trial
from loaderbench.trial import loop, probe, team

LINK = SimpleNamespace(mark=lambda name, wait: None, progress=lambda: None)
BATCH, EPOCHS = 10, 12


class World:
    """A producer that runs up to `depth` batches ahead of the step, and stops at an epoch's end."""

    def __init__(
        self, batches, load_s, step_s, depth=4, evaluate_s=0.0, change_s=0.0, ready=0, buffer=0
    ):
        vars(self).update(locals())
        self.now = 0.0

    def spend(self, seconds, value=None):
        self.now += seconds
        return value

    def epoch(self, number):
        self.now += self.change_s if number else 2.0
        made, taken = self.now, []
        for index in range(self.batches):
            if number or index >= self.ready:  # The first ones may be made during start-up.
                room = taken[index - self.depth] if index >= self.depth else 0
                reads = (index < self.buffer) + (index < self.batches - self.buffer)
                made = max(made, room) + self.load_s * (0.7 + 0.3 * reads)
            self.now = max(self.now, made)
            taken.append(self.now)
            yield {"id": range(BATCH)}

    def run(self, timed):
        self.now = 0.0
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(team, "perf_counter", lambda: self.now)
            patch.setattr(probe.time, "sleep", self.spend)
            return timed(
                map(self.epoch, itertools.count()),
                lambda batch: self.spend(self.step_s, BATCH),
                lambda: self.spend(self.evaluate_s, 0.0),
                loop.Clock(LINK, lambda: 0.0),
            )

    def trained_s(self):
        def train(epochs, consume, score, clock):
            goal = loop.ToScore(score, None, self.batches * BATCH, EPOCHS)
            return loop.run_loop(epochs, consume, goal, clock, LINK)

        return self.run(train).evaluations[-1].time_s

    def predicted_s(self):
        samples, ahead = self.batches * BATCH, ReadAhead(2, self.buffer * BATCH // 2)
        timing = self.run(
            lambda *own: probe.Probe(*own, LINK.progress, samples, BATCH, 2, ahead, 3).run()
        )
        trial = predicted(
            Trial(0, 0, 0, timing, None, [], False), [Point(EPOCHS * samples, 0)], samples
        )
        return trial.timing.evaluations[0].time_s


@settings(max_examples=150)
@given(
    batches=st.sampled_from([8, 40, 200, 1000]),
    load_s=st.floats(0.002, 0.05),
    step_s=st.floats(0.002, 0.1),
    evaluate_s=st.floats(0, 0.5),
    change_s=st.floats(0, 1),
)
def test_a_probe_predicts_the_training_within_three_percent(**world):
    world = World(**world)
    assert world.predicted_s() == pytest.approx(world.trained_s(), rel=0.03)


def test_a_queue_filled_during_start_up_does_not_flatter_the_rate():
    world = World(5000, load_s=0.02, step_s=0.01, depth=400, ready=400)
    assert world.predicted_s() == pytest.approx(world.trained_s(), rel=0.02)


@pytest.mark.parametrize("depth", [2, 16, 64])
def test_a_deep_queue_is_credited_with_the_work_it_does_during_evaluations(depth):
    world = World(400, load_s=0.02, step_s=0.01, depth=depth, evaluate_s=0.6)
    assert world.predicted_s() == pytest.approx(world.trained_s(), rel=0.03)


@pytest.mark.parametrize("batches", [250, 2000])
def test_a_shuffle_buffer_that_is_still_filling_does_not_set_the_pace(batches):
    world = World(batches, load_s=0.03, step_s=0.005, buffer=100)
    assert world.predicted_s() == pytest.approx(world.trained_s(), rel=0.02)


def test_a_probe_ends_although_the_loader_drops_samples():
    world = World(130, load_s=0.0015, step_s=0.03)
    timing = world.run(
        lambda *own: probe.Probe(*own, LINK.progress, 1305, BATCH, 2, ReadAhead(), 3).run()
    )
    assert timing.epoch_ends_s and world.now < 10


def test_a_probe_of_long_epochs_takes_seconds():
    world = World(10**5, load_s=0.01, step_s=0.03, evaluate_s=0.3, change_s=0.5)
    assert world.predicted_s() > 30_000
    assert world.now < 7

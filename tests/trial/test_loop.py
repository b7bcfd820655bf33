"""When a window opens and closes, on a clock that the test turns by hand."""

import itertools
from types import SimpleNamespace

import pytest

from loaderbench.trial import loop, team

LINK = SimpleNamespace(mark=lambda name, wait: None, progress=lambda: None)


def timed(goal, monkeypatch, batches, batch_s=0.01, epoch_change_s=0.0, epochs=None, late=0):
    now = [0.0]
    monkeypatch.setattr(team, "perf_counter", lambda: now[0])

    def epoch(number):
        now[0] += epoch_change_s if number else 5
        for batch in range(batches):
            now[0] += batch_s + 2 * (not number and batch < late)
            yield 10

    numbers = itertools.islice(itertools.count(), epochs)
    return loop.run_loop(map(epoch, numbers), int, goal, loop.Clock(LINK, lambda: 0.0), LINK)


def test_small_data_is_timed_in_whole_epochs_with_their_changes(monkeypatch):
    timing = timed(loop.SteadyWindow(3, 500, 2), monkeypatch, 50, epoch_change_s=0.3)
    assert timing.startup_s == pytest.approx(5.01)
    assert (timing.window_samples, timing.window_s) == (4 * 500, pytest.approx(4 * 0.8))


@pytest.mark.parametrize("known_samples", [10**7, 0, float("inf")])
def test_large_data_is_timed_in_a_bounded_stretch(known_samples, monkeypatch):
    timing = timed(loop.SteadyWindow(3, known_samples, 2), monkeypatch, 10**6)
    assert timing.window_s == pytest.approx(3, abs=0.02) and timing.epoch_ends_s == []
    assert timing.window_samples / timing.window_s == pytest.approx(1000)


def test_a_stretch_outlasts_what_many_workers_could_have_queued(monkeypatch):
    timing = timed(loop.SteadyWindow(3, 10**7, 32), monkeypatch, 10**6)
    assert timing.window_samples == 32 * 25 * 10


@pytest.mark.parametrize("batches", [64, 10**6])
def test_workers_that_start_one_after_another_do_not_slow_the_rate(batches, monkeypatch):
    timing = timed(loop.SteadyWindow(3, 10 * batches, 16), monkeypatch, batches, late=16)
    assert timing.window_samples / timing.window_s == pytest.approx(1000)


def test_a_remote_copy_is_timed_in_whole_later_epochs_however_long(monkeypatch):
    timing = timed(loop.LaterEpochs(3, 20_000, 2), monkeypatch, 2000)
    assert (timing.samples, timing.window_samples) == (60_000, 20_000)


def test_a_cold_window_is_the_first_epoch_after_each_workers_first_batch(monkeypatch):
    timing = timed(loop.FirstEpochs(1, 30, 4), monkeypatch, 50)
    assert (timing.samples, timing.window_samples, timing.window_s) == (
        500,
        460,
        pytest.approx(0.46),
    )


@pytest.mark.parametrize(("goal", "evaluations"), [(3, 3), (99, 8)])
def test_training_is_evaluated_four_times_an_epoch_until_the_goal_or_the_end(
    goal, evaluations, monkeypatch
):
    timing = timed(loop.ToScore(itertools.count(1).__next__, goal, 400, 2), monkeypatch, 40)
    assert [e.samples for e in timing.evaluations] == [100 * (n + 1) for n in range(evaluations)]


@pytest.mark.parametrize(
    ("batches", "words"), [(0, "epoch 1 had no batches"), (5, "ended after 2")]
)
def test_a_loader_that_runs_dry_is_an_error_not_a_fast_result(batches, words, monkeypatch):
    with pytest.raises(loop.LoaderStopped, match=words):
        timed(loop.SteadyWindow(3, 50, 2), monkeypatch, batches, epochs=2)

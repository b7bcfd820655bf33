"""Grouping results, speed-up between machines, and histories."""

import pytest
from made_up import Planted, result
from msgspec.structs import replace

from loaderbench.analysis.grouping import by_machine, by_work, newest_of_each_loader
from loaderbench.analysis.history import series, version_changes
from loaderbench.analysis.speed_up import speed_up
from loaderbench.analysis.summary import summarise
from loaderbench.records import Check

A, B = Planted("a"), Planted("b")
MACHINE = result([A]).machine


def run(*loaders, day=1, **changes):
    made = result(loaders or [A], seed=day, **changes)
    return summarise(replace(made, created=made.created.replace(day=day)))


def days(groups):
    return [[summary.result.created.day for summary in group] for group in groups]


def test_like_work_is_grouped_oldest_first_whatever_its_device():
    runs = [run(day=3, plan={"device": "cuda"}), run(day=2, plan={"target": 0.5}), run(day=1)]
    assert days(by_work(runs)) == [[1, 3], [2]]


def test_a_copy_of_a_result_counts_once():
    assert days(by_work([run(), run()])) == [[1]]


def test_a_new_kernel_is_the_same_machine_and_more_cores_are_not():
    rebooted = replace(MACHINE, system="Linux 7", memory_bytes=MACHINE.memory_bytes - 10**6)
    runs = [run(), run(day=2, machine=replace(MACHINE, cores=8)), run(day=3, machine=rebooted)]
    assert days(by_machine(runs)) == [[1, 3], [2]]


def test_a_loader_that_newer_results_lack_keeps_its_last_result():
    runs = [run(A, B), run(A, B, day=2), run(A, day=3), run(A, day=4)]
    assert days([newest_of_each_loader(runs)]) == [[4, 2]]


@pytest.mark.parametrize(("measure", "metric"), [("tta", "tta_s"), ("throughput", "samples_per_s")])
def test_a_machine_twice_as_fast_has_a_speed_up_of_two(measure, metric):
    base, other = run(measure=measure), run(day=2, measure=measure, speed=2)
    gain = speed_up(base.loaders[0], other.loaders[0], metric)
    assert 1.9 < gain.low < 2 < gain.high < 2.1


def test_one_round_gives_a_speed_up_without_an_interval():
    gain = speed_up(run(rounds=1).loaders[0], run(speed=2).loaders[0], "tta_s")
    assert (gain.value, gain.low) == (pytest.approx(2, rel=0.05), None)


def test_a_missed_target_gives_no_speed_up():
    missed = run(Planted("a", best_score=0.5))
    assert speed_up(run().loaders[0], missed.loaders[0], "tta_s") is None


def test_unfair_runs_absences_and_lower_bounds_leave_gaps():
    unfair = Planted("a", entry={"checks": [Check("coverage", "fail", "lost samples")]})
    runs = [run(A), run(unfair), run(B), run(Planted("a", best_score=0.5))]
    first, *rest = series(runs, "tta_equal_s")["a"]
    assert first.value == pytest.approx(4.1, rel=0.02)
    assert rest == [None, None, None]


def test_a_version_is_compared_with_the_last_result_that_had_the_package():
    newer = Planted("a", entry={"versions": {"a": "1.1"}})
    results = [result([A]), result([B]), result([newer]), result([newer])]
    assert version_changes(results) == [(2, "a", "1.0", "1.1")]

"""Which results make up a study, and what it finds."""

import math
from datetime import UTC, datetime

import pytest
from made_up import Planted
from made_up_grids import point, setting, workload_grid
from msgspec.structs import replace

from loaderbench.analysis.gains import joint_gains
from loaderbench.analysis.study import studies, study
from loaderbench.analysis.summary import summarise
from loaderbench.records import Failure

TORCH = setting("torch", 1500)


def pair(first, second, **how):
    return [
        point(first, {"batch_size": 128}, **how),
        point(second, {"batch_size": 512}, **how | {"seed": how.get("seed", 0) + 1}),
    ]


def missing_once(measured):
    """Its first trial stops just short of the target."""
    trials = list(measured.result.trials)
    *before, last = trials[1].timing.evaluations
    timing = replace(trials[1].timing, evaluations=[*before, replace(last, score=0.59)])
    trials[1] = replace(trials[1], timing=timing)
    return summarise(replace(measured.result, trials=trials))


def test_every_loader_at_every_point_is_ranked_on_its_time_as_run():
    found = study(workload_grid())
    assert found.options == {"batch_size": ["128", "512"], "optimizer": ["sgd", "adam"]}
    assert found.best == ["ffcv with batch_size=512,optimizer=adam"]
    times = [standing.estimate.value for standing in found.ranking]
    assert times == pytest.approx([1, 1.5, 2, 2, 3, 3, 4, 6], rel=0.02)
    assert all(s.estimate is s.row.metrics["tta_s"] for s in found.ranking)


def test_throughput_is_ranked_highest_first():
    found = study(pair([TORCH], [setting("torch", 3000)], measure="throughput"))
    assert found.best == ["torch with batch_size=512"]
    assert found.ranking[1].versus.ratio.value == pytest.approx(2, rel=0.02)


def test_the_luck_of_the_seed_seldom_names_a_winner_among_equal_points():
    found = [study(pair([TORCH], [TORCH], luck=0.12, seed=2 * n)) for n in range(60)]
    assert sum(len(each.best) == 1 for each in found) <= 6


@pytest.mark.parametrize(
    "change",
    [
        lambda r: {"plan": replace(r.plan, target=0.5)},
        lambda r: {"plan": replace(r.plan, seed=7)},
        lambda r: {"data": replace(r.data, fingerprint="0" * 16)},
        lambda r: {"machine": replace(r.machine, cores=8)},
        lambda r: {"workload": replace(r.workload, name="other")},
        lambda r: {"versions": {"torch": "3.0"}},
        lambda r: {"entries": [replace(r.entries[0], options={"workers": 8})]},
    ],
)
def test_results_that_differ_in_anything_else_are_no_study(change):
    first, second = pair([TORCH], [TORCH])
    assert study([first, second])
    assert study([first, summarise(replace(second.result, **change(second.result)))]) is None


def test_one_point_run_twice_is_no_study_and_its_newer_run_counts_in_one():
    first, second = pair([TORCH], [TORCH])
    later = datetime(2028, 1, 1, tzinfo=UTC)
    again = point([setting("torch", 6000)], {"batch_size": 128}, created=later)
    assert study([first, again]) is None
    assert study([again, first, second]).summaries == [again, second]


def test_two_studies_among_many_results_stay_apart():
    results = [*pair([TORCH], [TORCH]), *pair([TORCH], [TORCH], measure="throughput")]
    assert [each.metric for each in studies(results)] == ["tta_s", "samples_per_s"]


def test_an_option_that_only_follows_from_another_is_no_axis():
    def with_rate(measured):
        workload = measured.result.workload
        options = workload.options | {"rate": workload.options["batch_size"] / 1000}
        return summarise(replace(measured.result, workload=replace(workload, options=options)))

    assert list(study([*map(with_rate, pair([TORCH], [TORCH]))]).options) == ["batch_size"]


def test_a_point_that_mostly_misses_or_fails_keeps_its_row_but_is_not_ranked():
    short = Planted("torch", rate=9000, best_score=0.5)
    broken = Planted("torch", entry={"failure": Failure("out of memory")})
    found = study([*pair([TORCH], [short]), point([broken], {"batch_size": 4096})])
    assert found.best == ["torch with batch_size=128"]
    assert [s.estimate and s.estimate.high for s in found.unranked] == [math.inf, None]


@pytest.mark.parametrize(
    ("rate", "relation"), [(3000, "not separated"), (1495, "not separated"), (700, "behind")]
)
def test_a_lower_bound_can_be_behind_but_never_ahead_or_tied(rate, relation):
    first, second = pair([TORCH], [setting("torch", rate)], noise=0.001)
    leader, bound = study([first, missing_once(second)]).ranking
    assert leader.summary is first
    assert (bound.versus.relation, bound.versus.ratio.high) == (relation, math.inf)


def test_lower_bounds_alone_are_not_separated():
    found = study([*map(missing_once, pair([TORCH], [setting("torch", 3000)]))])
    assert len(found.best) == 2


def test_estimates_of_two_points_are_compared_through_their_intervals():
    found = study(
        pair(
            [TORCH, setting("b", 1300)],
            [setting("torch", 1000), setting("b", 700)],
            measure="estimate",
        )
    )
    # Seeds could move each point by 27%, but not the loader that shares the leader's curve.
    assert found.best == ["torch with batch_size=128", "torch with batch_size=512"]


def test_a_grid_of_estimates_keeps_the_margin_of_its_probes():
    loaders = [TORCH, setting("b", 1500 / 1.06)]
    found = study(pair(loaders, [setting("torch", 300), setting("b", 300)], measure="estimate"))
    second = found.ranking[1].versus
    assert second.relation == "not separated"
    assert math.log(second.ratio.high / second.ratio.value) == pytest.approx(0.08, abs=0.001)


def test_gains_multiply_on_calm_rounds_but_not_on_estimates_whose_seeds_spread():
    measured = workload_grid(noise=0.005)
    assert [g.finding for g in joint_gains(study(measured).points)] == ["multiply"] * 2
    estimated = study(workload_grid(measure="estimate"))
    assert [g.finding for g in joint_gains(estimated.points)] == ["not settled"] * 2


@pytest.mark.parametrize(("rate", "best"), [(1500, 2), (3000, 1)])
def test_a_faster_machine_is_not_taken_for_a_better_setting(rate, best):
    later = point([setting("torch", rate)], {"batch_size": 512}, seed=1, speed=1.2)
    found = study([point([TORCH], {"batch_size": 128}), later])
    assert (found.drift, len(found.best)) == (pytest.approx(1.2, rel=0.02), best)
    assert study(workload_grid()).drift is None

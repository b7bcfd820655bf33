"""A loader grid's axes, whether its gains multiply, and the order under the tutorials' settings."""

import math

import pytest
from made_up_grids import setting, square, summary

from loaderbench.analysis.gains import joint_gains
from loaderbench.analysis.grid import axes, loader_points
from loaderbench.analysis.tutorials import reversals
from loaderbench.records import Check

UNFAIR = {"checks": [Check("coverage", "fail", "lost samples")]}


def gains(loaders, **how):
    return joint_gains(loader_points(summary(loaders, **{"measure": "throughput"} | how)))


def library(name, taught, best, **traits):
    return [
        setting(name, taught, decoder="pil", traits={"tutorial": True}),
        setting(name, best, decoder="opencv", traits=traits),
    ]


def test_each_axis_has_a_line_for_each_library_and_other_setting():
    others = [setting("ffcv", 900, workers=n) for n in (16, 2)]
    workers, decoder = axes(loader_points(summary([*square(), *others])))
    assert (workers.option, workers.values) == ("workers", ["1", "2", "4", "16"])
    assert [line.label for line in workers.lines] == [
        "torch with decoder=pil",
        "torch with decoder=opencv",
        "ffcv",
    ]
    assert (decoder.values, len(decoder.lines)) == (["pil", "opencv"], 2)


def test_options_that_change_together_or_between_libraries_are_no_axis():
    loaders = [*square()[::3], setting("ffcv", 900, workers=8), setting("ffcv", 900, workers=8)]
    assert not axes(loader_points(summary(loaders)))


@pytest.mark.parametrize("measure", ["throughput", "tta"])
@pytest.mark.parametrize(("joint", "finding"), [(6, "multiply"), (4, "fall short"), (8, "exceed")])
def test_the_planted_joint_gain_is_set_against_the_product(joint, finding, measure):
    (found,) = gains(square(joint=joint)[::-1], measure=measure, drift=0.2)
    assert (found.first[:3], found.second[:3]) == (
        ("workers", "1", "4"),
        ("decoder", "pil", "opencv"),
    )
    assert (found.product, found.joint) == pytest.approx((6, joint), rel=0.03)
    assert found.interaction.low < joint / 6 < found.interaction.high
    assert found.finding == finding


@pytest.mark.parametrize("how", [{"noise": 0.1}, {"rounds": 1}])
def test_a_want_of_evidence_is_not_called_multiplying(how):
    assert [found.finding for found in gains(square(), **how)] == ["not settled"]


def test_the_interval_of_the_interaction_holds_the_truth_19_times_in_20():
    found = [gains(square(), noise=0.05, rounds=3, seed=seed)[0] for seed in range(150)]
    assert 0.93 <= sum(g.interaction.low < 1 < g.interaction.high for g in found) / 150 < 1


def test_an_unfair_corner_gives_way_to_the_next_widest_square():
    cheats = [setting("torch", 9e4, workers=8, decoder=d, entry=UNFAIR) for d in ("pil", "opencv")]
    middle = [setting("torch", 900, workers=2, decoder=d) for d in ("pil", "opencv")]
    (found,) = gains([*cheats, *middle, *square()])
    assert found.first[:3] == ("workers", "1", "4")


def test_no_gains_come_from_a_missed_target_or_a_withheld_verdict():
    missed = square()
    missed[0].best_score = 0.5
    assert not gains(missed, measure="tta")
    assert not gains(square(), plan={"exceeds_memory": True})


def test_a_reversal_is_found_below_the_leader_too():
    loaders = [*library("a", 1000, 1200), *library("b", 800, 1800), *library("c", 3000, 4000)]
    ((taught, best),) = reversals(summary(loaders))
    assert (taught.ahead.row.spec, best.ahead.row.spec) == ("a[decoder=pil]", "b[decoder=opencv]")
    assert (taught.ratio, best.ratio) == pytest.approx((1.25, 1.5), rel=0.03)


def test_noise_alone_reverses_nothing():
    loaders = [*library("a", 1000, 1500), *library("b", 1000, 1500)]
    assert not any(reversals(summary(loaders, noise=0.1, rounds=3, seed=n)) for n in range(40))


def test_a_tie_under_the_tutorials_settings_is_no_reversal():
    assert not reversals(summary([*library("a", 1000, 1200), *library("b", 1000, 1800)]))


def test_a_lossy_copy_is_not_a_librarys_best():
    loaders = [*library("a", 1000, 1200), *library("b", 800, 1800, lossy=True)]
    assert not reversals(summary(loaders))


@pytest.mark.parametrize(
    ("joint", "finding"), [(6, "not settled"), (5.5, "not settled"), (5, "fall short")]
)
def test_an_estimated_interaction_has_the_margin_of_two_ratios(joint, finding):
    (found,) = gains(square(joint=joint), measure="estimate")
    reach = math.log(found.interaction.high / found.interaction.value)
    assert (found.finding, reach) == (finding, pytest.approx(0.08 * 2**0.5, abs=0.001))


@pytest.mark.parametrize(("measure", "count"), [("tta", 1), ("estimate", 0)])
def test_an_order_within_the_margin_of_probes_is_not_reversed(measure, count):
    loaders = [*library("a", 1070, 1200), *library("b", 1000, 1800)]
    assert len(reversals(summary(loaders, measure=measure, noise=0.002))) == count

"""What an estimate says, from probes and curves with known answers."""

import math

import pytest
from made_up import Planted
from made_up_estimates import curve, estimate

from loaderbench import records as r
from loaderbench.analysis.gate import check
from loaderbench.report import verdicts
from loaderbench.report.exports import FORMATS, export
from loaderbench.report.publish import write_report

LOSSY = {"traits": r.Traits("shrunk", "opencv", lossy=True)}


def test_the_time_adds_start_up_samples_evaluations_and_changes_of_epoch():
    loader = Planted("a", rate=1000, startup_s=2)
    (row,) = estimate([loader], [curve(6000)] * 2, evaluation_s=0.1, change_s=0.5).loaders
    whole_s, half_s = 2 + 6 + 20 * 0.1 + 4 * 0.5, 2 + 3 + 10 * 0.1 + 2 * 0.5
    assert row.metrics["tta_s"].value == pytest.approx(whole_s, rel=0.005)
    assert row.metrics["attmt_s"].value == pytest.approx((whole_s + half_s) / 2, rel=0.005)
    assert row.metrics["cost_usd"].value == pytest.approx(whole_s * 0.36 / 3600, rel=0.005)


def test_a_time_has_the_seeds_spread_in_its_interval_and_a_ratio_has_not():
    summary = estimate([Planted("a"), Planted("b", rate=1350)], [curve(5400), curve(6600)])
    time, ratio = summary.loaders[0].metrics["tta_equal_s"], summary.loaders[1].versus.ratio
    assert time.high / time.value > 1.2 and ratio.high / ratio.value < 1.09
    assert summary.verdict.best == ["a"]


def test_two_equal_counts_do_not_pass_for_certainty():
    (row,) = estimate([Planted("a")], [curve(6000)] * 2).loaders
    assert row.metrics["samples_to_target"].high > 7000


def test_a_lossy_loader_has_its_own_count_and_needs_more_than_luck_to_win():
    loaders = [Planted("a"), Planted("b", rate=2000, entry=LOSSY)]
    summary = estimate(loaders, [curve(6000), curve(6000), curve(6900, 1), curve(6900, 1)])
    assert summary.loaders[1].metrics["samples_to_target"].value == pytest.approx(6900)
    assert summary.verdict.best == ["b", "a"]
    assert "different trainings" in verdicts.verdict(summary)


def test_a_loader_whose_data_differs_never_borrows_the_others_count():
    unfair = {"checks": [r.Check("shuffle", "fail", "not shuffled")]}
    loaders = [Planted("a"), Planted("b", entry=LOSSY), Planted("c", entry=unfair)]
    rows = estimate(loaders, [curve(6000)] * 2).loaders
    assert [(row.status, "tta_s" in row.metrics) for row in rows] == [
        ("ok", True),
        ("skipped", False),
        ("unfair", False),
    ]


@pytest.mark.parametrize(
    ("counts", "status"), [([None, None], "missed"), ([6000, None, 6000], "ok")]
)
def test_a_training_that_missed_leaves_only_a_lower_bound(counts, status):
    (row,) = estimate([Planted("a")], [curve(count) for count in counts]).loaders
    assert (row.status, row.metrics["tta_equal_s"].high) == (status, math.inf)


def test_the_gate_sees_an_estimate_that_needs_far_more_samples():
    before, now = (estimate([Planted("a")], [curve(count)] * 2) for count in (3000, 7500))
    assert check(before, before, 0.05).exit_status == 0
    assert check(before, now, 0.05).broken == ["a needs about 7,500 samples, up from 3,000."]


def test_every_output_calls_an_estimate_an_estimate(tmp_path):
    summary = estimate([Planted("a"), Planted("b", rate=900)], [curve(6000)] * 2)
    assert all("(estimate)" in export(summary, format) for format in FORMATS)
    assert summary.to_dict()["verdict"]["estimated"]
    write_report([summary], tmp_path)
    text = (tmp_path / "report.md").read_text()
    assert "lowest estimated time" in text and "est. time to 60%" in text
    assert "as run" not in text

import math
import random

import made_up
import pytest
from made_up import Planted
from scipy import stats

from loaderbench.analysis.stats import log_estimate, rank
from loaderbench.analysis.summary import summarise
from loaderbench.records import Check, Failure, Traits
from loaderbench.report import verdicts


def simulated(lead, runs, **noise):
    """The verdicts on five loaders in five rounds, of which "a" is `lead` times as fast."""
    loaders = [Planted("a", rate=1500 * lead), *map(Planted, "bcde")]
    results = (
        made_up.result(loaders, seed=seed, noise=0.03, drift=0.1, **noise) for seed in range(runs)
    )
    return [summarise(result).verdict.best for result in results]


@pytest.mark.parametrize("setting", [{"measure": "throughput"}, {"luck": 0.12}], ids=str)
def test_equal_loaders_rarely_get_a_single_winner_and_a_leader_15_percent_ahead_wins(setting):
    assert sum(len(best) == 1 for best in simulated(1, 300, **setting)) <= 0.05 * 300
    assert sum(best == ["a"] for best in simulated(1.15, 300, **setting)) >= 0.9 * 300


def test_two_equal_loaders_get_a_winner_one_time_in_twenty():
    rng = random.Random(0)
    tables = (
        {k: {r: rng.lognormvariate(0, 0.2) for r in range(5)} for k in (0, 1)} for _ in range(2000)
    )
    wins = sum(any(v.relation == "behind" for v in rank(table).values()) for table in tables)
    assert wins / 2000 == pytest.approx(0.05, abs=0.015)


def test_intervals_are_t_intervals_on_logarithms():
    one, two = [4.0, 4.4, 3.9, 4.2], [5.0, 5.2, 4.7, 5.6]
    logs = [[math.log(value) for value in values] for values in (one, two)]
    found = log_estimate(one)
    expected = stats.ttest_1samp(logs[0], 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx([math.exp(end) for end in expected])
    ratio = rank({0: dict(enumerate(one)), 1: dict(enumerate(two))})[1].ratio
    expected = stats.ttest_rel(logs[1], logs[0]).confidence_interval()
    assert (ratio.low, ratio.high) == pytest.approx([math.exp(end) for end in expected])


def said(*loaders, **options):
    summary = summarise(made_up.result(loaders, **options))
    return summary, verdicts.verdict(summary)


def test_tied_is_said_only_within_five_percent():
    _, tied = said(Planted("a"), Planted("b"), noise=0.005)
    assert "are tied, within 5%" in tied
    summary, unsure = said(Planted("a"), Planted("b"), noise=0.1, seed=1)
    assert "not separated" in unsure and "tied" not in unsure
    assert f"about {summary.ranking[1].versus.rounds_needed} rounds" in unsure
    assert sorted(summary.verdict.best) == ["a", "b"]


def test_one_round_names_no_single_winner():
    summary, sentence = said(Planted("a", rate=9000), Planted("b"), rounds=1)
    assert summary.verdict.best == ["a", "b"]
    assert "one round gives no intervals" in sentence


def test_a_clear_winner_is_named_with_its_margin():
    _, sentence = said(
        Planted("b", startup_s=1e-6), Planted("a", rate=1800, startup_s=1e-6), noise=1e-4
    )
    assert sentence == "a has the lowest time and cost; the next, b, takes 20% longer."


def test_a_loader_that_misses_is_a_lower_bound_and_never_best():
    summary, _ = said(Planted("quick", rate=90_000, best_score=0.5), Planted("b"))
    row = summary.to_dict()["loaders"][0]
    assert (row["status"], summary.verdict.best, summary.ok) == ("missed", ["b"], True)
    assert row["metrics"]["samples_to_target"]["value"] == pytest.approx(8 * 1200)
    assert row["metrics"]["tta_s"]["high"] is None and row["metrics"]["cost_usd"]["high"] is None


@pytest.mark.parametrize(
    "entry",
    [
        {"traits": Traits("JPEG again", lossy=True)},
        {"checks": [Check("shuffle", "note", "weak shuffle")]},
    ],
)
def test_a_tolerable_difference_is_ranked_on_its_own_count(entry):
    summary, _ = said(Planted("a"), Planted("b"), Planted("odd", count=6300, entry=entry), luck=0.1)
    a, _, odd = summary.loaders
    assert odd.values["tta_equal_s"] == odd.values["tta_s"] and odd.versus and odd.notes
    assert a.values["tta_equal_s"] != a.values["tta_s"]


def test_a_loader_that_needs_far_more_samples_keeps_its_own_count():
    loaders = [
        *(Planted(name, count=4000) for name in "abc"),
        Planted("hungry", rate=1800, count=9000),
    ]
    summary, _ = said(*loaders, luck=0.03)
    assert [bool(row.own_count) for row in summary.loaders] == [False, False, False, True]
    assert "hungry" not in summary.verdict.best


def test_unfair_failed_and_unaudited_loaders_are_shown_and_never_ranked():
    others = {
        "unfair": {"checks": [Check("coverage", "fail", "12 never came")]},
        "failed": {"failure": Failure("boom")},
        "ok": {"pipeline": True, "checks": [], "prepared": None},
    }
    loaders = [Planted(name, rate=9000, entry=entry) for name, entry in others.items()]
    summary, _ = said(*loaders, Planted("plain"), measure="throughput")
    assert [row.status for row in summary.unranked] == list(others)
    assert (summary.verdict.best, summary.ok) == (["plain"], False)

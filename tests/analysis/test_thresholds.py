"""Who is first to each threshold."""

import pytest
from made_up import Planted, result

from loaderbench.analysis.summary import summarise
from loaderbench.analysis.thresholds import races, winner_changes

QUICK, STEADY = Planted("quick"), Planted("steady", rate=3000, startup_s=1.7)


def test_a_slow_starter_wins_only_the_high_threshold():
    found = races(summarise(result([QUICK, STEADY])))
    assert [race.best for race in found] == [[0], [0], [1]]
    # 40% takes 2,700 samples.
    assert found[0].times_s == pytest.approx({0: 1.9, 1: 2.6}, rel=0.02)
    assert [race.threshold for race in winner_changes(found)] == [0.5, 0.6]


@pytest.mark.parametrize("seed", range(5))
def test_noise_between_equal_loaders_is_no_change_of_winner(seed):
    found = races(summarise(result([QUICK] * 3, noise=0.05, luck=0.12, seed=seed)))
    assert winner_changes(found) is None


def test_one_round_shows_no_change_of_winner():
    assert winner_changes(races(summarise(result([QUICK, STEADY], rounds=1)))) is None


@pytest.mark.parametrize("seed", range(3))
def test_the_race_to_the_target_is_the_verdict(seed):
    loaders = [QUICK, STEADY, Planted("hungry", count=8000), Planted("short", best_score=0.5)]
    summary = summarise(result(loaders, luck=0.05, seed=seed))
    last = races(summary)[-1]
    assert [summary.loaders[index].spec for index in last.best] == summary.verdict.best
    ranked = {row.index: row.metrics["tta_equal_s"].value for row in summary.ranking}
    assert last.times_s == pytest.approx(ranked)


def test_a_loader_that_missed_the_target_still_races_to_lower_thresholds():
    found = races(summarise(result([QUICK, Planted("short", rate=3000, best_score=0.45)])))
    assert [race.best for race in found] == [[1], [0], [0]]


def test_a_withheld_verdict_names_no_winner():
    found = races(summarise(result([QUICK, STEADY], plan={"exceeds_memory": True})))
    assert [race.best for race in found] == [[], [], []]

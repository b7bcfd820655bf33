"""The search of `tune`, on settings whose true rates are known."""

import itertools
import math
import random

from loaderbench.analysis.search import MOST_PROBES, leader, next_setting

SIZES = (4, 3, 2, 2)


def search(rate_of, sizes=SIZES):
    rates = {}
    while (setting := next_setting(rates, sizes)) is not None:
        rate = rate_of(setting)
        rates[setting] = [*rates.get(setting, []), rate] if rate else []
    return leader(rates), rates


def test_it_ends_within_five_percent_of_the_best_with_a_fraction_of_the_grids_trials():
    shortfalls, probes = [], []
    for seed in range(200):
        rng = random.Random(seed)
        effects = [[rng.gauss(0, 0.25) for _ in range(size)] for size in SIZES]
        truth = {
            setting: sum(e[value] for e, value in zip(effects, setting, strict=True))
            + rng.gauss(0, 0.02)
            for setting in itertools.product(*map(range, SIZES))
        }
        best, rates = search(
            lambda s, truth=truth, rng=rng: math.exp(truth[s] + rng.gauss(0, 0.03))
        )
        shortfalls.append(1 - math.exp(truth[best] - max(truth.values())))
        probes.append(sum(map(len, rates.values())))
    assert sum(shortfall <= 0.05 for shortfall in shortfalls) >= 180
    assert sum(probes) / len(probes) < 0.2 * 3 * math.prod(SIZES)


def test_a_clear_loser_is_tried_once_and_a_close_one_again():
    _, rates = search({(0,): 100, (1,): 50, (2,): 99}.get, [3])
    assert [len(rates[value,]) for value in range(3)] == [MOST_PROBES, 1, MOST_PROBES]


def test_the_default_is_kept_where_nothing_matters():
    assert search(lambda setting: 100 + sum(setting) / 10)[0] == (0, 0, 0, 0)


def test_a_setting_that_fails_never_wins_and_is_not_tried_again():
    best, rates = search({(0,): 100, (2,): 120}.get, [3])
    assert (best, rates[1,]) == ((2,), [])
    assert search({(1,): 50}.get, [2])[0] == (1,)
    assert search(lambda setting: None)[0] is None

"""The target that a reference run's scores set."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench import UsageError, units
from loaderbench.run.target import target_for


def target(scores, lower=False, chance=None):
    workload = SimpleNamespace(facts=SimpleNamespace(score_name="RMSE"), lower_is_better=lower)
    return target_for(scores, workload, SimpleNamespace(chance=chance))


def test_it_is_a_tenth_short_of_the_best_in_three_digits():
    assert target([0.3, 0.657, 0.64], chance=(0.2, 0.02))[0] == 0.591


@given(st.floats(-1e4, 1e4), st.floats(1e-3, 1e3), st.booleans())
def test_rounding_leaves_it_between_the_first_score_and_the_best(first, gain, lower):
    best = first - gain if lower else first + gain
    found, _ = target([first, best], lower)
    assert -0.011 < (found - first) / (best - first) < 1.011


def test_a_score_far_from_zero_keeps_the_digits_that_matter():
    found, sentence = target([1008.2, 1007.5], lower=True)
    assert (found, units.score(found, "RMSE")) == (1007.57, "1007.57")
    assert sentence.endswith("from the first score to a reference run's 1007.5.")


@pytest.mark.parametrize("scores", [[12.5, 9, 5.3], [12.4, 12.5, 9, 5.3]])
def test_a_score_that_falls_asks_whether_lower_is_better(scores):
    with pytest.raises(UsageError, match="set lower_is_better = True"):
        target(scores)

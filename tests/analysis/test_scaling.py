"""Fitting the power laws: their regions, their intervals, and declining."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_curves import EXPONENT, points, power, tally
from scipy.stats import linregress, t

from loaderbench.analysis.power_law import PowerLaw
from loaderbench.analysis.scaling import Point, fit_laws


def doubling(*errors):
    return [Point(100 * 2**step, error) for step, error in enumerate(errors)]


def test_a_law_has_the_textbook_interval_and_solving_inverts_its_band():
    x = np.log([100, 200, 400, 800, 1600])
    y = np.log([0.8, 0.63, 0.54, 0.42, 0.35])
    law, line = PowerLaw.through(x, y), linregress(x, y)
    half = t.ppf(0.975, 3) * line.stderr
    assert [law.exponent.low, law.exponent.high] == pytest.approx(line.slope + half * np.r_[-1, 1])
    needed = law.solve(0.1)
    ends = law.at(needed.low).low, law.at(needed.value).value, law.at(needed.high).high
    assert ends == pytest.approx((0.1, 0.1, 0.1))


@settings(max_examples=30)
@given(st.floats(-1, -0.03), st.floats(0.01, 100), st.integers(3, 12), st.randoms())
def test_an_exact_law_is_recovered_whole_in_any_order(exponent, coefficient, count, random):
    exact = [Point(50 * 3**step, coefficient * (50 * 3**step) ** exponent) for step in range(count)]
    random.shuffle(exact)
    fit = fit_laws(exact)
    assert len(fit.within("power law")) == count
    assert (fit.law.slope, fit.law.at(1).value) == pytest.approx((exponent, coefficient))


def test_both_plateaus_are_left_out():
    fit = fit_laws(points("two sharp knees", np.random.default_rng(0), noise=0.01, repeats=1))
    regimes = [size.regime for size in fit.sizes]
    assert regimes == ["small data"] * 2 + ["power law"] * 6 + ["floor"] * 2
    assert fit.law.slope == pytest.approx(EXPONENT, abs=0.01)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ("power law", {"repeats": 1, "carried": 0.6}),
        ("power law", {"carried": 0.6, "validation": 300}),
        ("round small-data knee", {"carried": 0.6}),
    ],
)
def test_intervals_hold_the_truth_as_often_as_they_claim(shape, options):
    found = tally(shape, 120, **options)
    assert min(found.exponent_held, found.data_held) >= 0.89  # 95% less three standard errors
    assert found.declined < 0.1
    assert found.floor_seen < 0.1


def test_a_floor_is_seen_through_noise():
    assert tally("two sharp knees", 40).floor_seen >= 0.95


@pytest.mark.parametrize("shape", ["flat", "exponential"])
def test_noisy_curves_that_are_no_power_law_are_declined(shape):
    assert tally(shape, 60, repeats=1).declined >= 0.95


@pytest.mark.parametrize(
    "errors",
    [
        (0.5, 0.4),
        (0.5, 0.5, 0.5, 0.5, 0.5),
        (0.2, 0.3, 0.4, 0.5, 0.6),
        (0.6, 0.4, 0.3, 0.4, 0.6),
        (0.6, 0.2, 0.5, 0.15, 0.45, 0.1, 0.3),
        (0.9, 0.9, 0.9, 0.9, 0.1, 0.1, 0.1, 0.1),
        (0.3, 0.1, 0, 0, 0),
    ],
)
def test_points_without_a_law_are_declined_with_a_reason(errors):
    fit = fit_laws(doubling(*errors))
    assert fit.law is None
    assert fit.declined


def test_sizes_at_chance_or_without_error_are_left_out():
    fit = fit_laws(doubling(0.8, 0.64, 0.32, 0.16, 0.08, 0), guessing=0.75)
    assert [size.regime for size in fit.sizes] == ["small data", *["power law"] * 4, "floor"]
    assert fit.law.slope == pytest.approx(-1)


def test_one_model_a_size_gives_the_model_law_directly():
    fit = fit_laws([Point(m, power(m), 30 * m**0.57) for m in (100, 400, 1600, 6400)])
    assert (fit.model_law.slope, fit.model_law.at(1).value) == pytest.approx((0.57, 30))


def grid(models):
    """A model smaller than 30 m^0.6 falls short of the data's error."""
    return [
        Point(m, power(m) * max(1, 30 * m**0.6 / p) ** 0.2, p)
        for m in 100 * 2.0 ** np.arange(9)
        for p in models
    ]


def test_a_grid_of_models_gives_the_law_of_the_smallest_that_fits():
    fit = fit_laws(grid(100 * 2.0 ** np.arange(10)))
    assert fit.law.slope == pytest.approx(EXPONENT)
    assert fit.model_law.exponent.low < 0.6 < fit.model_law.exponent.high
    assert fit.model_law.slope == pytest.approx(0.6, abs=0.03)


def test_a_grid_of_models_that_are_all_large_enough_gives_no_model_law():
    fit = fit_laws(grid([1e5, 1e6, 1e7]))
    assert fit.law
    assert fit.model_law is None
    assert "smaller and larger" in fit.model_declined

"""Learning curves with known laws, and how often a fit's intervals hold the truth."""

from typing import NamedTuple

import numpy as np

from loaderbench.analysis.scaling import Point, fit_laws

EXPONENT = -0.3


def power(samples):
    return 0.8 * (samples / 100) ** EXPONENT


# Each shape, and its number of sizes, which double from 100.
SHAPES = {
    "power law": (power, 7),
    "sharp small-data knee": (lambda m: np.minimum(power(m), power(300)), 7),
    "round small-data knee": (lambda m: 0.8 * (1 + (m / 300) ** 2) ** (EXPONENT / 2), 7),
    "very round knee": (lambda m: 0.8 * (1 + m / 300) ** EXPONENT, 7),
    "two sharp knees": (lambda m: np.clip(power(m), power(18_000), power(300)), 10),
    "added floor": (lambda m: power(m) + 0.03, 16),
    "flat": (lambda m: 0.5 + 0 * m, 7),
    "exponential": (lambda m: 0.9 * np.exp(-m / 3000), 7),
}


def points(shape, rng, noise=0.04, repeats=3, carried=0.0, validation=None):
    """`carried` is the correlation of a seed's luck from one nested share to the next.

    `validation` is the size of a set that all are scored on: its hard samples are hard for all.
    """
    curve, count = SHAPES[shape]
    hardness = rng.random(validation) if validation else None
    found = []
    for _ in range(repeats):
        luck = rng.normal()
        for samples in 100 * 2.0 ** np.arange(count):
            luck = carried * luck + np.sqrt(1 - carried**2) * rng.normal()
            error, parts = float(curve(samples) * np.exp(noise * luck)), ()
            if validation:
                wrong = hardness < error
                error, parts = wrong.mean(), [wrong[at::10].mean() for at in range(10)]
            found.append(Point(float(samples), float(error), None, parts))
    return found


class Tally(NamedTuple):
    """Shares of the curves, and then of those that were fitted."""

    declined: float
    floor_seen: float
    exponent_held: float
    data_held: float  # for the error at ten times the largest size


def tally(shape, curves, **options):
    curve, count = SHAPES[shape]
    rng, far = np.random.default_rng(0), 1000 * 2.0 ** (count - 1)
    fits = [fit_laws(points(shape, rng, **options)) for _ in range(curves)]
    rows = [
        (
            bool(fit.within("floor")),
            fit.law.exponent.low <= EXPONENT <= fit.law.exponent.high,
            (data := fit.law.solve(curve(far))).low <= far <= data.high,
        )
        for fit in fits
        if fit.law
    ]
    return Tally(1 - len(rows) / curves, *np.mean(rows or [[np.nan] * 3], 0))

"""Where a learning curve is a power law: between its small-data and irreducible-error plateaus.

In logarithms the whole curve is a falling line with a knee at either end, sharp or rounded.
A knee is kept only if the points show it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, fdtrc

from loaderbench.analysis.power_law import Floats
from loaderbench.analysis.stats import Spread

# The levels of significance. Small sizes left out in error cost only precision, whereas a floor
# seen in error withholds the projection.
LEVELS = {"small data": 0.2, "floor": 0.02, "rounded": 0.05}
SHARP, ROUNDED = (0.001,), (0.25, 0.5, 1, 1.5, 2, 3, 4)  # a knee's width, in log samples
KNEE_PLACES = 120
LEAST_SIZES = 4  # Any three can be picked from a curve so that they line up.
# Of the greatest slope. Sizes where the curve is less than steep are used only to make up four.
STEEP, FLAT = 0.75, 0.5
NEGLIGIBLE = 0.01  # A bend of this share of the error is rounding, however exact the points.


class _Shape(NamedTuple):
    squares: float
    steepness: Floats


class Region(NamedTuple):
    """Far from a rounded knee, the curve may be `steepening` times as steep as it is here."""

    sizes: slice
    steepening: float


def power_law_region(x: Floats, y: Floats, repeats: Spread, parts: Floats | None) -> Region:
    """`x` and `y` are log sizes, ascending, and log errors. `repeats` is the noise of a `y`.

    `parts` is as for `PowerLaw.through`.
    """
    least_noise = NEGLIGIBLE**2
    if parts is not None:  # The luck of the validation set bends every repeat alike.
        bends = parts - np.vander(x, 2) @ np.polyfit(x, parts, 1)
        shared = np.trace(np.cov(bends)) / parts.shape[1] / (len(x) - 2)
        least_noise = max(least_noise, repeats.variance + shared)
    knees = _features(x, y, repeats, least_noise)
    steepness = _best_shape(x, y, knees).steepness
    steepness = steepness / steepness.max()
    least = np.clip(np.sort(steepness)[-LEAST_SIZES:][0], FLAT, STEEP)
    steep = np.flatnonzero(steepness >= least)
    sizes = slice(int(steep[0]), int(steep[-1]) + 1)
    # Points that show a knee seldom rule out a round one. Its effect, known only roughly, doubles.
    rounded = _best_shape(x, y, knees | {"rounded"}).steepness
    return Region(sizes, 2 / max(float(rounded[sizes].mean()), FLAT) - 1)


def _features(x: Floats, y: Floats, repeats: Spread, least_noise: float) -> frozenset[str]:
    """Starting from all, the least supported is dropped until the rest pass their F tests."""
    kept = frozenset(LEVELS)
    shape = _best_shape(x, y, kept)
    while kept:
        freedom = max(0, len(x) - 2 - len(kept)) + repeats.freedom
        noise = (shape.squares + repeats.variance * repeats.freedom) / max(1, freedom)
        simpler = {name: _best_shape(x, y, kept - {name}) for name in sorted(kept)}
        gains = {name: max(0, other.squares - shape.squares) for name, other in simpler.items()}
        doubts = {
            name: fdtrc(1, max(1, freedom), gain / max(noise, least_noise)) / LEVELS[name]
            for name, gain in gains.items()
        }
        weakest = max(doubts, key=doubts.__getitem__)
        if freedom and doubts[weakest] < 1:
            break
        kept, shape = kept - {weakest}, simpler[weakest]
    return kept


def _best_shape(x: Floats, y: Floats, features: frozenset[str]) -> _Shape:
    """Given its knees the curve is linear in its other parameters, so every pair is tried."""
    places = np.linspace(x[0], x[-1], KNEE_PLACES)
    starts = places if "small data" in features else x[:1] - 100
    ends = places if "floor" in features else x[-1:] + 100
    y = y - y.mean()
    best = _Shape(float(y @ y), np.ones(len(x)))
    for width in SHARP + ROUNDED * ("rounded" in features):
        rises, falls = _ramps(x, starts, width), _ramps(x, ends, width)
        along = (rises @ y)[:, None] - falls @ y
        lengths = np.square(rises).sum(1)[:, None] + np.square(falls).sum(1) - 2 * rises @ falls.T
        possible = (starts[:, None] < ends) & (along < 0) & (lengths > 1e-9)
        explained = np.where(possible, along**2 / np.maximum(lengths, 1e-9), -math.inf)
        start, end = np.unravel_index(explained.argmax(), explained.shape)
        if (squares := float(y @ y - explained[start, end])) < best.squares:
            steepness = expit((x - starts[start]) / width) - expit((x - ends[end]) / width)
            best = _Shape(squares, steepness)
    return best


def _ramps(x: Floats, knees: Floats, width: float) -> Floats:
    """A row a knee: flat before it and of slope one after it, less its mean."""
    ramps = width * np.logaddexp(0, (x - knees[:, None]) / width)
    centred: Floats = ramps - ramps.mean(1, keepdims=True)
    return centred

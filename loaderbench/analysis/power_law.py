"""A power law fitted as a line through logarithms, and the intervals of what it predicts."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from loaderbench.analysis.stats import Estimate, Spread, exp

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class PowerLaw:
    """log y = `level` + `slope` × (log x − `centre`).

    `reach` is the covariance of the level and the slope, times the square of Student's t.
    Intervals also allow for a slope up to `steepening` times as steep from `last`, a log x, on.
    """

    centre: float
    level: float
    slope: float
    reach: Floats
    explained: float  # R²
    last: float
    steepening: float = 1.0

    @classmethod
    def through(
        cls,
        x: Floats,
        y: Floats,
        least_variance: float = 0,
        parts: Floats | None = None,
        carried: float = 0,
    ) -> Self:
        """From three or more pairs of logarithms.

        A few points may line up by luck, so their scatter counts as `least_variance` or more.
        `parts` has a column for each part of a sample on which every y was measured. Another
        sample would move them together, as its parts do, which no scatter shows. `carried` is the
        correlation of the noise at one x with that at twice it.
        """
        centre = float(x.mean())
        design = np.column_stack([np.ones(len(x)), x - centre])
        weights = np.linalg.pinv(design)
        level, slope = weights @ y
        residual = float(np.square(y - design @ (level, slope)).sum())
        correlation = carried ** (abs(x[:, None] - x) / math.log(2))
        # The line absorbs part of correlated noise. Without any, both counts are len(x) − 2.
        left = correlation - design @ (weights @ correlation)
        variance = residual / np.trace(left)
        freedom = max(1, np.trace(left) ** 2 / (left * left.T).sum())  # Satterthwaite's
        own = Spread(max(variance, least_variance), freedom).half_width(1)
        reach = own**2 * weights @ correlation @ weights.T
        if parts is not None:
            count = parts.shape[1]
            reach += np.cov(weights @ parts) * Spread(1, count - 1).half_width(count) ** 2
        total = float(np.square(y - y.mean()).sum())
        explained = 1 - residual / total if total else 0
        return cls(centre, float(level), float(slope), reach, explained, float(x.max()))

    @property
    def exponent(self) -> Estimate:
        half = math.sqrt(self.reach[1, 1])
        return _allowing(self.slope, half, half, self.slope * (self.steepening - 1))

    def at(self, x: float) -> Estimate:
        row = np.array([1, math.log(x) - self.centre])
        y, half = self.level + self.slope * row[1], math.sqrt(max(0, row @ self.reach @ row))
        bend = self.slope * (self.steepening - 1) * max(0, math.log(x) - self.last)
        return _allowing(float(y), half, half, bend).map(exp)

    def solve(self, y: float) -> Estimate:
        """The x that gives `y`, with Fieller's interval. The exponent's must exclude zero."""
        gap = math.log(y) - self.level
        a = self.slope**2 - self.reach[1, 1]
        b = self.slope * gap + self.reach[0, 1]
        root = math.sqrt(max(0, b**2 - a * (gap**2 - self.reach[0, 0])))
        x = gap / self.slope
        bend = (1 / self.steepening - 1) * max(0, self.centre + x - self.last)
        return _allowing(self.centre + x, x - (b - root) / a, (b + root) / a - x, bend).map(exp)


def _allowing(value: float, below: float, above: float, bias: float) -> Estimate:
    """An interval that is widened on the side of a possible bias."""
    return Estimate(value, float(value - below + min(0, bias)), float(value + above + max(0, bias)))

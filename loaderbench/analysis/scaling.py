"""The two laws of Hestness et al.: how error falls with data, and how the model must grow."""

import dataclasses
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from loaderbench import units
from loaderbench.analysis.power_law import Floats, PowerLaw
from loaderbench.analysis.regions import LEAST_SIZES, power_law_region
from loaderbench.analysis.stats import Spread, logs, pooled

LEAST_SPAN = 3  # of the region's sizes: over a shorter stretch, any curve looks straight
LEAST_EXPLAINED = 0.8
FITS_WITHIN = 0.03  # A model fits some data if its error is this near the best model's.
# Nested shares and one validation set give neighbouring sizes much the same luck. Where that
# was not measured, this correlation is assumed between one size and twice it.
CARRIED = 0.6

Regime = Literal["small data", "power law", "floor"]


class Point(msgspec.Struct, frozen=True):
    """One training. `parts` are its errors on equal parts of a validation set that all share."""

    samples: float
    error: float
    parameters: float | None = None
    parts: Sequence[float] = ()


@dataclass(frozen=True)
class Size:
    """The best model's trainings on one amount of data. `fitting` is the least model that does."""

    samples: float
    error: float
    runs: list[Point]
    fitting: float | None
    regime: Regime | None = None


@dataclass(frozen=True)
class Fit:
    """Where a law is missing, `declined` or `model_declined` says why, if it was looked for."""

    sizes: list[Size]
    law: PowerLaw | None = None
    declined: str | None = None
    model_law: PowerLaw | None = None
    model_declined: str | None = None

    def within(self, regime: Regime) -> list[Size]:
        return [size for size in self.sizes if size.regime == regime]


def fit_laws(points: Sequence[Point], guessing: float = math.inf) -> Fit:
    """`guessing` is the least error that a model which has learnt nothing might show."""
    sizes = _sizes(points)
    if len(sizes) < 3:
        found = units.counted(len(sizes), "size")
        return Fit(sizes, declined=f"A line fits {found} of data whatever the law: it takes 3.")
    # An error of zero has no logarithm: the validation set can tell no more.
    stop = len(list(itertools.takewhile(lambda size: size.error > 0, sizes)))
    start = len(list(itertools.takewhile(lambda size: size.error >= guessing, sizes)))
    least = min(LEAST_SIZES, len(sizes))
    if stop - start < least:
        return Fit(
            sizes,
            declined=f"A fit takes {least} sizes with an error above zero and better than "
            f"guessing, and {max(0, stop - start)} of these {len(sizes)} have one.",
        )
    usable = sizes[start:stop]
    region = power_law_region(*_logs(usable), _noise(usable), _parts(usable))
    start, stop = start + region.sizes.start, start + region.sizes.stop
    inside = sizes[start:stop]
    if len(inside) < least or inside[-1].samples < LEAST_SPAN * inside[0].samples:
        return Fit(
            sizes,
            declined=f"The points show no power law: no {least} sizes or more, spanning at least "
            f"{LEAST_SPAN}×, lie on a falling line in logarithms.",
        )
    parts = _parts(inside)
    carried = CARRIED if parts is None else 0
    law = PowerLaw.through(*_logs(inside), _noise(inside).variance, parts, carried)
    if reason := _fault(law):
        return Fit(sizes, declined=f"The points show no power law: {reason}.")
    regimes: list[Regime] = [
        "small data" if at < start else "power law" if at < stop else "floor"
        for at in range(len(sizes))
    ]
    return Fit(
        [dataclasses.replace(s, regime=r) for s, r in zip(sizes, regimes, strict=True)],
        dataclasses.replace(law, steepening=region.steepening),
        None,
        *(_model_law(inside) if len({point.parameters for point in points}) > 1 else (None, None)),
    )


def _sizes(points: Sequence[Point]) -> list[Size]:
    table: dict[float, dict[float, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in sorted(points, key=lambda point: (point.samples, point.parameters or 0)):
        table[point.samples][point.parameters or 0].append(point)
    grid = any(len(models) > 1 for models in table.values())
    sizes = []
    for samples, models in table.items():
        errors = {parameters: _mean_error(runs) for parameters, runs in models.items()}
        best = min(errors, key=errors.__getitem__)
        fitting = _least_that_fits(errors) if grid else best or None
        sizes.append(Size(samples, errors[best], models[best], fitting))
    return sizes


def _mean_error(runs: Sequence[Point]) -> float:
    errors = [run.error for run in runs]
    return statistics.geometric_mean(errors) if min(errors) > 0 else 0.0


def _least_that_fits(errors: dict[float, float]) -> float | None:
    """Between two of the models. Unknown if the smallest fits already, or only the largest does."""
    enough = min(errors.values()) * (1 + FITS_WITHIN)
    models = list(errors)
    first = next(at for at, model in enumerate(models) if errors[model] <= enough)
    if first in (0, len(models) - 1):
        return None
    smaller, larger = models[first - 1 : first + 1]
    way = (errors[smaller] - enough) / (errors[smaller] - errors[larger])
    return float(smaller * (larger / smaller) ** way)


def _logs(sizes: Sequence[Size]) -> tuple[Floats, Floats]:
    return np.log([size.samples for size in sizes]), np.log([size.error for size in sizes])


def _noise(sizes: Sequence[Size]) -> Spread:
    """Of a size's mean log error, from repeated trainings."""
    spread = pooled([logs([run.error for run in size.runs]) for size in sizes])
    repeats = statistics.harmonic_mean([len(size.runs) for size in sizes])
    return Spread(spread.variance / repeats, spread.freedom)


def _parts(sizes: Sequence[Size]) -> Floats | None:
    """A row a size: its errors on the validation set's parts, which vary as its log error would."""
    counts = {len(run.parts) for size in sizes for run in size.runs}
    if len(counts) > 1 or counts.pop() < 2:
        return None
    return np.array([np.mean([run.parts for run in size.runs], 0) / size.error for size in sizes])


def _fault(law: PowerLaw) -> str | None:
    exponent = law.exponent
    assert exponent.high is not None
    if exponent.high >= 0:
        return (
            "the error does not clearly fall as the data grows, since the exponent may be "
            f"anything from {exponent.low:.2f} to {exponent.high:.2f}"
        )
    if law.explained < LEAST_EXPLAINED:
        return f"a line in logarithms explains only {law.explained:.0%} of their variation"
    return None


def _model_law(sizes: Sequence[Size]) -> tuple[PowerLaw | None, str | None]:
    known = [(size.samples, size.fitting) for size in sizes if size.fitting]
    if len(known) < 3:
        return None, (
            f"The models bracket the smallest that fits at only {len(known)} of the {len(sizes)} "
            "sizes, and a law takes 3. Try more models, smaller and larger."
        )
    law = PowerLaw.through(*np.log(known).T)
    if (law.exponent.low or 0) <= 0:
        return None, "The smallest model that fits does not clearly grow with the data."
    return law, None

"""Checks that crops and flips follow the recipe, read back from what became of the charts."""

import math
import random
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from loaderbench.audit.specimens import CHART_SIZE, chart
from loaderbench.images.decoders import Pixels, decoder_for
from loaderbench.recipe import Recipe
from loaderbench.records import Check

FALSE_ALARM = 1e-6  # for each test
MEASURING_ERROR = 0.015  # of a crop's area, shape or place, between honest resizes
STANDARD_ERRORS = 5
REPEAT_MARGIN = 0.02


class Draw(NamedTuple):
    """One output of a chart. Lengths are shares of the chart's."""

    area: float
    shape: float  # the logarithm of width over height
    x: float
    y: float
    mirrored: bool
    digest: int


def read_draw(output: Pixels) -> Draw:
    size = len(output)
    inner = slice(size // 8, size - size // 8)  # Resizes differ at the edges.
    along = ((np.arange(size) + 0.5) / size - 0.5)[inner]
    red, green = output[inner, inner, 0].mean(0) / 255, output[inner, inner, 1].mean(1) / 255
    width, height = (float(ramp @ along / (along @ along)) for ramp in (red, green))
    aspect = max(abs(width), 1e-3) * CHART_SIZE[0] / (max(abs(height), 1e-3) * CHART_SIZE[1])
    digest = zlib.crc32(np.ascontiguousarray(output).data)
    # A chart turned upside down has a negative area.
    return Draw(abs(width) * height, math.log(aspect), red.mean(), green.mean(), width < 0, digest)


def check_augmentation(epochs: Sequence[list[Draw]], recipe: Recipe) -> list[Check]:
    draws = [draw for epoch in epochs for draw in epoch]
    if not draws:
        return []  # Coverage has failed.
    random.seed(0)
    apply, encoded = decoder_for("pil", recipe), chart()
    expected = [[read_draw(apply(encoded)) for _ in epoch] for epoch in epochs]
    return [
        _crops(draws, [draw for epoch in expected for draw in epoch]),
        _flips(draws, recipe.flip),
        _fresh_draws(epochs, expected),
    ]


def _crops(draws: list[Draw], expected: list[Draw]) -> Check:
    limit = math.sqrt(math.log(2 / FALSE_ALARM) / len(draws))  # two samples of equal size
    aspects = {"area": "area", "shape": "aspect ratio", "x": "place", "y": "place"}
    for field, name in aspects.items():
        found, wanted = (np.sort([getattr(d, field) for d in ds]) for ds in (draws, expected))
        if distance(found, wanted, MEASURING_ERROR) > limit:
            if field == "shape":
                found, wanted = np.exp(found), np.exp(wanted)
            detail = (
                f"the crop's {name} is {_range(found)}, where the recipe gives {_range(wanted)}"
            )
            return Check("crops", "fail", detail)
    areas = np.array([draw.area for draw in draws])
    detail = f"area, shape and place follow the recipe in {len(draws):,} crops"
    return Check("crops", "pass", detail, float(areas.mean()))


def distance(one: Any, other: Any, error: float) -> float:
    """Kolmogorov and Smirnov's, for sorted values that are known only to within `error`."""
    return max(
        float(np.max(np.arange(1, len(a) + 1) / len(a) - np.searchsorted(b, a + error) / len(b)))
        for a, b in ((one, other), (other, one))
    )


def _range(values: Any) -> str:
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    return f"{low:.2f} to {high:.2f} (median {middle:.2f})"


def _flips(draws: list[Draw], wanted: float) -> Check:
    rate = float(np.mean([draw.mirrored for draw in draws]))
    fair = abs(rate - wanted) <= STANDARD_ERRORS * math.sqrt(wanted * (1 - wanted) / len(draws))
    detail = f"{rate:.0%} of images were mirrored; the recipe asks for {wanted:.0%}"
    return Check("flips", "pass" if fair else "fail", detail, rate)


def _fresh_draws(epochs: Sequence[list[Draw]], expected: Sequence[list[Draw]]) -> Check:
    digests = ([[draw.digest for draw in epoch] for epoch in run] for run in (epochs, expected))
    if repeated := repeats(*digests):
        share, place = repeated
        detail = f"{share:.0%} of random crops were repeated {place}"
        return Check("fresh draws", "fail", detail, share)
    return Check("fresh draws", "pass", "crops repeat no more than by chance")


def repeats(epochs: list[list[int]], expected: list[list[int]]) -> tuple[float, str] | None:
    """The share of digests that repeat, and where, if that is beyond chance.

    All charts are one picture, so the same draw gives the same bytes.
    """
    count = sum(map(len, epochs))
    places = ("within an epoch, as when workers share a seed", "from one epoch to another")
    for place, found, by_chance in zip(places, _repeated(epochs), _repeated(expected), strict=True):
        if found > by_chance + STANDARD_ERRORS * math.sqrt(2 * by_chance) + REPEAT_MARGIN * count:
            return found / count, place
    return None


def _repeated(epochs: list[list[int]]) -> tuple[int, int]:
    """How many draws repeat one of the same epoch, and how many one of an earlier epoch."""
    distinct = list(map(set, epochs))
    kept = sum(map(len, distinct))
    return sum(map(len, epochs)) - kept, kept - len(set().union(*distinct))

"""The check that a loader runs the recipe's further steps, whatever they are.

With the crop pinned, the loader has shown the very pixels that its steps start from. The tutorials'
transforms are run on those too, and the changes that the two make must be alike.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from loaderbench import units
from loaderbench.audit.augmentation import FALSE_ALARM, distance, repeats
from loaderbench.images.decoders import Pixels
from loaderbench.images.steps import augment_for
from loaderbench.recipe import Step
from loaderbench.records import Check

MEASURED_SIDE = 56  # Larger images are measured on a grid of about this many pixels a side.
BLACK, NOT_BLACK = 2, 32
# What is measured, and how far two honest implementations may differ: shares, then levels of 255.
ERRORS = {
    "area blacked out": 0.001,
    "area blacked out in the middle": 0.001,
    "amount of change": 2.0,
    "brightness": 2.0,
    "contrast": 2.0,
    "saturation": 2.0,
    "hue": 2.0,
}


class Change(NamedTuple):
    """What steps did to one specimen in one epoch. All charts go by the first one's id."""

    epoch: int
    id: int
    measures: list[float]
    digest: int


class Steps:
    """`before` holds each specimen's distinct outputs without any step, by id."""

    def __init__(self, before: Mapping[int, list[Pixels]], chart: int) -> None:
        self._before, self._chart = before, chart

    def change(self, epoch: int, index: int, after: Pixels) -> Change:
        # The flips are judged elsewhere, so a mirror is no change.
        starts = (_grid(way) for seen in self._before[index] for way in (seen, seen[:, ::-1]))
        grid = _grid(after)
        start = min(starts, key=lambda start: float(np.abs(grid - start).sum()))
        digest = zlib.crc32(np.ascontiguousarray(after).data)
        return Change(epoch, index, _measures(start, grid), digest)

    def check(self, steps: Sequence[Step], run: Callable[[Sequence[Step]], list[Change]]) -> Check:
        """`run` has the loader deliver the specimens with the steps that it is given."""
        found = run(steps)
        expected = self._simulated(steps, found)
        others = {step: [other for other in steps if other is not step] for step in steps}
        without = {step: self._simulated(rest, found) for step, rest in others.items()}
        gap, measure = self._gap(found, expected)
        if gap > 1:
            guesses = {str(step): changes for step, changes in without.items()}
            guesses[units.listed(list(guesses))] = self._simulated([], found)
            nearest, left_out = min((self._gap(found, c)[0], name) for name, c in guesses.items())
            if nearest <= 1:
                return Check("steps", "fail", f"the loader leaves out {left_out}")
            names = units.listed(list(map(str, steps)))
            return Check("steps", "fail", f"the {measure} is not what {names} would give")
        if repeated := repeats(self._digests(found), self._digests(expected)):
            return Check("steps", "fail", f"the steps' draws were repeated {repeated[1]}")
        # A step whose absence the others would hide is run alone.
        for step in without if len(steps) > 1 else ():
            hidden = self._gap(without[step], expected)[0] < 2
            if hidden and (alone := self.check([step], run)).outcome == "fail":
                return alone
        return Check(
            "steps", "pass", f"images change as under {units.listed(list(map(str, steps)))}"
        )

    def _simulated(self, steps: Sequence[Step], like: Iterable[Change]) -> list[Change]:
        augment = augment_for(steps, tutorial=True)
        return [self.change(c.epoch, c.id, augment(self._before[c.id][0])) for c in like]

    def _gap(self, one: list[Change], other: list[Change]) -> tuple[float, str]:
        """The largest difference, where 1 is the most that chance explains, and its measure."""
        gaps = [(0.0, "")]
        for charts in (True, False):  # Shifts show best on the charts, and blurs on the others.
            these, those = (
                np.sort([c.measures for c in changes if (c.id == self._chart) == charts], axis=0)
                for changes in (one, other)
            )
            for column, (name, error) in enumerate(ERRORS.items() if len(these) else ()):
                limit = math.sqrt(math.log(2 / FALSE_ALARM) / len(these))
                gaps.append((distance(these[:, column], those[:, column], error) / limit, name))
        return max(gaps)

    def _digests(self, changes: list[Change]) -> list[list[int]]:
        charts = [change for change in changes if change.id == self._chart]
        return [[c.digest for c in charts if c.epoch == e] for e in {c.epoch for c in charts}]


def _grid(pixels: Pixels) -> Any:
    stride = max(1, len(pixels) // MEASURED_SIDE)
    return pixels[::stride, ::stride].transpose(2, 0, 1).astype(np.float32, order="C")


def _measures(before: Any, after: Any) -> list[float]:
    """Those of `ERRORS`, from two 3×H×W arrays."""
    blacked = (after.max(0) <= BLACK) & (before.max(0) > NOT_BLACK)
    middle = slice(len(blacked) // 4, len(blacked) - len(blacked) // 4)
    was, now = (image - image.mean(0) for image in (before, after))  # the colour, less its grey
    turn = (was[0] * now[1] - was[1] * now[0]).mean() / max(1, np.abs(was).mean())
    measures = (
        blacked.mean(),
        blacked[middle, middle].mean(),
        np.abs(after - before).mean(),
        after.mean() - before.mean(),
        after.mean(0).std() - before.mean(0).std(),
        np.abs(now).mean() - np.abs(was).mean(),
        turn,
    )
    return list(map(float, measures))

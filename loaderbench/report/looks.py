"""The colour, marker and dashes by which a loader is known throughout a report."""

import math
from collections.abc import Iterable
from typing import NamedTuple

Outline = tuple[tuple[float, float], ...]


class Look(NamedTuple):
    """`marker` is a polygon within ±1, y up. `dashes` are lengths on and off, in line widths."""

    colour: str
    marker: Outline
    dashes: tuple[float, ...] = ()


def _polygon(corners: int, turn: float = 0, waist: float = 1) -> Outline:
    """Every second corner is drawn in to `waist`, which makes a star."""
    angles = [2 * math.pi * (corner / corners + turn) for corner in range(corners)]
    radii = [waist if corner % 2 else 1 for corner in range(corners)]
    return tuple(
        (round(radius * math.sin(angle), 2), round(radius * math.cos(angle), 2))
        for angle, radius in zip(angles, radii, strict=True)
    )


# Okabe and Ito's palette, less the yellow that is lost on white, and with grey for its black.
OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c")
# No palette this long suits every reader's eyes, so the further colours come with dashes.
COLOURS = (*OKABE_ITO, "#b8325a", "#8fae1b", "#5a5fe0", "#a0693a", "#17c3b2", "#b04fd0")
SQUARE = _polygon(4, 1 / 8)
# Thirteen colours and ten markers go through 130 pairs before one repeats.
MARKERS = (
    _polygon(16),
    SQUARE,
    _polygon(3),
    _polygon(4),
    _polygon(3, 1 / 2),
    _polygon(10, waist=0.45),
    _polygon(3, 1 / 4),
    _polygon(8, waist=0.4),
    _polygon(3, 3 / 4),
    _polygon(8, 1 / 8, 0.4),
)
DASHES = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5))


def assign(specs: Iterable[str]) -> dict[str, Look]:
    """In order of first appearance, so that a change of rank changes no colour."""
    return {
        spec: Look(
            COLOURS[number % len(COLOURS)],
            MARKERS[number % len(MARKERS)],
            DASHES[number // len(OKABE_ITO) % len(DASHES)],
        )
        for number, spec in enumerate(dict.fromkeys(specs))
    }

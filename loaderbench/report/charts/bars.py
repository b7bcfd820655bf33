"""Panels with a line for each loader: bars with intervals, stacked bars, and ratios."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from loaderbench.analysis.stats import TIE, Estimate
from loaderbench.report.charts import canvas
from loaderbench.report.document import Panel
from loaderbench.report.looks import Look

_LINE, _THICKNESS, _CHARACTERS = 33, 0.34, 50


class Bar(NamedTuple):
    """`text` is the figure as it is written. A bar that is not `solid` is not ranked."""

    name: str
    text: str
    estimate: Estimate | None
    look: Look
    solid: bool = True


class Stack(NamedTuple):
    name: str
    text: str
    parts: Sequence[float]


def bars(title: str, unit: str, rows: Sequence[Bar], least: float = 0) -> Panel:
    """The axis reaches to `least` at least."""

    def draw(axes: Axes) -> None:
        for place, row in enumerate(rows):
            if row.estimate:
                colour = row.look.colour
                fill = colour if row.solid else "none"
                axes.barh(place, row.estimate.value, _THICKNESS, color=fill, edgecolor=colour)
                _whisker(axes, place, row.estimate, canvas.INK)
        axes.set_xlim(0, _right_end(rows, least))
        canvas.ticks(axes.xaxis)

    return _listing(title, unit, rows, draw)


def ratios(title: str, rows: Sequence[Bar]) -> Panel:
    """Each against the leader, over the band within which two loaders are tied."""

    def draw(axes: Axes) -> None:
        right = _right_end(rows, 1 + 2 * TIE)
        lows = [row.estimate.low or row.estimate.value for row in rows if row.estimate]
        for place, row in enumerate(rows):
            if row.estimate:
                colour, marker = row.look.colour, list(row.look.marker)
                axes.barh(place, 2 * TIE, _THICKNESS, left=1 - TIE, color=canvas.GRID)
                _whisker(axes, place, row.estimate, colour)
                axes.plot(row.estimate.value, place, marker=marker, color=colour, markersize=7)
        # In pieces, so that it strikes out no name.
        tops = [place - 0.2 for place in range(len(rows))]
        axes.vlines([1] * len(rows), tops, [top + 0.4 for top in tops], canvas.MUTED, zorder=1)
        axes.set_xlim(max(0, min(1 - TIE, *lows) - 0.03 * (right - 1)), right)
        canvas.ticks(axes.xaxis, "×")

    return _listing(title, "time taken, as a multiple of the leader's", rows, draw)


def stacks(title: str, unit: str, rows: Sequence[Stack], colours: Sequence[str]) -> Panel:
    def draw(axes: Axes) -> None:
        for place, row in enumerate(rows):
            spans = [(sum(row.parts[:number]), part) for number, part in enumerate(row.parts)]
            band = (place - _THICKNESS / 2, _THICKNESS)
            axes.broken_barh(spans, band, facecolors=colours, linewidth=0)
        axes.set_xlim(0, 1.03 * max(sum(row.parts) for row in rows) or 1)
        canvas.ticks(axes.xaxis)

    return _listing(title, unit, rows, draw)


def _listing(
    title: str, unit: str, rows: Sequence[Bar | Stack], marks: Callable[[Axes], None]
) -> Panel:
    """Names go above the marks, where a long one has the panel's whole width."""

    def draw(axes: Axes) -> None:
        marks(axes)
        across = axes.get_yaxis_transform()
        for place, row in enumerate(rows):
            name = canvas.shortened(row.name, _CHARACTERS - len(row.text))
            axes.text(0, place - 0.3, name, transform=across)
            axes.text(1, place - 0.3, row.text, transform=across, ha="right", color=canvas.MUTED)
        axes.set(ylim=(len(rows) - 0.55, -0.65), yticks=[], xlabel=unit)

    return canvas.panel(title, draw, height=73 + _LINE * len(rows), left=10)


def _right_end(rows: Sequence[Bar], least: float) -> float:
    """An interval from two wild rounds runs off the edge, and does not flatten the rest."""
    estimates = [row.estimate for row in rows if row.estimate]
    most = max(least, *(estimate.value for estimate in estimates))
    highs = [e.high for e in estimates if e.high is not None and math.isfinite(e.high)]
    return 1.03 * min(2 * most, max([most, *highs])) or 1


def _whisker(axes: Axes, place: int, estimate: Estimate, colour: str) -> None:
    if estimate.low is not None and estimate.high is not None and math.isfinite(estimate.high):
        ends = [estimate.low, min(estimate.high, 1000 * estimate.value)]
        axes.plot(ends, [place, place], color=colour, linewidth=1.2, marker="|", markersize=5)

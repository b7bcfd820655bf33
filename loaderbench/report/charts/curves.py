"""Panels with two axes: curves, points, and figures over a history."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from matplotlib.axes import Axes

from loaderbench.analysis.stats import Estimate
from loaderbench.report.charts import canvas
from loaderbench.report.document import Panel
from loaderbench.report.looks import Look

T = TypeVar("T")
MOST_POINTS = 120
FEW_CURVES = 7  # More get a taller panel.
MOST_BANDED = 600  # figures in a panel; beyond this, bands hide the lines and swell the page
LEAST_TOP = 0.01  # so that rounding error around zero is drawn as zero
MOST_MARKERS, MOST_DATES, MOST_NUMBERED = 10, 4, 20


class Curve(NamedTuple):
    """A `faint` one is background, without markers."""

    look: Look
    x: Sequence[float]
    y: Sequence[float]
    faint: bool = False


def thinned(items: Sequence[T]) -> list[T]:
    """Evenly, with the first and the last kept."""
    count = min(len(items), MOST_POINTS)
    return [items[round(n * (len(items) - 1) / max(1, count - 1))] for n in range(count)]


def curves(
    title: str,
    x_label: str,
    lines: Sequence[Curve],
    level: float | None = None,
    suffixes: tuple[str, str] = ("", ""),
    from_zero: tuple[bool, bool] = (True, True),
) -> Panel:
    """`level` is a dashed horizontal line. A curve of one point is drawn as that point."""

    def draw(axes: Axes) -> None:
        for line in lines:
            if line.faint:
                axes.plot(line.x, line.y, color=line.look.colour, alpha=0.25, linewidth=0.8)
            else:
                every = slice(len(line.x) - 1, None, -math.ceil(len(line.x) / MOST_MARKERS))
                size = 8 if len(line.x) == 1 else 5
                axes.plot(line.x, line.y, markevery=every, markersize=size, **line_style(line.look))
        if level is not None:
            axes.axhline(level, color=canvas.MUTED, linewidth=1, linestyle=(0, (4, 3)))
        _frame(axes, from_zero)
        axes.set_xlabel(x_label)
        canvas.ticks(axes.xaxis, suffixes[0])
        canvas.ticks(axes.yaxis, suffixes[1])

    crowded = sum(not line.faint for line in lines) > FEW_CURVES
    return canvas.panel(title, draw, height=340 if crowded else 250)


def timeline(
    title: str,
    dates: Sequence[str],
    lines: Sequence[tuple[Look, Sequence[Estimate | None]]],
    marks: Mapping[int, str],
) -> Panel:
    """One place for each result. `marks` are labelled lines, each just before its place."""
    places = range(len(dates))

    def draw(axes: Axes) -> None:
        for look, estimates in lines:
            values = [estimate.value if estimate else math.nan for estimate in estimates]
            axes.plot(
                places, values, markevery=_marked(estimates), markersize=5, **line_style(look)
            )
        _frame(axes, (False, True))
        if len(dates) * len(lines) <= MOST_BANDED:
            # The limits are set by now, so one wide interval does not flatten the lines.
            for look, estimates in lines:
                lows = [e.low if e and e.low is not None else math.nan for e in estimates]
                highs = [e.high if e and e.high is not None else math.nan for e in estimates]
                top = 2 * axes.get_ylim()[1]
                highs = [min(high, top) for high in highs]
                axes.fill_between(places, lows, highs, color=look.colour, alpha=0.15, linewidth=0)
        upright = axes.get_xaxis_transform()
        before = [place - 0.5 for place in marks]
        axes.vlines(before, 0, 1, canvas.MUTED, "dotted", transform=upright, linewidth=1)
        for at, label in zip(before, marks.values(), strict=True):
            if len(marks) <= MOST_NUMBERED:
                axes.text(at, 1.01, label, transform=upright, ha="center", size=9)
        shown = sorted({round(n * places[-1] / (MOST_DATES - 1)) for n in range(MOST_DATES)})
        axes.set_xticks(shown, [dates[place] for place in shown], size=9)
        axes.set_xlim(-0.08 * len(dates), places[-1] + 0.08 * len(dates))
        canvas.ticks(axes.yaxis)

    return canvas.panel(title, draw, height=220)


def line_style(look: Look) -> dict[str, Any]:
    dashes = (0, look.dashes) if look.dashes else "-"
    return {"color": look.colour, "marker": list(look.marker), "linestyle": dashes, "mew": 0.5}


def _frame(axes: Axes, from_zero: tuple[bool, bool]) -> None:
    axes.grid(axis="y")
    axes.margins(0.05, 0.1)
    # Reading the limits settles them, so nothing drawn later moves them.
    (left, right), (bottom, top), data = axes.get_xlim(), axes.get_ylim(), axes.dataLim
    if from_zero[0]:
        left, right = 0, max(right, 1.1 * data.x1)
    if from_zero[1]:
        bottom, top = bottom if data.y0 < 0 else 0, max(top, 1.1 * data.y1, LEAST_TOP)
    axes.set(xlim=(left, right), ylim=(bottom, top))


def _marked(estimates: Sequence[Estimate | None]) -> list[int]:
    """A few places, and each that has no neighbour to draw a line to."""
    step = math.ceil(len(estimates) / (2 * MOST_MARKERS))
    padded = [None, *estimates, None]
    return [
        place
        for place in range(len(estimates))
        if place % step == 0 or not (padded[place] or padded[place + 2])
    ]

"""A panel of one figure against the values of one option."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from loaderbench.analysis.stats import Estimate
from loaderbench.report.charts import canvas
from loaderbench.report.charts.curves import line_style
from loaderbench.report.document import Panel
from loaderbench.report.looks import Look

MOST_LABELS = 10
_CHARACTERS, _FAN = 48, 0.03


class Series(NamedTuple):
    """An estimate for each value of the option, or None where there is none."""

    look: Look
    estimates: Sequence[Estimate | None]


def against(
    title: str, option: str, values: Sequence[str], lines: Sequence[Series], top: float
) -> Panel:
    """Values are evenly spaced, since a grid usually doubles. A lower bound is hollow."""

    def draw(axes: Axes) -> None:
        for number, (look, estimates) in enumerate(lines):
            # Side by side, so that one whisker does not hide another.
            shift = (number - (len(lines) - 1) / 2) * min(_FAN, 0.3 / len(lines))
            known = [(at + shift, each) for at, each in enumerate(estimates) if each]
            x, y = [at for at, _ in known], [each.value for _, each in known]
            bounds = [n for n, (_, each) in enumerate(known) if each.high == math.inf]
            exact = [n for n in range(len(known)) if n not in bounds]
            style = line_style(look)
            axes.plot(x, y, markevery=exact, markersize=6, **style)
            if bounds:
                style.update(linestyle="none", mfc="none", mew=1.2)
                axes.plot(x, y, markevery=bounds, markersize=8, **style)
            for at, each in known:
                if each.low is not None and each.high is not None and math.isfinite(each.high):
                    ends = [each.low, min(each.high, 2 * top)]
                    axes.plot([at, at], ends, color=look.colour, lw=1, marker="_", markersize=5)
        shown = range(0, len(values), math.ceil(len(values) / MOST_LABELS))
        labels = [canvas.shortened(values[at], max(5, _CHARACTERS // len(shown))) for at in shown]
        axes.set_xticks(shown, labels)
        axes.set(xlim=(-0.35, len(values) - 0.65), ylim=(0, top))
        axes.set_xlabel(canvas.shortened(option, _CHARACTERS))
        axes.grid(axis="y")
        canvas.ticks(axes.yaxis)

    return canvas.panel(title, draw)


def top_of(estimates: Sequence[Estimate]) -> float:
    """An interval from two wild rounds runs off the edge, and does not flatten the rest."""
    most = max(estimate.value for estimate in estimates)
    highs = [e.high for e in estimates if e.high is not None and math.isfinite(e.high)]
    return 1.08 * min(1.5 * most, max([most, *highs]))

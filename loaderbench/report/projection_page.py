"""A projection's report, with its laws drawn on logarithmic axes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator

from loaderbench.analysis.power_law import PowerLaw
from loaderbench.analysis.projection import Projection
from loaderbench.analysis.scaling import Size
from loaderbench.report import projection as words
from loaderbench.report.charts import canvas
from loaderbench.report.document import Block, Chart, Heading, Panel, Paragraph
from loaderbench.report.looks import COLOURS, MARKERS, Look

FITTED, LEFT_OUT = Look(COLOURS[0], MARKERS[0]), Look(COLOURS[6], MARKERS[1])
PROJECTED = Look(COLOURS[5], MARKERS[5])
BAND_POINTS, MOST_TICKS = 30, 6


def blocks(found: Projection) -> Iterator[Block]:
    yield Heading(1, f"What a lower error takes: {found.subject}")
    yield Paragraph(words.answer(found), "lead")
    if far := words.reach(found):
        yield Paragraph(far)
    if found.metrics:
        yield words.needs_table(found)
    if assumed := " ".join(words.assumptions(found)):
        yield Paragraph(assumed, "aside")
    if found.loaders:
        yield Heading(2, "Loaders")
        yield words.loaders_table(found)
        yield Paragraph(words.loaders_aside(found), "aside")
    yield Heading(2, "Error against data")
    if laws := " ".join(words.laws(found)):
        yield Paragraph(laws)
    if found.fit:
        if any(size.error for size in found.fit.sizes):
            yield _chart(found)
        yield words.sizes_table(found)
    if found.models:
        yield Heading(2, "The step")
        yield words.models_table(found)
        yield Paragraph(
            "FLOPs are those of matrix products, convolutions and attention. Bytes are what each "
            "operator reads and writes, with no cache or fusion. Memory is the tensors' peak.",
            "aside",
        )


def _chart(found: Projection) -> Chart:
    fit, samples = found.fit, found.metrics.get("samples")
    assert fit
    to = samples.value if samples else None

    def error(value: float) -> str:
        return words.error(value, found)

    panels = [_panel("Error", fit.sizes, lambda size: size.error, fit.law, to, error)]
    if fit.model_law:
        own = found.model_exponent == fit.model_law.exponent
        title, show = "Parameters of the smallest model that fits", EngFormatter(sep="")
        law, to = fit.model_law, to if own else None
        panels.append(_panel(title, fit.sizes, lambda size: size.fitting, law, to, show))
    key = {
        "fitted": FITTED if fit.law else None,
        "left out": LEFT_OUT if fit.within("power law") != fit.sizes else None,
        "projected": PROJECTED if samples else None,
    }
    caption = "Both axes are logarithmic, so a power law is a line."
    if fit.law:
        caption += " The band is its 95% interval, and dashes are extrapolation."
    return Chart("scaling", caption, panels, [(n, look) for n, look in key.items() if look], False)


def _panel(
    title: str,
    sizes: Sequence[Size],
    height: Callable[[Size], float | None],
    law: PowerLaw | None,
    projected: float | None,
    show: Callable[[float], str],
) -> Panel:
    def draw(axes: Axes) -> None:
        def mark(x: Any, y: Any, look: Look, size: float) -> None:
            axes.plot(x, y, marker=list(look.marker), color=look.colour, ms=size, mew=0, ls="")

        axes.set(xscale="log", yscale="log", xlabel="training samples")
        inside = [size for size in sizes if size.regime == "power law" and height(size)]
        outside = [size for size in sizes if size.regime != "power law" and height(size)]
        for group, look in ((inside, FITTED), (outside, LEFT_OUT)):
            mark([size.samples for size in group], list(map(height, group)), look, 6)
        if law:
            first, last = inside[0].samples, inside[-1].samples
            reach = [min(first, projected or first), max(last, projected or last)]
            for ends, dashes in (([first, last], "-"), (reach, (0, (3, 2)))):
                y = [law.at(end).value for end in ends]
                axes.plot(ends, y, color=FITTED.colour, linestyle=dashes, zorder=1)
            if projected:
                mark(projected, law.at(projected).value, PROJECTED, 13)
            axes.margins(0.06, 0.15)
            axes.set_ylim(axes.get_ylim())  # so that a wide band does not flatten the points
            x = np.geomspace(reach[0], reach[1], BAND_POINTS)
            band = [law.at(each) for each in x]
            low, high = np.array([(each.low, each.high) for each in band]).T
            axes.fill_between(x, low, high, color=FITTED.colour, alpha=0.15, linewidth=0)
        axes.grid(axis="y")
        _ticks(axes.xaxis, EngFormatter(sep=""))
        _ticks(axes.yaxis, show)

    return canvas.panel(title, draw)


def _ticks(axis: Axis, show: Callable[[float], str]) -> None:
    low, high = axis.get_view_interval()
    if high < 8 * low:
        canvas.ticks(axis)
    else:
        steps = (1, 2, 5) if high < 100 * low else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=MOST_TICKS))
    axis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))
    axis.set_minor_locator(NullLocator())

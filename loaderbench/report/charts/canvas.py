"""Matplotlib axes in the report's style, and their SVG."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from loaderbench.report.document import Panel

WIDTH = 360  # in points: about a phone's width, so that text keeps its size there
# report.css finds these by their value, and swaps them in its dark theme.
INK, MUTED, GRID = "#1c2128", "#59636e", "#e2e6ea"
_TOP, _RIGHT = 30, 12
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "loaderbench",
    "text.parse_math": False,
    "font.size": 10.5,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "lines.linewidth": 1.6,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelsize": 10 for axis in "xy"},
    "ytick.major.size": 0,
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_NEEDLESS = re.compile(r"""(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?|(?<=\d\.\d\d)\d+""")


def panel(
    title: str,
    draw: Callable[[Axes], None],
    height: float = 250,
    left: float = 46,
    foot: float = 40,
) -> Panel:
    """Margins are fixed, since Matplotlib's layout engines draw everything twice."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The reader's browser sets the text, with fonts that Matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(WIDTH / 72, height / 72))
        box = (left / WIDTH, foot / height, 1 - (left + _RIGHT) / WIDTH, 1 - (foot + _TOP) / height)
        figure.text(2 / WIDTH, 1 - 14 / height, shortened(title, 52), weight="bold", size=11.5)
        draw(figure.add_axes(box))
        stream = io.StringIO()
        figure.savefig(stream, format="svg", transparent=True)
    return Panel(title, _inside(stream.getvalue()), WIDTH, height)


def ticks(axis: Axis, suffix: str = "") -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _number(value) + suffix))


def printable(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return _UNPRINTABLE.sub(" ", text)


def shortened(text: str, most: int) -> str:
    """The middle goes, since specs of one library differ at their ends."""
    if len(text) > most:
        text = f"{text[: most // 3]}…{text[-(most - most // 3 - 1) :]}"
    return printable(text)


def _number(value: float) -> str:
    for suffix, scale in (("M", 1e6), ("k", 1e3)):
        if abs(value) >= 10 * scale or (suffix == "M" and abs(value) >= scale):
            return f"{value / scale:g}{suffix}"
    return f"{value:z,.6f}".rstrip("0").rstrip(".").replace("-", "−")


def _inside(svg: str) -> str:
    def tidy(tag: re.Match[str]) -> str:
        return _NEEDLESS.sub("", " ".join(tag[0].split()))

    # Matplotlib's first definitions are a style for every element, which would reach the page's.
    body = svg.partition("</defs>")[2].rpartition("</svg>")[0]
    return re.sub(r"<[^>]+>", tidy, re.sub(r">\s+<", "><", body)).strip()

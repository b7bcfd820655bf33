"""A report's blocks as one HTML page, and as Markdown with its image files."""

import base64
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import assert_never

from jinja2 import Environment, PackageLoader, StrictUndefined

from loaderbench.report import markdown
from loaderbench.report.charts.canvas import WIDTH, printable
from loaderbench.report.document import (
    Block,
    Bullets,
    Chart,
    Code,
    Heading,
    Paragraph,
    Picture,
    Table,
)

CHARTS = "charts"
_MARGIN, _KEY_LINE, _KEY_INDENT, _CHARACTER = 12, 16, 34, 6.4  # in a panel's units

_templates = Environment(
    loader=PackageLoader("loaderbench.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_templates.filters["kind"] = lambda block: type(block).__name__
# A long spec wraps between its options, and not inside one.
_templates.filters["pieces"] = re.compile(r"(?<=[\[,])(?=[^\W\d])").split
_templates.filters["printable"] = printable
_templates.filters["base64"] = lambda content: base64.b64encode(content).decode()


def as_html(blocks: Sequence[Block]) -> str:
    return _templates.get_template("report.html").render(blocks=blocks)


def as_markdown(blocks: Sequence[Block]) -> tuple[str, dict[str, bytes]]:
    """The text, and the files that it expects in `CHARTS`, by name."""
    parts, files = [], {}
    seen: Counter[str] = Counter()
    for block in blocks:
        if not isinstance(block, Chart | Picture):
            parts.append(_text(block))
            continue
        seen[block.name] += 1
        stem = block.name if seen[block.name] == 1 else f"{block.name}-{seen[block.name]}"
        if isinstance(block, Chart):
            name, content = f"{stem}.svg", _sheet(block).encode()
        else:
            name, content = f"{stem}.{block.format}", block.content
        files[name] = content
        parts += [f"![{block.name}]({CHARTS}/{name})", f"*{markdown.escape(block.caption)}*"]
    return "\n\n".join(parts) + "\n", files


def _text(block: Heading | Paragraph | Bullets | Table | Code) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {markdown.escape(text)}"
        case Paragraph(text, role):
            return f"**{markdown.escape(text)}**" if role == "lead" else markdown.escape(text)
        case Bullets(items):
            return "\n".join(f"- {markdown.escape(item)}" for item in items)
        case Table(header, rows, left, _, fold):
            table = markdown.table(header, rows, left)
            if fold:
                return f"<details><summary>{fold}</summary>\n\n{table}\n\n</details>"
            return table
        case Code(text, language):
            return markdown.code(text, language)
        case _:
            assert_never(block)


def _sheet(chart: Chart) -> str:
    """A chart as one image with its key, on white, so that it reads on a site of any theme."""
    across = min(2, len(chart.panels))
    width, y = across * (WIDTH + _MARGIN) + _MARGIN, float(_MARGIN)
    panels = []
    for start in range(0, len(chart.panels), across):
        line = chart.panels[start : start + across]
        panels += [(_MARGIN + n * (WIDTH + _MARGIN), y, panel) for n, panel in enumerate(line)]
        y += max(panel.height for panel in line) + _MARGIN
    key, x = [], float(_MARGIN)
    for name, look in chart.key:
        lines = textwrap.wrap(name, int((width - 2 * _MARGIN - _KEY_INDENT) / _CHARACTER)) or [""]
        needed = _KEY_INDENT + _CHARACTER * len(lines[0]) + _MARGIN
        if x > _MARGIN and (x + needed > width or len(lines) > 1):
            x, y = _MARGIN, y + _KEY_LINE
        key.append((x, y, lines, look))
        x, y = (width if len(lines) > 1 else x + needed), y + _KEY_LINE * (len(lines) - 1)
    height = y + (_KEY_LINE + _MARGIN if key else 0)
    return _templates.get_template("chart.svg").render(
        chart=chart, width=width, height=height, panels=panels, key=key, step=_KEY_LINE
    )

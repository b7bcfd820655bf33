"""A report's blocks, in no format yet. Every string is plain text, except a panel's drawing."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from loaderbench.report.looks import Look


class Heading(NamedTuple):
    level: int
    text: str


class Paragraph(NamedTuple):
    """A "lead" is an answer, and an "aside" says how to read what is next to it."""

    text: str
    role: Literal["plain", "lead", "aside"] = "plain"


class Bullets(NamedTuple):
    items: list[str]


class Table(NamedTuple):
    """Its first `left` columns are text. `looks` go with the rows. `fold` is a title to open."""

    header: list[str]
    rows: list[list[str]]
    left: int = 1
    looks: Sequence[Look] = ()
    fold: str = ""


class Panel(NamedTuple):
    """One set of axes. `drawing` is the inside of an SVG element, and sizes are in its units."""

    title: str
    drawing: str
    width: float
    height: float


class Chart(NamedTuple):
    """Panels, two abreast where there is room, above one key. `name` is for its file."""

    name: str
    caption: str
    panels: list[Panel]
    key: Sequence[tuple[str, Look]] = ()
    lines: bool = True  # whether the key shows each look's line


class Picture(NamedTuple):
    name: str
    caption: str
    content: bytes
    format: Literal["png", "jpeg"]


class Code(NamedTuple):
    text: str
    language: Literal["sh", "python"] = "sh"


Block = Heading | Paragraph | Bullets | Table | Chart | Picture | Code

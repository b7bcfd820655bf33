"""Plain text and tables on a terminal."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.console import Console
from rich.table import Table
from rich.text import Text

from loaderbench.report import document

WIDTH = 100
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def make_console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    return console


def text(content: str, style: str = "") -> Text:
    """Users' text stays text: neither markup nor escape sequences."""
    return Text(content.translate(_CONTROLS), style)


def plain_table(*titles: str, left: int) -> Table:
    """Its first `left` columns are text, which may wrap, and the rest figures."""
    table = Table(box=None, padding=(0, 0, 0, 2), pad_edge=False, header_style="bold")
    for number, title in enumerate(titles):
        justify = "left" if number < left else "right"
        table.add_column(text(title), justify=justify, no_wrap=number >= left, overflow="fold")  # type: ignore[arg-type]
    return table


def show_table(table: document.Table, console: Console, styles: Sequence[str] = ()) -> None:
    """`styles` go with the rows. A table with no rows is left out."""
    drawn = plain_table(*table.header, left=table.left)
    for row, style in zip_longest(table.rows, styles):
        drawn.add_row(*map(text, row), style=style)
    if table.rows:
        console.print(drawn, "")

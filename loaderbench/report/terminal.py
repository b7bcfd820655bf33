"""Results in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from loaderbench.analysis.summary import Summary
from loaderbench.report import figures, sentences

WIDTH = 100
NARROWEST_NAME = 10
_STYLES = {"failed": "red", "unfair": "red", "missed": "yellow", "skipped": "dim"}
_MARKS = {"pass": ("ok", "green"), "note": ("note", "yellow"), "fail": ("FAIL", "red")}
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    return console


def text(content: str, style: str = "") -> Text:
    """Users' text stays text: neither markup nor escape sequences."""
    return Text(content.translate(_CONTROLS), style)


def plain_table(*titles: str, left: int = 1, gap: int = 2) -> Table:
    """Its first `left` columns are text, which may wrap, and the rest figures."""
    table = Table(box=None, padding=(0, 0, 0, gap), pad_edge=False, header_style="bold")
    for number, title in enumerate(titles):
        justify = "left" if number < left else "right"
        table.add_column(text(title), justify=justify, no_wrap=number >= left, overflow="fold")  # type: ignore[arg-type]
    return table


def show_comparison(summary: Summary, console: Console) -> None:
    console.print(text(sentences.setting(summary.result), "bold"), end="\n\n")
    console.print(_ranking(summary, console.width), "")
    answer = [sentences.verdict(summary), *sentences.order_changes(summary)]
    console.print(text(" ".join(answer), "bold"))
    for row, remark in sentences.row_remarks(summary):
        console.print(text(f"{row.spec} {remark}", _STYLES.get(row.status, "")))
        if row.entry.failure and row.entry.failure.log and summary.path:
            console.print(text(f"  Log: {summary.path / row.entry.failure.log}"), soft_wrap=True)
    for caveat in sentences.caveats(summary):
        console.print(text(caveat, "yellow"))
    console.print()
    details = [
        *sentences.setups(summary),
        sentences.ceiling(summary),
        *sentences.conversion(summary),
        sentences.audit(summary),
    ]
    for detail in filter(None, details):
        console.print(text(detail, "dim"))


def _ranking(summary: Summary, width: int) -> Table:
    rows = [*summary.ranking, *summary.unranked]
    columns = [[c.title, *map(c.cell, rows)] for c in figures.ranking_columns(summary)]

    def needed(gap: int) -> int:
        return NARROWEST_NAME + sum(gap + max(map(len, column)) for column in columns)

    while needed(1) > width and len(columns) > 3:  # A figure is dropped whole, never cut short.
        columns.pop()
    table = plain_table("loader", *(c[0] for c in columns), gap=2 if needed(2) <= width else 1)
    for number, row in enumerate(rows, 1):
        best = row.versus is not None and row.versus.relation != "behind"
        style = "green" if best else _STYLES.get(row.status, "")
        table.add_row(text(row.spec), *(text(column[number]) for column in columns), style=style)
    return table


def show_audit(summary: Summary, console: Console) -> None:
    for row in summary.loaders:
        outcome = "fair, with a note" if row.notes else "fair"
        if row.status != "ok" or row.entry.pipeline:
            outcome = row.status if row.status != "ok" else "unaudited: a plain function has no ids"
        console.print(text(f"{row.spec}: {outcome}", f"bold {_STYLES.get(row.status, '')}"))
        if row.status in ("failed", "skipped"):
            console.print(text(f"  {row.reason}"))
        table = plain_table("", "", "", "", left=4)
        table.show_header = False
        for check in row.checks:
            table.add_row("", text(*_MARKS[check.outcome]), text(check.name), text(check.detail))
        console.print(table, "")

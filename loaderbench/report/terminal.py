"""Results in the terminal."""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.tuned import tunings
from loaderbench.analysis.workload_grid import Grid
from loaderbench.report import advice, figures, sentences
from loaderbench.report.axes import axis_sentences
from loaderbench.report.console import plain_table, text
from loaderbench.report.study import show_study

NARROWEST_NAME = 10
_STYLES = {"failed": "red", "unfair": "red", "missed": "yellow", "skipped": "dim"}
_MARKS = {
    "unjudged": ("not judged", "dim"),
    "pass": ("ok", "green"),
    "note": ("note", "yellow"),
    "fail": ("FAIL", "red"),
}


def show_comparison(summary: Summary, console: Console) -> None:
    console.print(text(sentences.setting(summary.result), "bold"), end="\n\n")
    console.print(*_ranking(summary, console.width), sep="\n", end="\n\n")
    answer = [sentences.verdict(summary), *sentences.order_changes(summary)]
    console.print(text(" ".join(answer), "bold"))
    for row, remark in sentences.row_remarks(summary):
        console.print(text(f"{row.spec} {remark}", _STYLES.get(row.status, "")))
        if row.entry.failure and row.entry.failure.log and summary.path:
            console.print(text(f"  Log: {summary.path / row.entry.failure.log}"), soft_wrap=True)
    for caveat in sentences.caveats(summary):
        console.print(text(caveat, "yellow"))
    for line in [
        *sentences.extras(summary),
        *axis_sentences(summary),
        *advice.bottlenecks(summary),
    ]:
        console.print(text(line))
    _show_tunings(summary, console)
    console.print()
    details = [
        *sentences.setups(summary),
        sentences.ceiling(summary),
        *sentences.conversion(summary),
        sentences.audit(summary),
    ]
    for detail in filter(None, details):
        console.print(text(detail, "dim"))


def show_grid(grid: Grid, console: Console) -> None:
    if grid.study:
        show_study(grid.study, console)
        caveats = (caveat for summary in grid.summaries for caveat in sentences.caveats(summary))
        for caveat in dict.fromkeys(caveats):
            console.print(text(caveat, "yellow"))
        for summary in grid.summaries:
            if lines := [*sentences.extras(summary), *advice.bottlenecks(summary)]:
                console.print(text(f"{summary.result.workload.spec}: {' '.join(lines)}", "dim"))
        return
    for summary in grid.summaries:
        show_comparison(summary, console)
        console.print()


def _show_tunings(summary: Summary, console: Console) -> None:
    if not (found := tunings(summary)):
        return
    headline = figures.ranking_columns(summary)[0]
    console.print(text(f"\nDefault → tuned, {headline.title}, on fresh trials:", "bold"))
    for tuning in found:
        rows = [tuning.default] + [tuning.found] * (tuning.found is not tuning.default)
        change = " → ".join(f"{row.spec} {headline.cell(row)}" for row in rows)
        console.print(text(f"  {change}: {advice.outcome(tuning)}. Tried {advice.effort(tuning)}."))
    if specs := advice.to_paste(summary):
        console.print(text(f"For compare: {specs}", "bold"), soft_wrap=True)


def _ranking(summary: Summary, width: int) -> Iterator[Text]:
    rows = [*summary.ranking, *summary.unranked]
    columns = [[c.title, *map(c.cell, rows)] for c in figures.ranking_columns(summary)]
    columns = [column for column in columns if set(column[1:]) != {figures.ABSENT}]
    names = ["loader", *(row.spec for row in rows)]

    def room(gap: int) -> int:
        return width - sum(gap + max(map(len, column)) for column in columns)

    while room(1) < NARROWEST_NAME and len(columns) > 3:  # A figure is dropped, never cut short.
        columns.pop()
    gap = 2 if room(2) >= max(map(cell_len, names)) else 1
    name_width = min(room(gap), max(map(cell_len, names)))
    styles = ["bold", *(_style(row) for row in rows)]
    for number, (name, style) in enumerate(zip(names, styles, strict=True)):
        if cell_len(name) > name_width:  # A long name gets a line of its own.
            yield text(name, style)
            name = ""
        cells = (column[number].rjust(gap + max(map(len, column))) for column in columns)
        yield text(set_cell_size(name, name_width) + "".join(cells), style)


def _style(row: Row) -> str:
    return (
        "green" if row.versus and row.versus.relation != "behind" else _STYLES.get(row.status, "")
    )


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

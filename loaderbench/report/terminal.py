"""Results in the terminal."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from loaderbench import units
from loaderbench.analysis.gains import joint_gains
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Versus
from loaderbench.analysis.study import Study
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.tuned import tunings
from loaderbench.analysis.workload_grid import Grid
from loaderbench.report import advice, figures, remote, sentences, study
from loaderbench.report.axes import axis_sentences, gain_sentences
from loaderbench.report.caveats import caveats, row_remarks
from loaderbench.report.console import plain_table, show_table, text
from loaderbench.report.document import Table
from loaderbench.report.verdicts import study_verdict, verdict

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
    _show_rows([*summary.ranking, *summary.unranked], figures.ranking_columns(summary), console)
    answer = [verdict(summary), *sentences.simplest(summary), *sentences.order_changes(summary)]
    console.print(text(" ".join(answer), "bold"))
    for row, remark in row_remarks(summary):
        console.print(text(f"{row.label} {remark}", _STYLES.get(row.status, "")))
        if row.entry.failure and row.entry.failure.log and summary.path:
            console.print(text(f"  Log: {summary.path / row.entry.failure.log}"), soft_wrap=True)
    for caveat in caveats(summary):
        console.print(text(caveat, "yellow"))
    for line in [
        *sentences.extras(summary),
        *axis_sentences(summary),
        *advice.bottlenecks(summary),
    ]:
        console.print(text(line))
    _show_tunings(summary, console)
    console.print()
    _show_storage_and_ranks(summary, console)
    setups, conversion = list(sentences.setups(summary)), list(sentences.conversion(summary))
    if len(setups) > sentences.MOST_SETUPS:
        _show_setups(summary, console)
        setups = conversion = []
    details = [*setups, sentences.ceiling(summary), *conversion, sentences.audit(summary)]
    for detail in filter(None, details):
        console.print(text(detail, "dim"))


def show_grid(grid: Grid, console: Console) -> None:
    if grid.study:
        _show_study(grid.study, console)
        for summary in grid.summaries:
            if lines := [*sentences.extras(summary), *advice.bottlenecks(summary)]:
                console.print(text(f"{summary.result.workload.spec}: {' '.join(lines)}", "dim"))
            if summary.result.plan.storage or summary.result.plan.ranks > 1:
                console.print(text(f"\n{summary.result.workload.spec}", "bold"))
                _show_storage_and_ranks(summary, console)
        return
    for summary in grid.summaries:
        show_comparison(summary, console)
        console.print()


def _show_study(found: Study, console: Console) -> None:
    console.print(text(study.subject(found), "bold"), end="\n\n")
    header, *lines = study.table(found)
    show_table(Table(header, lines), console, [_style(s.row, s.versus) for s in found.ranking])
    console.print(text(study_verdict(found), "bold"))
    for sentence in gain_sentences(joint_gains(found.points)):
        console.print(text(sentence))
    for remark in study.remarks(found):
        console.print(text(remark, "yellow"))
    console.print(text(" ".join(study.how_to_read(found)), "dim"))


def _show_storage_and_ranks(summary: Summary, console: Console) -> None:
    plan, rows = summary.result.plan, [*summary.ranking, *summary.unranked]
    if remote_rows := [row for row in rows if "remote_bytes" in row.metrics]:
        _show_rows(remote_rows, figures.storage_columns(), console, plain=True)
        for finding in remote.findings(summary):
            console.print(text(finding))
        console.print(text(remote.how_to_read(summary), "dim"), end="\n\n")
    if scaled := [row for row in rows if "scaling_efficiency" in row.metrics]:
        _show_rows(scaled, figures.scaling_columns(plan.ranks), console, plain=True)
        console.print(text(sentences.scaling(summary), "dim"), end="\n\n")


def _show_setups(summary: Summary, console: Console) -> None:
    rows = [r for r in [*summary.ranking, *summary.unranked] if r.trials and not r.entry.pipeline]
    columns = [
        figures.Column("loader", lambda row: row.label),
        *figures.setup_columns(summary.result.plan.ranks),
        figures.conversion_column("conversion", "prepare_s", units.duration),
        figures.column("on disk", "disk_bytes", units.size),
    ]
    header, *lines = figures.lines(rows, columns)
    show_table(Table(header, lines, left=3), console, ["dim"] * len(lines))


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


def _show_rows(
    rows: Sequence[Row], wanted: Sequence[figures.Column], console: Console, plain: bool = False
) -> None:
    """A `plain` table is not the ranking, so the best are not marked in it."""
    columns = figures.filled(rows, wanted)
    names = ["loader", *(row.label if plain else figures.name(row) for row in rows)]

    def room(gap: int) -> int:
        return console.width - sum(gap + max(map(len, column)) for column in columns)

    while room(1) < NARROWEST_NAME and len(columns) > 3:  # A figure is dropped, never cut short.
        columns.pop()
    gap = 2 if room(2) >= max(map(cell_len, names)) else 1
    name_width = min(room(gap), max(map(cell_len, names)))
    styles = ["bold", *(_style(row, None if plain else row.versus) for row in rows)]
    for number, (name, style) in enumerate(zip(names, styles, strict=True)):
        if cell_len(name) > name_width:  # A long name gets a line of its own.
            console.print(text(name, style))
            name = ""
        cells = (column[number].rjust(gap + max(map(len, column))) for column in columns)
        console.print(text(set_cell_size(name, name_width) + "".join(cells), style))
    console.print()


def _style(row: Row, versus: Versus | None) -> str:
    return "green" if versus and versus.relation != "behind" else _STYLES.get(row.status, "")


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

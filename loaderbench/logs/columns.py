"""Finding a table's header, and its columns of time and score."""

import re
from itertools import chain
from typing import NamedTuple

from loaderbench import units
from loaderbench.delimited import split_table
from loaderbench.errors import UsageError, unknown
from loaderbench.logs import cells, names
from loaderbench.logs.log import Choices

EXPECTED = (
    "Expected an MLPerf log, or a table with a header that names a time and a score, "
    'such as "seconds,accuracy".'
)
DAWNBENCH_SCORES = ("top5accuracy", "top1accuracy", "f1score")  # ImageNet is judged on the first
_SUMMARY = re.compile(r"(?i)\W*(grand |sub)?(totals?|sum|mean|average|best|max|min)\b")
_RUN_TOGETHER = re.compile(r"\d[\d.%]*[\s,;|][\d\s.,;|%]+")
_SPLIT_NAMES = ("split", "phase", "mode", "stage", "set", "subset")
_SERIES_NAMES = ("run", "runid", "runname", "seed", "trial", "model", "metric", "tag")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet(NamedTuple):
    """Each row has as many cells as the header."""

    header: list[str]
    rows: list[Row]

    def column(self, name: str) -> list[str]:
        if self.header.count(name) > 1:
            raise UsageError(f'several columns are named "{name}". Rename all but one.')
        index = self.header.index(name)
        return [row.cells[index] for row in self.rows]

    def dawnbench_score(self) -> str | None:
        spellings = {names.plain(name): name for name in self.header}
        scores = [spellings[name] for name in DAWNBENCH_SCORES if name in spellings]
        return scores[0] if scores and "hours" in spellings else None


def read_sheet(text: str, choices: Choices) -> Sheet:
    """Titles and settings may come first. The header is the last row above the data to be one."""
    table = (Row(line, row) for line, row in split_table(text, _has_values) if any(row))
    header: list[str] = []
    rows: list[Row] = []
    clocks: list[int] = []
    for row in table:
        if sum(map(bool, row.cells)) > 1 and not any(map(cells.is_value, row.cells)):
            if (found := _clocks(row.cells, choices)) or not (clocks or rows):
                header, rows, clocks = row.cells, [], found
        elif header:
            rows.append(row)
            if any(cells.is_value(row.cells[n]) for n in clocks if n < len(row.cells)):
                break
    if header and not clocks:  # Say what is lacking, before any fault in the rows.
        time_column(Sheet(header, []), choices)
    numeric = {n for row in rows[-1:] for n, cell in enumerate(row.cells) if cells.is_value(cell)}
    rows = [
        Row(row.line, _fitted(*row, len(header)))
        for row in chain(rows, table)
        if _is_data(*row, header, numeric)
    ]
    if not rows:
        raise UsageError(f"found no scores in it. {EXPECTED}")
    return _one_series(Sheet(header, rows))


def _clocks(header: list[str], choices: Choices) -> list[int]:
    if choices.time:
        chosen = [n for n, name in enumerate(header) if _alike(name, choices.time)]
        if chosen:
            return chosen
    return [n for n, name in enumerate(header) if names.is_clock(name)]


def _has_values(row: list[str]) -> bool:
    return sum(map(cells.is_value, row)) > 1


def _is_data(line: int, row: list[str], header: list[str], numeric: set[int]) -> bool:
    """Not a remark, nor a summary, whose word stands in a column of numbers."""
    if any("\n" in cell and re.search(r"\n\W?\d", cell) for cell in row):
        raise UsageError(f"a quotation mark before line {line} is not closed, and hides rows.")
    index, first = next((index, cell) for index, cell in enumerate(row) if cell)
    if any(map(cells.is_value, row)):
        return not (first.startswith("#") or (index in numeric and _SUMMARY.match(first)))
    if row != header and sorted(row) == sorted(header):
        raise UsageError(f"line {line} repeats the header in another order. Keep to one order.")
    if _RUN_TOGETHER.fullmatch(first):
        raise UsageError(f"line {line} is not separated as the others are.")
    return False


def _one_series(sheet: Sheet) -> Sheet:
    """A long table has a row for each split, metric or run. Training rows can simply go."""
    for name in sheet.header:
        if names.plain(name) not in (*_SPLIT_NAMES, *_SERIES_NAMES):
            continue
        kinds = set(sheet.column(name)) - {""}
        if names.plain(name) in _SPLIT_NAMES:
            if not (kinds := set(filter(names.is_held_out, kinds))):
                continue
            pairs = zip(sheet.rows, sheet.column(name), strict=True)
            sheet = sheet._replace(rows=[row for row, kind in pairs if kind in kinds])
        # A column named "metric" may hold the scores themselves.
        if len(kinds) > 1 and not (
            names.plain(name) == "metric" and any(map(cells.is_value, kinds))
        ):
            raise UsageError(
                f'"{name}" shows that it holds several runs or series. Give each its own file.'
            )
    return sheet


def _fitted(line: int, row: list[str], width: int) -> list[str]:
    if any(row[width:]):
        raise UsageError(
            f"line {line} has more cells than the header's {width}. If this is a table of time "
            "and score, name every column, and quote any value that holds the separator."
        )
    return (row + [""] * width)[:width]


def time_column(sheet: Sheet, choices: Choices) -> str:
    if choices.time:
        return named(choices.time, sheet.header, "column")
    found = [name for name in sheet.header if names.is_clock(name) and any(sheet.column(name))]
    # Dates do not say when the run began, so any other clock is better.
    elapsed = [
        name
        for name in found
        if not cells.is_date(cells.time(next(filter(None, sheet.column(name))), "."))
        and "date" not in names.words(name)
    ]
    return _only(elapsed or found, sheet, "the time since the run began", "--time")


def score_column(sheet: Sheet, time: str, choices: Choices) -> str:
    if choices.score:
        name = named(choices.score, sheet.header, "column")
        if name == time:
            raise UsageError(f'"{name}" cannot be both the time and the score.')
        return name
    numeric = [
        name
        for index, name in enumerate(sheet.header)
        if name != time and any(cells.is_value(row.cells[index]) for row in sheet.rows)
    ]
    return sheet.dawnbench_score() or _only(
        names.likely_scores(numeric), sheet, "the score", "--score"
    )


def named(wanted: str, known: list[str], what: str) -> str:
    """As spelt, or else whatever the letter case and punctuation."""
    alike = [name for name in known if _alike(name, wanted)]
    if wanted not in known and len(alike) != 1:
        raise unknown(what, wanted, filter(None, known))
    return wanted if wanted in known else alike[0]


def _alike(name: str, wanted: str) -> bool:
    return bool(name) and names.plain(name) == names.plain(wanted)


def _only(found: list[str], sheet: Sheet, what: str, option: str) -> str:
    if len(found) == 1:
        return found[0]
    shown = [f'"{name[:40]}"' for name in (found or sheet.header)[:12] if name]
    doubt = "could each be" if found else "are its columns, and none is plainly"
    raise UsageError(f"{units.listed(shown)} {doubt} {what}. Name one with {option}.")

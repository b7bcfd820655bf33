"""Reading a table of a learning curve's points, as spreadsheets and scripts save it."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from loaderbench import units
from loaderbench.data.lists import reading
from loaderbench.delimited import Table, split_table
from loaderbench.errors import UsageError

MAX_TABLE_BYTES = 1_000_000
MAX_SIZES = 1000
EXPECTED = "Expected columns named samples and error (or accuracy), and optionally parameters."

# Each is matched against a title's words, in lower case and joined by spaces.
_ACCURACY = re.compile(r"\b(accuracy|acc|f1|map)\b")
_ERROR = re.compile(r"\b(errors?|err|loss|perplexity|wer|cer)\b")
_OTHER_SCORE = re.compile(r"\b(train|training|std|stdev|sd|standard|bar|margin|ci)\b")
_PARAMETERS = re.compile(r"\b(parameters?|params?|model size)\b|^p$")
_SAMPLES = re.compile(r"\b(samples|examples|images|tokens|words|size|n train)\b|^(n|m|data)$")
_OTHER_COUNT = re.compile(r"\b(batch|image|val|validation|test|per|seen)\b")
_SERIES = re.compile(r"^(model|series|domain|task|data ?set)( name)?$")
_UNIT = re.compile(r"[(\[]\s*(?:in )?(.*?)\s*[)\]]")
_SCALES = {"": 1, "k": 1e3, "thousands": 1e3, "m": 1e6, "millions": 1e6, "b": 1e9, "billions": 1e9}
_NUMBER = re.compile(r"([-+]?[\d.,]*\d\.?(?:e[-+]?\d+)?)([%kmb]?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_SUMMARY = re.compile(r"(?i)\W*(totals?|sum|mean|average)\b")


class Points(NamedTuple):
    """Rows of samples, error and parameters. With `percent`, the errors are shares of one."""

    rows: list[tuple[float, float, float | None]]
    percent: bool


class _Columns(NamedTuple):
    titles: list[str]
    samples: int
    score: int
    parameters: int | None


def read_points(file: Path) -> Points:
    with reading(file):
        with file.open("rb") as stream:
            content = stream.read(MAX_TABLE_BYTES + 1)
        if len(content) > MAX_TABLE_BYTES:
            raise UsageError(f"it is over {units.size(MAX_TABLE_BYTES)}, a table's limit.")
        text = unicodedata.normalize("NFKC", content.decode("utf-8-sig"))
        return _points(split_table("\n".join(text.splitlines()), _holds_a_point))


def _holds_a_point(cells: list[str]) -> bool:
    return sum(map(bool, map(_match, cells))) > 1 or all(_candidates(cells)[:2])


def _match(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(re.sub(r"(?<=\d)[ _'\u2019](?=\d{3}\b|[%kmb]$)", "", cell.lower()))


def _words(title: str) -> str:
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", " ", _UNIT.sub(" ", title))
    return " ".join(re.findall(r"[a-z\d]+", spaced.lower()))


def _candidates(titles: list[str]) -> tuple[list[int], list[int], list[int]]:
    """The columns that could hold the samples, the score and the parameters."""
    samples, scores, parameters = [], [], []
    for column, words in enumerate(map(_words, titles)):
        if _ERROR.search(words) or _ACCURACY.search(words):
            scores += [] if _OTHER_SCORE.search(words) else [column]
        elif _PARAMETERS.search(words):
            parameters.append(column)
        elif _SAMPLES.search(words) and not _OTHER_COUNT.search(words):
            samples.append(column)
    return samples, scores, parameters


def _columns(titles: list[str]) -> _Columns:
    def one(found: list[int], name: str) -> int:
        found = [column for column in found if _words(titles[column]) == name] or found
        if len(found) > 1:
            rivals = units.listed([f'"{titles[column]}"' for column in found])
            raise UsageError(f"{rivals} could each be the {name}. Keep one of them.")
        return found[0]

    samples, scores, parameters = _candidates(titles)
    model = one(parameters, "parameters") if parameters else None
    return _Columns(titles, one(samples, "samples"), one(scores, "error"), model)


def _points(table: Table) -> Points:
    columns, rows = _rows(table)
    _check_one_curve(columns, rows)
    scores = [(line, cells[columns.score]) for line, cells in rows]
    mark = "," if any("," in cell for _, cell in scores) else "."
    errors, percent = _errors(scores, columns.titles[columns.score], mark)

    def counts(column: int) -> list[float]:
        return [_count(line, cells[column], columns.titles[column], mark) for line, cells in rows]

    samples = counts(columns.samples)
    if len(set(samples)) > MAX_SIZES:
        raise UsageError(f"it has {len(set(samples)):,} sizes; the limit is {MAX_SIZES:,}.")
    models = [None] * len(rows) if columns.parameters is None else counts(columns.parameters)
    return Points(list(zip(samples, errors, models, strict=True)), percent)


def _rows(table: Table) -> tuple[_Columns, list[tuple[int, list[str]]]]:
    """Titles come before the header, and remarks, totals and the header again may follow."""
    columns = None
    rows: list[tuple[int, list[str]]] = []
    for line, cells in table:
        numbers = any(map(_match, cells))
        if not numbers and all(_candidates(cells)[:2]):
            if rows and columns and list(map(_words, cells)) != list(map(_words, columns.titles)):
                raise UsageError(f"line {line} starts a second table. Keep one.")
            columns = _columns(cells)
        elif columns and numbers and not any(map(_SUMMARY.match, cells)):
            width = len(columns.titles)
            if any(cells[width:]):
                raise UsageError(
                    f"line {line} has more than {width} cells. Name every column, and put "
                    "quotation marks around a number that holds the separator."
                )
            rows.append((line, cells + [""] * width))
    if not columns:
        raise UsageError(f"no row names the columns. {EXPECTED}")
    if not rows:
        raise UsageError("there are no points below the header.")
    return columns, rows


def _check_one_curve(columns: _Columns, rows: list[tuple[int, list[str]]]) -> None:
    for column, title in enumerate(columns.titles):
        sized = columns.parameters is not None and _words(title).startswith("model")
        several = len({cells[column].lower() for _, cells in rows} - {""}) > 1
        if _SERIES.match(_words(title)) and several and not sized:
            raise UsageError(
                f'the column "{title}" names several curves. Keep one, or give each model\'s size '
                "in a column named parameters."
            )


def _errors(scores: list[tuple[int, str]], title: str, mark: str) -> tuple[list[float], bool]:
    values, signs = zip(*(_number(*score, title, mark, ("", "%")) for score in scores), strict=True)
    accuracy = bool(_ACCURACY.search(_words(title)))
    named = bool(re.search(r"(?i)%|per ?cent|pct", title))
    hundreds = named or any(signs) or (accuracy and max(values) > 1)
    if any(signs) and not (all(signs) or named):
        raise UsageError(f'only some cells of "{title}" have a per cent sign. Write them alike.')
    shares = [value / 100 if hundreds else value for value in values]
    for (line, cell), share in zip(scores, shares, strict=True):
        if not 0 <= share <= (1 if accuracy else 1e12):
            raise UsageError(f'line {line} has "{cell}", which is out of range for "{title}".')
    percent = accuracy or hundreds or (max(shares) <= 1 and "loss" not in _words(title))
    return [1 - share for share in shares] if accuracy else shares, percent


def _count(line: int, cell: str, title: str, mark: str) -> float:
    unit = found[1].lower() if (found := _UNIT.search(title)) else ""
    unit = unit or next((w for w in _words(title).split()[1:] if w in _SCALES), "")
    if unit not in _SCALES and unit not in ("n", "count") and not _SAMPLES.search(unit):
        raise UsageError(f'"{title}" must be a count, or in thousands (k), millions (M) or B.')
    value, suffix = _number(line, cell, title, mark, ("", "k", "m", "b"))
    scale = _SCALES[suffix] * _SCALES.get(unit, 1)
    if scale == 1 and (grouped := _GROUPED.fullmatch(cell)) and grouped[1] == mark:
        raise UsageError(f'line {line} has "{cell}", which may or may not be in thousands.')
    if not 1 <= value * scale <= 1e18:
        raise UsageError(f'line {line} has "{cell}" for "{title}", which takes a count, as 5000.')
    return value * scale


def _number(
    line: int, cell: str, title: str, mark: str, suffixes: tuple[str, ...]
) -> tuple[float, str]:
    """`mark` is the table's decimal mark, so in a count the other one groups thousands."""
    if (found := _match(cell)) and found[2] in suffixes:
        whole, *fraction = found[1].split(mark)
        if "%" not in suffixes and _GROUPED.fullmatch(whole):
            whole = re.sub("[.,]", "", whole)
        try:
            return float(".".join([whole, *fraction])), found[2]
        except ValueError:
            pass
    shown = f'"{cell}"' if cell else "nothing"
    raise UsageError(f'line {line} has {shown} where "{title}" takes a number.')

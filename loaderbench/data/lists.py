"""Listing a CSV, TSV or JSON Lines file of paths and labels, as spreadsheets save them."""

import csv
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec
import numpy as np

from loaderbench import units
from loaderbench.data.listing import (
    IMAGE_SUFFIXES,
    TRAIN_NAMES,
    VAL_SPELLINGS,
    VALIDATION_NAMES,
    Listing,
    class_key,
    is_image,
)
from loaderbench.dataset import Names
from loaderbench.delimited import Table, split_table
from loaderbench.errors import UsageError

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
MAX_LIST_BYTES = 256_000_000
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "target", "classid")
SPLIT_COLUMNS = ("split", "set", "subset", "partition")
EXPECTED = "Expected a column of image paths, one named label, and optionally one named split."

SPLIT_SPELLINGS = dict.fromkeys(TRAIN_NAMES, "train") | dict.fromkeys(VAL_SPELLINGS, "val")
# What spreadsheets, pandas and databases write for a missing value; or a list of labels.
NOT_A_LABEL = re.compile(r"""(?i)(nan|null|#?n/a|<na>|#[a-z/0]+[!?]|[\[{]\s*["'\d\]}].*)?""")
MENTIONS_IMAGE = re.compile(rf"(?i)({'|'.join(map(re.escape, IMAGE_SUFFIXES))})\b")
TOTAL = re.compile(r"(?i)\W*(grand |sub)?totals?\b")


class Row(NamedTuple):
    line: int
    path: str
    label: str
    split: str


class _Columns(NamedTuple):
    path: int
    label: int
    split: int | None
    width: int


def list_file(file: Path) -> Listing:
    with reading(file):
        return _listing(file.parent, *read_rows(file))


def read_rows(file: Path) -> tuple[list[Row], list[str]]:
    """The rows that name an image, and what to tell the user."""
    text = list_text(file)
    return _rows(
        _json_table(text) if file.suffix.lower() in (".jsonl", ".ndjson") else _table(text)
    )


def list_text(file: Path) -> str:
    if (size := file.stat().st_size) > MAX_LIST_BYTES:
        limit = units.size(MAX_LIST_BYTES)
        raise UsageError(f"it is {units.size(size)}; a list may be at most {limit}.")
    return file.read_text(encoding="utf-8-sig")


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Puts the file's name on whatever goes wrong with it."""
    try:
        yield
    except UnicodeDecodeError:
        raise UsageError(f'{file} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror or error}.") from None
    except (UsageError, csv.Error) as error:
        raise UsageError(f"{file}: {error}") from None


def _table(text: str) -> Table:
    return split_table(text, lambda cells: len(cells) > 1 and any(map(is_image, cells)))


def _json_table(text: str) -> Table:
    keys: dict[str, None] = {}
    objects = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                fields = msgspec.json.decode(line, type=dict[str, Any])
            except msgspec.DecodeError as error:
                raise UsageError(f"line {number} is not a JSON object: {error}.") from None
            objects.append((number, {key.strip().lower(): value for key, value in fields.items()}))
            keys |= dict.fromkeys(objects[-1][1])
    yield 0, list(keys)
    for number, fields in objects:
        yield number, ["" if fields.get(key) is None else str(fields[key]).strip() for key in keys]


def _rows(table: Table) -> tuple[list[Row], list[str]]:
    table = ((line, cells) for line, cells in table if any(cells))
    header: list[str] = []
    pending: list[tuple[int, list[str]]] = []
    for line, cells in table:
        pending.append((line, cells))
        if any(map(is_image, cells)):
            break
        # Titles come first. The header is the last row to name the labels, or else the last row.
        if _names_labels(_plain(cells)) or not _names_labels(header):
            header, pending = _plain(cells), []
    else:
        raise UsageError(f"no row names an image file. {EXPECTED}")

    columns = _columns(header, cells)
    # Above the first image, a row with no path at all explains the columns.
    pending = [(line, cells) for line, cells in pending if any(cells[columns.path :][:1])]
    rows = [
        row
        for line, cells in chain(pending, table)
        if (any(map(is_image, cells)) or _plain(cells) != header)  # Joined files repeat it.
        and (row := _row(line, cells, columns))
    ]
    guessed = len(header) > 1 and not _names_labels(header)
    note = f"No column is named label, so the labels are from column {columns.label + 1}."
    return rows, [note] if guessed else []


def _plain(header: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", tidy(cell).lower()) for cell in header]


def _names_labels(header: list[str]) -> bool:
    return sum(map(bool, header)) > 1 and any(name in header for name in LABEL_COLUMNS)


def _columns(header: list[str], cells: list[str]) -> _Columns:
    """Which cells hold the path, the label and the split, from the header and the first row."""

    def named(names: tuple[str, ...]) -> int | None:
        name = next((name for name in names if name in header), None)
        if name and header.count(name) > 1:
            raise UsageError(f"several columns are named {name}. Rename all but one.")
        return header.index(name) if name else None

    paths = [column for column, cell in enumerate(cells) if is_image(cell)]
    if len(paths) > 1 and (chosen := named(("path", "filepath", "imagepath", "image"))) in paths:
        paths = [column for column in paths if column == chosen]
    if len(paths) > 1:
        raise UsageError("several columns hold image names. Name the right one path.")
    split = named(SPLIT_COLUMNS) if len(header) > 1 else None
    if _names_labels(header) and (label := named(LABEL_COLUMNS)) is not None:
        return _Columns(paths[0], label, split, len(header))

    others = [column for column, cell in enumerate(cells) if cell and column not in paths]
    if split is None and len(others) == 2:
        known = (*TRAIN_NAMES, *VALIDATION_NAMES)
        split = next((c for c in others[::-1] if cells[c].lower() in known), None)
    others = [column for column in others if column != split]
    if len(others) != 1:
        raise UsageError(f"cannot tell which column holds the labels. {EXPECTED}")
    return _Columns(paths[0], others[0], split, len(cells))


def _row(line: int, cells: list[str], columns: _Columns) -> Row | None:
    """Nothing for a remark or a total."""
    path, label, split = (
        cells[column] if column is not None and column < len(cells) else ""
        for column in (columns.path, columns.label, columns.split)
    )
    if any("\n" in cell and MENTIONS_IMAGE.search(cell) for cell in cells):
        raise UsageError(f"a quotation mark before line {line} is not closed, and hides rows.")
    if not is_image(path):
        text = " ".join(cells)
        if MENTIONS_IMAGE.search(text) or (label and not TOTAL.match(text)):
            raise UsageError(f'line {line} has "{path}" where the path of an image should be.')
        return None
    if any(cells[columns.width :]):
        raise UsageError(
            f"line {line} has more than {columns.width} cells. Name every column, and put "
            "quotation marks around a value that holds the separator."
        )
    # Through bytes, so that the name is the same under any locale.
    name = os.fsdecode(str(PurePosixPath(path.replace("\\", "/"))).encode())
    split = tidy(split).lower()
    return Row(line, name, tidy(label), SPLIT_SPELLINGS.get(split, split))


def tidy(cell: str) -> str:
    """With plain characters and spaces; and 3 for 3.0 or 3E+00, as spreadsheets may write it."""
    cell = " ".join(unicodedata.normalize("NFKC", cell).replace("\0", " ").split())
    # Not three places, since 1,000 and 1.000 may be a thousand.
    if re.fullmatch(r"-?\d{1,9}([.,](0|00|0{4,})|([.,]\d+)?[eE]\+0\d)", cell):
        number = float(cell.replace(",", "."))
        return str(int(number)) if number.is_integer() else cell
    return cell


def _listing(root: Path, rows: list[Row], notes: list[str]) -> Listing:
    rows, held_out, unused = _used(rows)
    spellings = {class_key(row.label): row.label for row in rows[::-1] if row.split != held_out}
    numbers = {key: number for number, key in enumerate(sorted(spellings))}
    if len(numbers) < 2:
        raise UsageError("the training rows must have at least two different labels.")
    for row in rows:
        if class_key(row.label) not in numbers:
            raise UsageError(
                f'line {row.line} has the label "{row.label}", as no training row does.'
            )
    notes = [*notes, *unused, *_doubtful_labels(rows, spellings)]
    rows.sort(key=lambda row: (numbers[class_key(row.label)], row.path))
    labels = np.array([numbers[class_key(row.label)] for row in rows])
    validation = np.array([row.split == held_out for row in rows])
    names, classes = Names(row.path for row in rows), [spellings[key] for key in numbers]
    return Listing(
        root, names, labels, classes, np.flatnonzero(~validation), np.flatnonzero(validation), notes
    )


def _used(rows: list[Row]) -> tuple[list[Row], str | None, list[str]]:
    """One row an image of the two splits in use, the validation split's name, and notes."""
    splits = Counter(row.split for row in rows)
    for row in rows:
        if row.split not in ("train", *VALIDATION_NAMES) and splits.keys() != {""}:
            raise UsageError(f'line {row.line} has the split "{row.split}". Use train or val.')
    labelled = {row.split for row in rows if row.label}  # A contest's test rows are not.
    held_out = next((name for name in VALIDATION_NAMES if name in labelled), None)
    used = ("", "train", held_out)
    notes = [
        f"Not used: {units.counted(count, 'row')} of {split}."
        for split, count in splits.items()
        if split not in used
    ]
    unique: dict[str, Row] = {}
    for row in (row for row in rows if row.split in used):
        if NOT_A_LABEL.fullmatch(row.label):
            found = f'"{row.label}" in place of one label' if row.label else "no label"
            raise UsageError(f"line {row.line} has {found} for {row.path}.")
        first = unique.setdefault(row.path, row)
        if (class_key(first.label), first.split) != (class_key(row.label), row.split):
            raise UsageError(f"lines {first.line} and {row.line} disagree about {row.path}.")
    if repeats := sum(splits[split] for split in splits if split in used) - len(unique):
        notes.append(f"Ignored {units.counted(repeats, 'repeated row')}.")
    return list(unique.values()), held_out, notes


def _doubtful_labels(rows: list[Row], spellings: dict[str, str]) -> Iterator[str]:
    """Notes on labels that may be slips of the hand."""
    labels = Counter(row.label for row in rows)
    merged = [label for label in labels if label != spellings[class_key(label)]]
    if merged:
        example = f'"{merged[0]}" is read as "{spellings[class_key(merged[0])]}"'
        yield f"Labels that differ only in letter case are one class: {example}."
    sizes = Counter(class_key(row.label) for row in rows)
    if lone := [spellings[key] for key, size in sizes.items() if size == 1]:
        count = units.counted(len(lone), "label")
        yield f'Found {count} with only one image, such as "{lone[0]}". Check the spelling.'

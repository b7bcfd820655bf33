"""Listing a CSV, TSV or JSON Lines file of paths and labels, as spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from loaderbench import units
from loaderbench.data.listing import TRAIN_NAMES, VALIDATION_NAMES, Listing, class_key, is_image
from loaderbench.dataset import Names
from loaderbench.errors import UsageError

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
MAX_LIST_BYTES = 256_000_000
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "target", "classid")
SPLIT_COLUMNS = ("split", "set", "subset", "partition")
EXPECTED = "Expected a column of image paths, one named label, and optionally one named split."

Table = Iterator[tuple[int, list[str]]]  # line numbers and cells


class _Row(NamedTuple):
    line: int
    path: str
    label: str
    split: str


def list_file(file: Path) -> Listing:
    if (size := file.stat().st_size) > MAX_LIST_BYTES:
        limit = units.size(MAX_LIST_BYTES)
        raise UsageError(f"{file} is {units.size(size)}; a list may be at most {limit}.")
    try:
        text = file.read_text(encoding="utf-8-sig")
        table = _json_table(text) if file.suffix.lower() in (".jsonl", ".ndjson") else _table(text)
        return _listing(file.parent, list(_rows(table)))
    except UnicodeDecodeError:
        raise UsageError(f'{file} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (UsageError, csv.Error, OSError) as error:
        raise UsageError(f"{file}: {error}") from None


def _table(text: str) -> Table:
    def read(delimiter: str) -> Table:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)

    def rows_understood(delimiter: str) -> int:
        rows = (cells for _, cells in islice(read(delimiter), 500))
        return sum(len(cells) > 1 and any(map(is_image, cells)) for cells in rows)

    return read(max("\t;,| ", key=rows_understood))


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


def _rows(table: Table) -> Iterator[_Row]:
    header: list[str] = []
    columns = None
    for line, cells in table:
        named = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
        if not any(cells) or named == header:
            continue
        if columns is None:
            if not any(map(is_image, cells)):  # A title, or the header, which is the last such row.
                header = header if set(header) & set(LABEL_COLUMNS) > set(named) else named
                continue
            columns = _columns(header, cells)
        path, label, split = (
            cells[column] if column is not None and column < len(cells) else ""
            for column in columns
        )
        if is_image(path) and label:
            yield _Row(line, path.replace("\\", "/"), _tidy(label), split.lower())
        elif is_image(path):
            raise UsageError(f"line {line} has no label for {path}.")
        elif label and not re.match(r"(?i)\W*(grand |sub)?total", " ".join(cells)):
            raise UsageError(f'line {line} has "{path}" where the path of an image should be.')
    if columns is None:
        raise UsageError(f"no row names an image file. {EXPECTED}")


def _columns(header: list[str], cells: list[str]) -> tuple[int, int, int | None]:
    """Which cells hold the path, the label and the split."""

    def named(names: tuple[str, ...]) -> int | None:
        return next((header.index(name) for name in names if name in header), None)

    paths = [column for column, cell in enumerate(cells) if is_image(cell)]
    if len(paths) > 1 and (chosen := named(("path", "filepath", "imagepath", "image"))) in paths:
        paths = [column for column in paths if column == chosen]
    if len(paths) > 1:
        raise UsageError("several columns hold image names. Name the right one path.")
    split, label = named(SPLIT_COLUMNS), named(LABEL_COLUMNS)
    if label is None:
        others = [column for column, cell in enumerate(cells) if cell and column not in paths]
        if split is None and len(others) == 2:
            known = (*TRAIN_NAMES, *VALIDATION_NAMES)
            split = next((c for c in others[::-1] if cells[c].lower() in known), None)
        others = [column for column in others if column != split]
        if len(others) != 1:
            raise UsageError(f"cannot tell which column holds the labels. {EXPECTED}")
        label = others[0]
    return paths[0], label, split


def _tidy(label: str) -> str:
    """A spreadsheet may write the class 3 as 3.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(label.split()))


def _listing(root: Path, rows: list[_Row]) -> Listing:
    splits = Counter(row.split for row in rows)
    for row in rows:
        if row.split not in (*TRAIN_NAMES, *VALIDATION_NAMES) and set(splits) != {""}:
            raise UsageError(f'line {row.line} has the split "{row.split}". Use train or val.')
    held_out = next((name for name in VALIDATION_NAMES if name in splits), None)
    used = ("", *TRAIN_NAMES, held_out)
    notes = [
        f"Not used: {n:,} rows of {split}." for split, n in splits.items() if split not in used
    ]

    unique: dict[str, _Row] = {}
    for row in (row for row in rows if row.split in used):
        first = unique.setdefault(row.path, row)
        if (class_key(first.label), first.split) != (class_key(row.label), row.split):
            raise UsageError(f"lines {first.line} and {row.line} disagree about {row.path}.")
    if repeats := sum(splits[split] for split in splits if split in used) - len(unique):
        notes.append(f"Ignored {units.counted(repeats, 'repeated row')}.")

    spellings = {class_key(row.label): row.label for row in rows[::-1] if row.split != held_out}
    numbers = {key: number for number, key in enumerate(sorted(spellings))}
    if len(numbers) < 2:
        raise UsageError("the training rows must have at least two different labels.")
    for row in unique.values():
        if class_key(row.label) not in numbers:
            raise UsageError(
                f'line {row.line} has the label "{row.label}", as no training row does.'
            )
    rows = sorted(unique.values(), key=lambda row: (numbers[class_key(row.label)], row.path))
    labels = np.array([numbers[class_key(row.label)] for row in rows])
    validation = np.array([row.split == held_out for row in rows])
    names, classes = Names(row.path for row in rows), [spellings[key] for key in numbers]
    return Listing(
        root, names, labels, classes, np.flatnonzero(~validation), np.flatnonzero(validation), notes
    )

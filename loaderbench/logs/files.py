"""Opening a log of any format, and the JSON of a DAWNBench entry."""

import csv
from pathlib import Path
from typing import Annotated, Any

import msgspec

from loaderbench import units
from loaderbench.errors import UsageError
from loaderbench.logs.log import Choices, Log
from loaderbench.logs.mlperf import EVENT, read_mlperf
from loaderbench.logs.table import read_table
from loaderbench.records import Price

MAX_LOG_BYTES = 100_000_000


class _Entry(msgspec.Struct, rename="camel"):
    cost_per_hour: Annotated[float, msgspec.Meta(ge=0, le=1e6)] | None = None
    misc: Any = None


def log_file(path: Path) -> Path:
    """An entry may be named by either of its files."""
    paired = path.suffix.lower() == ".json" and _beside(path, ".tsv")
    return paired or path


def read_log(file: Path, choices: Choices) -> Log:
    text = _text(file)
    try:
        if EVENT.search(text):
            return read_mlperf(text, choices)
        return read_table(_enclosed_table(file) if _is_json(file) else text, choices)
    except (UsageError, csv.Error) as error:
        raise UsageError(f"{file}: {error}") from None


def entry_price(file: Path) -> Price | None:
    entry = file if _is_json(file) else _beside(file, ".json")
    if not entry:
        return None
    try:
        usd = _entry(entry).cost_per_hour
    except msgspec.DecodeError as error:
        raise UsageError(
            f"Cannot read the price in {entry}: {error}. Mend it, or give --price."
        ) from None
    return None if usd is None else Price(usd, "entry")


def _enclosed_table(file: Path) -> str:
    """An entry that was exported to standard output carries its TSV inside."""
    try:
        return str(_entry(file).misc["tsv"])
    except (msgspec.DecodeError, TypeError, KeyError):
        raise UsageError(
            "a JSON file is read only as a DAWNBench entry, with its TSV beside it."
        ) from None


def _entry(file: Path) -> _Entry:
    return msgspec.json.decode(_text(file), type=_Entry, strict=False)


def _is_json(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def _beside(file: Path, suffix: str) -> Path | None:
    return next(filter(Path.is_file, map(file.with_suffix, (suffix, suffix.upper()))), None)


def _text(file: Path) -> str:
    try:
        # An MLPerf log holds whatever the job printed, which need not be valid text.
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            too_large = file.stat().st_size > MAX_LOG_BYTES
            text = "" if too_large else stream.read(MAX_LOG_BYTES + 1)  # A pipe has no size.
    except OSError as error:
        raise UsageError(f"Cannot read the log {file}: {error.strerror}.") from None
    if too_large or len(text) > MAX_LOG_BYTES:
        raise UsageError(
            f"{file} is over {units.size(MAX_LOG_BYTES)}, a log's limit. "
            "Keep only its evaluations, or an MLPerf log's lines with :::ML."
        )
    if "\0" in text[:100]:
        raise UsageError(f'{file} is not UTF-8 text. Unpack it, or save it as "CSV UTF-8".')
    return text

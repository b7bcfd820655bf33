"""The numbers and times in a table's cells, as programs and spreadsheets write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from loaderbench.errors import UsageError
from loaderbench.logs.names import SECONDS

MISSING = re.compile(r"(?i)|[-+]?(nan|inf|infinity)|null|none|#?n/?a|<na>|[-–—]+|#[a-z/0]+[!?]")
_NUMBER = re.compile(
    r"(?i)(?P<sign>[-+−]?)(?P<digits>[.,]?\d(?:[\d.,'\s]{0,40}\d)?\.?)(?P<power>e[-+]?\d{1,3})?"
    rf"\s?(?P<unit>%|{'|'.join(SECONDS)})?"
)
_CLOCK = re.compile(r"(?:(\d{1,5}) days?,? )?(\d{1,6}):(\d\d):(\d\d(?:[.,]\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*")
_WITH_DECIMAL = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,'\s]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.'\s]\d{3})+)(,\d*)?"),
}
CLOCK_FACE = "h:mm:ss"
LARGEST = 1e100  # so that no sum or product overflows
EARLIEST_DATE_S = 1e9  # 2001 as a Unix time, and 32 years as a duration


class Number(NamedTuple):
    value: float
    unit: str


def is_value(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in (_NUMBER, _CLOCK, _DATE))


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark under which every number among the cells makes sense."""
    marks, doubtful = list(_WITH_DECIMAL), None
    for digits in (match["digits"] for match in map(_NUMBER.fullmatch, cells) if match):
        marks = [mark for mark in marks if _WITH_DECIMAL[mark].fullmatch(digits)]
        doubtful = digits if "," in digits else doubtful
        if not marks:
            raise UsageError(f'"{digits}" is not written as the other numbers are.')
    if len(marks) > 1 and doubtful:
        raise UsageError(
            f'the comma in "{doubtful}" could mark decimals or thousands. '
            "Save the numbers with a decimal point, and nothing between the thousands."
        )
    return marks[0]


def number(cell: str, mark: str) -> Number | None:
    if not (match := _NUMBER.fullmatch(cell)):
        return None
    digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".")
    value = float(match["sign"].replace("−", "-") + digits + (match["power"] or ""))
    return Number(value, (match["unit"] or "").lower()) if abs(value) < LARGEST else None


def time(cell: str, mark: str) -> Number | None:
    """Also `1:02:03`, and a date, which becomes a Unix time."""
    if match := _CLOCK.fullmatch(cell):
        days, hours, minutes, seconds = (float(p.replace(",", ".")) for p in match.groups("0"))
        return Number(((days * 24 + hours) * 60 + minutes) * 60 + seconds, CLOCK_FACE)
    if _DATE.fullmatch(cell):
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            return None
        return Number(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), "s")
    found = number(cell, mark)
    return found if found and found.unit != "%" else None


def is_date(found: Number | None) -> bool:
    return found is not None and found.value >= EARLIEST_DATE_S

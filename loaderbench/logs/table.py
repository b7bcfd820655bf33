"""Reading a table of time and score: a CSV, or a DAWNBench entry's TSV."""

import math
from itertools import pairwise

from loaderbench import units
from loaderbench.errors import UsageError
from loaderbench.logs import cells, names
from loaderbench.logs.columns import Sheet, read_sheet, score_column, time_column
from loaderbench.logs.log import Choices, Log, Point

MAX_LINES = 1_000_000
_START = "Give that moment with --start, or count from the first row with --start first"


def read_table(text: str, choices: Choices) -> Log:
    if text.count("\n") > MAX_LINES:
        raise UsageError(f"a table may have {MAX_LINES:,} lines. Keep only its evaluations.")
    sheet = read_sheet(text, choices)
    time_name = time_column(sheet, choices)
    score_name = score_column(sheet, time_name, choices)
    times, scores = sheet.column(time_name), sheet.column(score_name)
    mark = cells.decimal_mark([*times, *scores])
    clock, found = {}, {}  # by the row's index
    for index, (row, time, score) in enumerate(zip(sheet.rows, times, scores, strict=True)):
        if moment := cells.time(time, mark):
            clock[index] = moment
        if cells.MISSING.fullmatch(score):
            continue
        value = cells.number(score, mark)
        if not value or value.unit not in ("", "%"):
            raise UsageError(f'line {row.line} has "{score[:40]}" where a score should be.')
        if not moment or moment.value < 0:
            raise UsageError(
                f'line {row.line} has "{time[:40]}" where a time should be, such as 90.5, '
                "0:01:30 or 2027-01-02 10:15:00."
            )
        found[index] = value.value
    if not found:
        raise UsageError(f'"{score_name}" holds no score. Name another column with --score.')
    seconds = _seconds(clock, time_name, choices)
    order = _in_order(sheet, {index: seconds[index] for index in found}, time_name, mark)
    return Log(
        "dawnbench" if sheet.dawnbench_score() else "table",
        score_name,
        names.lower_is_better(score_name),
        [Point(seconds[index], found[index]) for index in order],
    )


def _seconds(clock: dict[int, cells.Number], name: str, choices: Choices) -> dict[int, float]:
    """The time since the run began."""
    earliest = min(clock.values())
    dated = cells.is_date(earliest)
    unit_s = names.SECONDS[choices.time_unit] if choices.time_unit else names.unit_s(name)
    if not (unit_s or dated or all(moment.unit for moment in clock.values())):
        raise UsageError(f'"{name}" names no unit. Give --time-unit s, or ms, min, h or d.')

    def in_seconds(moment: cells.Number) -> float:
        if dated and cells.is_date(moment):  # Unix times come in s, ms, µs and ns.
            return moment.value / 1000.0 ** ((int(math.log10(moment.value)) - 9) // 3)
        if moment.unit == cells.CLOCK_FACE:
            return moment.value
        return moment.value * names.SECONDS.get(moment.unit, unit_s or 1.0)

    zero_s = 0.0
    if choices.start == "first":
        zero_s = in_seconds(earliest)
    elif choices.start:
        start = cells.time(choices.start, ".")
        if not start or cells.is_date(start) != dated or in_seconds(start) > in_seconds(earliest):
            raise UsageError(
                f'--start takes "first", or a time like those of "{name}" and no later than any '
                f'of them; not "{choices.start}".'
            )
        zero_s = in_seconds(start)
    elif dated:
        raise UsageError(f'"{name}" holds dates, which do not say when the run began. {_START}.')
    elif _may_be_time_of_day(list(clock.values()), name):
        raise UsageError(
            f'"{name}" may hold the time of day, which does not say when the run began. {_START}. '
            "If it does count from the run's beginning, give --start 0."
        )
    return {index: in_seconds(moment) - zero_s for index, moment in clock.items()}


def _may_be_time_of_day(moments: list[cells.Number], name: str) -> bool:
    """In `10:15:00, 10:16:30` the first time is far longer than any later step."""
    if names.is_duration(name) or any(m.unit != cells.CLOCK_FACE for m in moments):
        return False
    times = sorted(moment.value for moment in moments)
    step_s = max((later - earlier for earlier, later in pairwise(times)), default=math.inf)
    return times[0] > max(3600, 3 * step_s) and times[-1] < names.SECONDS["day"]


def _in_order(sheet: Sheet, seconds: dict[int, float], name: str, mark: str) -> list[int]:
    """Rows that were sorted some other way are put back. A clock that was reset is refused."""
    if len(seconds) > 2 and len(set(seconds.values())) == 1:
        raise UsageError(
            f'"{name}" is the same in every row, as if it were the length of an epoch. It must be '
            "the time since the run began."
        )
    fall = next(((a, b) for a, b in pairwise(seconds) if seconds[b] < seconds[a]), None)
    if not fall:
        return list(seconds)
    order = sorted(seconds, key=seconds.__getitem__)
    if counter := next(filter(names.is_counter, sheet.header), None):
        column = sheet.column(counter)
        counts = [count.value for index in order if (count := cells.number(column[index], mark))]
        if len(counts) == len(order) and all(a < b for a, b in pairwise(counts)):
            return order
    elif len(order) > 2 and order[::-1] == list(seconds):
        return order
    before, after = (units.duration(seconds[index]) for index in fall)
    raise UsageError(
        f'"{name}" goes back from {before} to {after} at line {sheet.rows[fall[1]].line}. It must '
        "be the time since one run began, not each epoch's own. If it is, sort the rows by it."
    )

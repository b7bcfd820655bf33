"""What is read from a log, whatever its format, and the options that say how to read it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

TimeUnit = Literal["ms", "s", "min", "h", "d"]


class Point(NamedTuple):
    """A score, and the time since the run began."""

    time_s: float
    score: float


@dataclass(frozen=True)
class Choices:
    """What the user has settled. The rest is taken from the log."""

    time: str | None = None
    time_unit: TimeUnit | None = None
    start: str | None = None
    score: str | None = None


@dataclass(frozen=True)
class Log:
    """`points` are in order of time. `lower_is_better` is None where the log does not say."""

    format: Literal["dawnbench", "mlperf", "table"]
    score_name: str
    lower_is_better: bool | None
    points: list[Point]
    notes: list[str] = field(default_factory=list)

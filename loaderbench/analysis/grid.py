"""Figures measured over a grid of options, be they a loader's or the workload's."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from loaderbench.analysis.ranking import costs
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.summary import Summary
from loaderbench.specs import as_typed, written


@dataclass(frozen=True, eq=False)
class Point:
    """One row in a grid. Points of one `family` differ only in their `settings`."""

    family: str
    settings: dict[str, str]
    summary: Summary
    row: Row
    metric: str

    @property
    def estimate(self) -> Estimate:
        return self.row.metrics[self.metric]

    @property
    def cost(self) -> Estimate:
        """The figure, turned so that less is better."""
        return self.estimate.inverse() if self.metric == "samples_per_s" else self.estimate

    @property
    def costs(self) -> dict[int, float]:
        return costs(self.row, self.metric)

    @property
    def is_bound(self) -> bool:
        """Whether a round missed the target, so that the true time is longer."""
        return self.estimate.high == math.inf

    @property
    def curve(self) -> Hashable:
        """The learning curve behind an estimate, whose luck does not vary between its rounds.

        Only points with the same curve, or with none, can be compared round by round.
        """
        if not self.summary.verdict.estimated:
            return None
        return id(self.summary), self.row.index if self.row.own_count else None


class Line(NamedTuple):
    """Points that differ in one option alone, by its value. `held` is the other settings."""

    family: str
    held: str
    points: dict[str, Point]

    @property
    def label(self) -> str:
        return described(self.family, self.held)


class Axis(NamedTuple):
    option: str
    values: list[str]
    lines: list[Line]


def is_shown(row: Row) -> bool:
    """The figures of a loader that failed or was unfair say nothing about an option."""
    return bool(row.trials) and row.status in ("ok", "missed")


def settings_of(specs: Sequence[str], options: Sequence[Mapping[str, Any]]) -> list[dict[str, str]]:
    """For each spec, its values of the options that vary, in the order typed.

    An option that nobody typed, and that only follows from those that were, is no axis.
    """
    texts = [{name: as_typed(value) for name, value in each.items()} for each in options]
    names = dict.fromkeys(name for each in texts for name in each)
    varied = [name for name in names if len({each.get(name) for each in texts}) > 1]
    typed = dict.fromkeys(re.findall(r"[\[,]\s*(\w+)\s*=", "".join(specs)))

    def distinct(names: list[str]) -> int:
        return len({tuple(map(each.get, names)) for each in texts})

    chosen = [name for name in typed if name in varied]
    if distinct(chosen) < distinct(varied):
        chosen += [name for name in varied if name not in chosen]
    return [{name: each.get(name, "null") for name in chosen} for each in texts]


def others(settings: Mapping[str, str], without: Sequence[str]) -> str:
    """The rest of the settings, as they are written in a spec."""
    return written({name: value for name, value in settings.items() if name not in without})


def described(family: str, settings: str) -> str:
    return f"{family} with {settings}" if settings else family


def loader_points(summary: Summary) -> list[Point]:
    """Each library is a family, and its options are the settings."""
    libraries = defaultdict(list)
    for row in filter(is_shown, summary.loaders):
        libraries[row.entry.name].append(row)
    points = []
    for name, rows in libraries.items():
        # Another environment is a setting too, or its effect would pass for an option's.
        options = [row.entry.options | {"python": row.entry.python or "default"} for row in rows]
        found = settings_of([row.entry.spec for row in rows], options)
        points += [
            Point(name, settings, summary, row, summary.verdict.metric)
            for row, settings in zip(rows, found, strict=True)
        ]
    return points


def axes(points: Sequence[Point]) -> list[Axis]:
    """Each option that was somewhere varied alone. Of a spec given twice, the first counts."""
    found = []
    for option in dict.fromkeys(name for point in points for name in point.settings):
        groups: dict[tuple[str, str], dict[str, Point]] = defaultdict(dict)
        for point in points:
            if option in point.settings:
                key = point.family, others(point.settings, without=[option])
                groups[key].setdefault(point.settings[option], point)
        lines = [Line(*key, group) for key, group in groups.items() if len(group) > 1]
        if lines:
            found.append(Axis(option, ordered([v for line in lines for v in line.points]), lines))
    return found


def ordered(values: Sequence[str]) -> list[str]:
    """Numbers by size, and anything else as it was given."""
    distinct = list(dict.fromkeys(values))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct


def reach(estimate: Estimate) -> float:
    """How far an interval reaches from its value, on logarithms, on its longer known side."""
    if not estimate.low or estimate.high is None:
        return math.inf
    above = 1 if math.isinf(estimate.high) else estimate.high / estimate.value
    return math.log(max(estimate.value / estimate.low, above))

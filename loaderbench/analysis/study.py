"""Results that differ only in the workload's options, compared as the points of one grid."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from loaderbench.analysis import grid
from loaderbench.analysis.grouping import by_machine
from loaderbench.analysis.likeness import differences
from loaderbench.analysis.rows import Row
from loaderbench.analysis.standings import standings
from loaderbench.analysis.stats import ALPHA, TIE, Estimate, Versus, difference, exp, logs
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result
from loaderbench.specs import written


class Standing(NamedTuple):
    """One loader at one point. `versus` is None where it is not ranked."""

    summary: Summary
    row: Row
    label: str
    estimate: Estimate | None
    versus: Versus | None


@dataclass(frozen=True)
class Study:
    """`options` holds each varied option's values. `ranking` is best first.

    `drift` is how many times faster the machine was for one point than another, if it was.
    """

    summaries: list[Summary]
    options: dict[str, list[str]]
    metric: str
    points: list[grid.Point]
    ranking: list[Standing]
    unranked: list[Standing]
    drift: float | None

    @property
    def best(self) -> list[str]:
        """The labels that cannot be told from the leader."""
        return [s.label for s in self.ranking if s.versus and s.versus.relation != "behind"]

    @property
    def estimated(self) -> bool:
        return self.summaries[0].verdict.estimated


def study(summaries: Sequence[Summary]) -> Study | None:
    """The study that these results make up, if they make up just one."""
    found = studies(summaries)
    return found[0] if len(found) == 1 else None


def studies(summaries: Sequence[Summary]) -> list[Study]:
    """Every study among these results. Of two results at one point, the newer counts."""
    groups: list[dict[str, Summary]] = []
    for machine in by_machine(sorted(summaries, key=lambda summary: summary.result.created)):
        first = len(groups)
        for summary in machine:
            alike = (g for g in groups[first:] if _alike(next(iter(g.values())), summary))
            if (group := next(alike, None)) is None:
                groups.append(group := {})
            group[repr(sorted(summary.result.workload.options.items()))] = summary
    return [_compared(list(group.values())) for group in groups if len(group) > 1]


def _alike(one: Summary, other: Summary) -> bool:
    a, b = one.result, other.result
    if not a.data or _held(a) != _held(b):
        return False
    changed = sum(value != b.workload.options[name] for name, value in a.workload.options.items())
    return len(differences(a, b)) == changed


def _held(result: Result) -> object:
    """What else would be mistaken for the effect of an option, if it differed."""
    loaders = [(entry.spec, entry.options, entry.versions) for entry in result.entries]
    return loaders, result.versions, result.commit, result.plan.seed, set(result.workload.options)


def _compared(summaries: list[Summary]) -> Study:
    # An option changes how many samples it takes, so no count is shared: times are as run.
    metric = "samples_per_s" if summaries[0].result.plan.target is None else "tta_s"
    workloads = [summary.result.workload for summary in summaries]
    settings = grid.settings_of([w.spec for w in workloads], [w.options for w in workloads])
    everything = [
        grid.Point(row.spec, each, summary, row, metric)
        for summary, each in zip(summaries, settings, strict=True)
        for row in summary.loaders
    ]
    ranks = standings([point for point in everything if point.row.versus])
    if drift := _drift(summaries):
        for point, versus in ranks.items():
            if point.summary is not next(iter(ranks)).summary and (versus.ratio.low or 0) <= drift:
                ranks[point] = Versus(versus.ratio, "not separated")

    def standing(point: grid.Point) -> Standing:
        label = grid.described(point.family, written(point.settings))
        estimate = point.estimate if grid.is_shown(point.row) else None
        return Standing(point.summary, point.row, label, estimate, ranks.get(point))

    return Study(
        summaries,
        {name: grid.ordered([each[name] for each in settings]) for name in settings[0]},
        metric,
        [point for point in everything if grid.is_shown(point.row)],
        [standing(point) for point in ranks],
        [standing(point) for point in everything if point not in ranks],
        drift,
    )


def _drift(summaries: list[Summary]) -> float | None:
    """Points that were run apart share no rounds, so pairing them cancels nothing."""
    controls = (summary.result.controls for summary in summaries)
    rates = [logs([c.work_per_cpu_s * c.cores for c in run]) for run in controls if len(run) > 1]
    pairs = list(itertools.combinations(rates, 2))
    gaps = (difference(one, other, ALPHA / len(pairs)) for one, other in pairs)
    drift = max((exp(abs(g.value)) for g in gaps if (g.low or 0) * (g.high or 0) > 0), default=1)
    return drift if drift > 1 + TIE else None

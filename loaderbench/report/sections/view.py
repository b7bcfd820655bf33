"""A result as the sections see it, and the few habits that they share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result, Trial
from loaderbench.report import figures
from loaderbench.report.document import Table
from loaderbench.report.looks import Look


@dataclass(frozen=True)
class View:
    summary: Summary
    looks: dict[str, Look]

    @property
    def result(self) -> Result:
        return self.summary.result

    @property
    def rows(self) -> list[Row]:
        """Every loader, the best first."""
        return [*self.summary.ranking, *self.summary.unranked]

    @property
    def measured(self) -> list[Row]:
        return [row for row in self.rows if row.trials]

    @property
    def fair(self) -> list[Row]:
        """Those whose figures may be quoted in a sentence."""
        return [row for row in self.measured if row.status in ("ok", "missed")]

    @property
    def time_title(self) -> str:
        return "Estimated time" if self.summary.verdict.estimated else "Time"

    def score(self, value: float) -> str:
        return units.score(value, self.result.workload.score_name)

    def span(self, what: str, metric: str, show: Callable[[float], str]) -> Iterator[str]:
        """A figure's range. Its ends are named only where their intervals lie apart."""
        rows = [row for row in self.fair if metric in row.metrics]
        if not rows:
            return
        rows.sort(key=lambda row: row.metrics[metric].value)
        least, most = rows[0].metrics[metric], rows[-1].metrics[metric]
        low, high = show(least.value), show(most.value)
        if low == high:
            yield f"{what} was {low}{f' ({rows[0].spec})' * (len(rows) == 1)}."
        elif least.high is not None and most.low is not None and least.high < most.low:
            yield f"{what} ran from {low} ({rows[0].spec}) to {high} ({rows[-1].spec})."
        else:
            yield f"{what} ran from {low} to {high}."

    def key(self, rows: Sequence[Row]) -> list[tuple[str, Look]]:
        return [(tagged(row), self.looks[row.spec]) for row in rows]

    def table(self, rows: Sequence[Row], columns: Sequence[figures.Column], left: int = 1) -> Table:
        """A column with no figure at all is left out."""
        cells = {column.title: [column.cell(row) for row in rows] for column in columns}
        kept = {title: column for title, column in cells.items() if set(column) != {figures.ABSENT}}
        lines = [list(line) for line in zip(map(tagged, rows), *kept.values(), strict=True)]
        return Table(["loader", *kept], lines, left, [self.looks[row.spec] for row in rows])


def tagged(row: Row) -> str:
    """A figure is never shown without what is wrong with its loader."""
    if row.status != "ok":
        return f"{row.spec} ({row.status})"
    return f"{row.spec} (unaudited)" if row.entry.pipeline else row.spec


def percent(share: float) -> str:
    return f"{share:.0%}"


def median_trial(row: Row) -> Trial:
    """The round of median time to target, or of median throughput."""
    values = row.values.get("tta_s") or row.values["samples_per_s"]
    return row.trials[sorted(values, key=values.__getitem__)[len(values) // 2]]


def date(result: Result) -> str:
    return f"{result.created.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def hardware(result: Result) -> str:
    machine = result.machine
    unused = " (unused)" if result.plan.device == "cpu" else ""
    parts = [machine.cpu, units.counted(machine.cores, "core"), units.size(machine.memory_bytes)]
    return ", ".join([*parts, machine.gpu + unused] if machine.gpu else parts)

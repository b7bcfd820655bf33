"""A result as the sections see it, and the few habits that they share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result
from loaderbench.report import figures
from loaderbench.report.charts.bars import Bar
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
            yield f"{what} was {low}{f' ({rows[0].label})' * (len(rows) == 1)}."
        elif least.high is not None and most.low is not None and least.high < most.low:
            yield f"{what} ran from {low} ({rows[0].label}) to {high} ({rows[-1].label})."
        else:
            yield f"{what} ran from {low} to {high}."

    def having(self, metric: str) -> list[Row]:
        return [row for row in self.rows if metric in row.metrics]

    def bars(self, metric: str, show: Callable[[float], str], scale: float = 1) -> list[Bar]:
        """`scale` is the size of the axis's unit."""
        return [
            Bar(
                tagged(row),
                figures.plain(row.metrics[metric], show),
                row.metrics[metric].times(1 / scale),
                self.looks[row.spec],
                row.versus is not None,
            )
            for row in self.having(metric)
        ]

    def key(self, rows: Sequence[Row]) -> list[tuple[str, Look]]:
        return [(tagged(row), self.looks[row.spec]) for row in rows]

    def table(self, rows: Sequence[Row], columns: Sequence[figures.Column], left: int = 1) -> Table:
        """A column with no figure at all is left out."""
        header, *lines = figures.lines(rows, [("loader", tagged), *columns])
        return Table(header, lines, left, [self.looks[row.spec] for row in rows])


def tagged(row: Row) -> str:
    """A figure is never shown without what is wrong with its loader."""
    if row.status != "ok":
        return f"{figures.name(row)} ({row.status})"
    return figures.name(row) + " (unaudited)" * row.entry.pipeline

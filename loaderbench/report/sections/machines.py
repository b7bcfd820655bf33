"""Speed-up and cost of the same work on several machines."""

from collections.abc import Iterator, Sequence

from loaderbench import units
from loaderbench.analysis.costs import cost_of
from loaderbench.analysis.history import version_changes
from loaderbench.analysis.rows import Row
from loaderbench.analysis.speed_up import speed_up
from loaderbench.analysis.stats import Estimate
from loaderbench.report import figures
from loaderbench.report.document import Block, Bullets, Heading, Paragraph, Table
from loaderbench.report.sections.cost import price
from loaderbench.report.sections.view import View, tagged
from loaderbench.report.sentences import date, hardware


def section(views: Sequence[View]) -> Iterator[Block]:
    """`views` holds one result for each machine. The first is the base."""
    tta = views[0].result.plan.target is not None
    yield Heading(3, "Speed-up and cost between machines")
    machines = [
        [str(number), hardware(view.result), price(view.result.plan.price), date(view.result)]
        for number, view in enumerate(views, 1)
    ]
    yield Table(["machine", "hardware", "price", "result"], machines, left=4)
    lines, looks = [], []
    for spec in dict.fromkeys(row.spec for view in views for row in view.rows):
        for number, view in enumerate(views, 1):
            if row := _row(view, spec):
                lines.append([tagged(row), str(number), *_cells(view, row, views[0])])
                looks.append(view.looks[spec])
    figure, cost = ("time as run", "cost as run") if tta else ("samples/s", "cost/epoch")
    yield Table(["loader", "machine", figure, "speed-up", cost, "cost ratio"], lines, 2, looks)
    note = "Speed-up and cost ratio are against the same loader on machine 1."
    if tta:
        note += " Times are as run, since each result takes out the luck of its own seeds only."
    yield Paragraph(note, "aside")
    if others := list(_other_differences(views)):
        yield Paragraph("More than the machine differs, which may account for part of a speed-up:")
        yield Bullets(others)


def _row(view: View, spec: str) -> Row | None:
    return next((row for row in view.rows if row.spec == spec), None)


def _cells(view: View, row: Row, first: View) -> list[str]:
    tta = view.result.plan.target is not None
    metric = "tta_s" if tta else "samples_per_s"
    estimate, usd = row.metrics.get(metric), _cost(view, row)
    base = _row(first, row.spec)
    withheld = view.summary.verdict.withheld or first.summary.verdict.withheld
    gain = speed_up(base, row, metric) if base and not withheld and view is not first else None
    was = _cost(first, base) if base and gain else None
    return [
        figures.time_with_interval(estimate)
        if tta
        else figures.with_interval(estimate, figures.rate),
        "base" if view is first else figures.ratio(gain),
        figures.plain(usd, units.dollars),
        units.times(usd.value / was.value) if usd and was and was.value else figures.ABSENT,
    ]


def _cost(view: View, row: Row) -> Estimate | None:
    time = row.metrics.get("tta_s") or row.metrics.get("epoch_s")
    return time and cost_of(time, row.metrics.get("transfer_usd"), view.result.plan)


def _other_differences(views: Sequence[View]) -> Iterator[str]:
    first = views[0]
    for number, view in enumerate(views, 1):
        if reason := view.summary.verdict.withheld:
            yield f"Machine {number} gives no speed-up: {reason}."
        found = [
            f"{change.package} {change.new}, not {change.old}"
            for change in version_changes([first.result, view.result])
        ]
        if first.result.commit and view.result.commit not in (None, first.result.commit):
            found.append("another commit")
        for row in view.rows:
            if base := _row(first, row.spec):
                found += [
                    f"{name}={value} for {row.spec}, not {base.entry.options[name]}"
                    for name, value in row.entry.options.items()
                    if base.entry.options.get(name, value) != value
                ]
        if found:
            yield f"Machine {number} had {'; '.join(found)}."

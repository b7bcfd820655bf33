"""Reading from a bucket: the first epoch and later ones, and what was transferred."""

from collections.abc import Iterator

from loaderbench import units
from loaderbench.report import figures, remote
from loaderbench.report.charts import bars
from loaderbench.report.document import Block, Chart, Heading, Paragraph
from loaderbench.report.sections.view import View

_EPOCHS = {"first_epoch_s": "The first epoch, with start-up", "later_epoch_s": "A later epoch"}


def section(view: View) -> Iterator[Block]:
    if not (rows := view.having("remote_bytes")):
        return
    yield Heading(2, "Reading from the bucket")
    if text := " ".join(remote.findings(view.summary)):
        yield Paragraph(text)
    yield from table(view)
    if times := [row.metrics[m].value for m in _EPOCHS for row in view.having(m)]:
        unit, scale = units.time_unit(max(times))
        panels = [
            bars.bars(title, f"time ({unit})", found, least=max(times) / scale)
            for metric, title in _EPOCHS.items()
            if (found := view.bars(metric, units.duration, scale))
        ]
        yield Chart("epochs", "Each trial starts with the loader's local cache empty.", panels)
    columns = [
        figures.column("first epoch's cost", "first_epoch_cost_usd", units.dollars),
        figures.column("a later one's", "later_epoch_cost_usd", units.dollars),
        figures.column("bytes in a trial", "remote_bytes", units.size),
        figures.column("requests in a trial", "requests", figures.count),
        figures.column("gateway's cores", "gateway_cores", "{:.2f}".format),
        figures.column("gateway busy", "gateway_load", units.percent),
    ]
    yield view.table(rows, columns)._replace(fold="Costs, totals and the gateway")


def table(view: View) -> Iterator[Block]:
    if rows := view.having("remote_bytes"):
        yield view.table(rows, figures.storage_columns())
        yield Paragraph(remote.how_to_read(view.summary), "aside")

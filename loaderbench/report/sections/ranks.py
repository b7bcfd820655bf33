"""How well each loader scales from one rank to all."""

from collections.abc import Iterator

from loaderbench import units
from loaderbench.analysis.likeness import ranks_text
from loaderbench.report import figures, sentences
from loaderbench.report.charts import bars
from loaderbench.report.document import Block, Chart, Heading, Paragraph
from loaderbench.report.sections.view import View

METRIC = "scaling_efficiency"


def section(view: View) -> Iterator[Block]:
    if not view.having(METRIC):
        return
    yield Heading(2, f"Scaling to {ranks_text(view.result.plan)}")
    if text := " ".join(view.span("Scaling efficiency", METRIC, units.percent)):
        yield Paragraph(text)
    yield from table(view)
    shares = view.bars(METRIC, units.percent, scale=0.01)
    rates = view.bars("one_rank_samples_per_s", figures.rate)
    panels = [
        bars.bars("Scaling efficiency", "per cent of perfect scaling", shares, least=100),
        bars.bars("One rank alone", "samples a second", rates),
    ]
    yield Chart("scaling", "Read the two together: a slow loader scales more easily.", panels)


def table(view: View) -> Iterator[Block]:
    if rows := view.having(METRIC):
        yield view.table(rows, figures.scaling_columns(view.result.plan.ranks))
        yield Paragraph(sentences.scaling(view.summary), "aside")

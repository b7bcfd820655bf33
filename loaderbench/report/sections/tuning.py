"""Default and tuned settings side by side."""

from collections.abc import Iterator

from loaderbench.analysis.tuned import tunings
from loaderbench.report import advice, figures
from loaderbench.report.document import Block, Code, Heading, Paragraph, Table
from loaderbench.report.sections.view import View


def section(view: View) -> Iterator[Block]:
    if not (found := tunings(view.summary)):
        return
    headline = figures.ranking_columns(view.summary)[0]
    yield Heading(2, "Default and tuned")
    yield Paragraph(
        f"Each loader's settings were searched for up to {found[0].search.budget_s:g} s. The "
        "figures come from fresh trials, in which the search had no part."
    )
    header = ["loader", "tuned", "tried", f"{headline.title}, default", "and tuned", "gain"]
    yield Table(
        header,
        [
            [
                *(t.default.spec, t.found.spec, advice.effort(t)),
                *(headline.cell(t.default), headline.cell(t.found), advice.outcome(t)),
            ]
            for t in found
        ],
        left=3,
    )
    if specs := advice.to_paste(view.summary):
        yield Code(f"loaderbench compare {specs}")
    probes = [
        [tried.spec, figures.rate(tried.samples_per_s) if tried.samples_per_s else "unusable"]
        for tuning in found
        for tried in tuning.search.tried
    ]
    yield Table(["setting", "samples/s"], probes, fold="Every probe of the search")

"""A study of the workload's options: the answer, the table, each axis, and joint gains."""

from collections.abc import Iterator

from loaderbench.analysis.study import Study
from loaderbench.report import study as words
from loaderbench.report.document import Block, Bullets, Paragraph, Table
from loaderbench.report.sections import grids
from loaderbench.report.verdicts import study_verdict


def section(study: Study, level: int) -> Iterator[Block]:
    """`level` is that of its own headings."""
    yield Paragraph(study_verdict(study), "lead")
    if remarks := list(words.remarks(study)):
        yield Bullets(remarks)
    header, *lines = words.table(study)
    yield Table(header, lines)
    yield Paragraph(" ".join(words.how_to_read(study)), "aside")
    yield from grids.axis_charts(study.points)
    yield from grids.gains(study.points, level)

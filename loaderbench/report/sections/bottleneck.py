"""What holds each loader back."""

from collections.abc import Iterator

from loaderbench.report import advice, figures
from loaderbench.report.document import Block, Heading, Paragraph
from loaderbench.report.sections.view import View


def section(view: View) -> Iterator[Block]:
    summary = view.summary
    if not (diagnosed := advice.diagnosed(summary)):
        return
    found = {row.index: diagnosis for row, diagnosis in diagnosed}

    def time(title: str, name: str) -> figures.Column:
        values = {index: getattr(diagnosis, name) for index, diagnosis in found.items()}
        shown = {i: figures.milliseconds(v) for i, v in values.items() if v is not None}
        return figures.Column(title, lambda row: shown.get(row.index, figures.ABSENT))

    yield Heading(2, "Bottlenecks")
    if text := " ".join(advice.bottlenecks(summary)):
        yield Paragraph(text)
    columns = [
        figures.Column("bottleneck", lambda row: advice.cause(found[row.index], summary)),
        time("reading only", "read_ms"),
        time("decoding only", "decode_ms"),
        time("the rest", "library_ms"),
    ]
    yield view.table([row for row, _ in diagnosed], columns, left=2)
    yield Paragraph(
        "Times are one worker's, for one sample. Reading and decoding were each timed once, on "
        "their own. The rest is what they leave unexplained of the loader's time.",
        "aside",
    )

"""Disk size and fidelity beside the speed, where the stored form varies."""

from collections.abc import Iterator

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.report import figures
from loaderbench.report.document import Block, Heading, Paragraph
from loaderbench.report.sections.view import View

FORM_OPTIONS = ("mode", "max_side")


def section(view: View) -> Iterator[Block]:
    rows = [row for row in view.measured if row.entry.prepared]
    if not _varies(rows):
        return
    assert view.result.data
    best: dict[object, Row] = {}
    for row in rows:
        best.setdefault((row.entry.name, row.entry.traits.stored_form), row)
    columns = [
        figures.Column("stored form", _form),
        figures.ranking_columns(view.summary)[0],
        figures.Column("vs best", lambda row: figures.standing(row, view.summary)),
        figures.column("on disk", "disk_bytes", units.size),
        figures.Column("pixels", lambda row: _decibels(row, "pixels")),
        figures.Column("fidelity", lambda row: _decibels(row, "fidelity")),
    ]
    yield Heading(2, "Stored form, size and fidelity")
    yield Paragraph(
        "Each library in each form, at its best other settings. "
        f"The source takes {units.size(view.result.data.size_bytes)}."
    )
    yield (table := view.table(list(best.values()), columns, left=2))
    if "pixels" in table.header:
        note = (
            "Pixels is how near the delivered photos are to Pillow's resize of the originals, and "
            "fidelity the same for fine grain that needs no resize. Both are peak signal-to-noise "
            "ratios: more is nearer, and 60 dB is a match."
        )
    else:
        note = "The pixels were not audited, so what each form loses is not known."
    yield Paragraph(note, "aside")


def _varies(rows: list[Row]) -> bool:
    """Libraries word the same form differently, so words are compared only within one."""
    entries = [row.entry for row in rows]
    forms = {(entry.name, entry.traits.stored_form) for entry in entries}
    return (
        len(forms) > len({entry.name for entry in entries})
        or len({entry.traits.lossy for entry in entries}) > 1
        or any(
            len({str(entry.options[name]) for entry in entries if name in entry.options}) > 1
            for name in FORM_OPTIONS
        )
    )


def _form(row: Row) -> str:
    return row.entry.traits.stored_form + " (lossy)" * row.entry.traits.lossy


def _decibels(row: Row, name: str) -> str:
    figure = next((check.figure for check in row.checks if check.name == name), None)
    return figures.ABSENT if figure is None else f"{figure:.0f} dB"

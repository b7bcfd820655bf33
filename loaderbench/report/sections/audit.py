"""Whether the loaders did the same work, with their sample images where the user asked for them."""

import io
from collections.abc import Iterator

from PIL import Image

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.report import figures, sentences
from loaderbench.report.document import Block, Heading, Paragraph, Picture, Table
from loaderbench.report.sections.view import View, tagged

MOST_PNG_BYTES = 600_000  # of all strips together; twenty would fill the page's 2 MB
_OUTCOMES = {"unjudged": "not judged", "pass": "passed", "note": "note", "fail": "FAILED"}


def section(view: View) -> Iterator[Block]:
    if all(row.entry.pipeline for row in view.rows):
        return
    audited = [row for row in view.rows if row.checks]
    yield Heading(2, "The audit")
    unfair = [row for row in view.rows if row.status == "unfair"]
    verdicts = [
        sentences.audit(view.summary),
        f"Unfair, and so not ranked: {sentences.names(unfair)}." if unfair else None,
        f"Fair, with a note: {sentences.names(noted)}."
        if (noted := [row for row in audited if row.notes and row.status in ("ok", "missed")])
        else None,
        None if audited else "No check was run.",
    ]
    if text := " ".join(filter(None, verdicts)):
        yield Paragraph(text)
    if audited:
        columns = [figures.Column("checks passed", _passed), figures.Column("findings", _findings)]
        yield view.table(view.rows, columns, left=3)
        yield _every_check(audited)
    yield from _strips([row for row in view.rows if row.entry.images])


def _passed(row: Row) -> str:
    passed = sum(check.outcome == "pass" for check in row.checks)
    unjudged = sum(check.outcome == "unjudged" for check in row.checks)
    count = f"{passed} of {len(row.checks) - unjudged}" + f", {unjudged} not judged" * bool(
        unjudged
    )
    return count if row.checks else "not audited"


def _findings(row: Row) -> str:
    faults = [check.detail for check in row.checks if check.outcome == "fail"]
    return "; ".join([*faults, *row.notes]) or figures.ABSENT


def _every_check(rows: list[Row]) -> Table:
    """Loaders with the same finding share a line."""
    found: dict[tuple[str, str, str], list[str]] = {}
    for row in rows:
        for check in row.checks:
            line = (check.name, _OUTCOMES[check.outcome], check.detail)
            found.setdefault(line, []).append(row.spec)
    order = list(dict.fromkeys(name for name, _, _ in found))
    lines = [
        [*line, "all audited" if len(specs) == len(rows) > 1 else units.listed(specs)]
        for line, specs in sorted(found.items(), key=lambda item: order.index(item[0][0]))
    ]
    return Table(["check", "outcome", "finding", "loaders"], lines, left=4, fold="Every check")


def _strips(rows: list[Row]) -> Iterator[Block]:
    if not rows:
        return
    squeeze = sum(len(row.entry.images or b"") for row in rows) > MOST_PNG_BYTES
    note = " They are compressed here as JPEG, to keep the page small." if squeeze else ""
    yield Paragraph(f"Sample images, as each loader delivered them to the audit.{note}")
    for row in rows:
        content = row.entry.images or b""
        try:
            with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
                pixels = image.convert("RGB")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            yield Paragraph(f"The images of {row.spec} are damaged.", "aside")
            continue
        if squeeze:
            pixels.save(stream := io.BytesIO(), "JPEG", quality=85, subsampling=0)
            content = stream.getvalue()
        yield Picture("samples", tagged(row), content, "jpeg" if squeeze else "png")

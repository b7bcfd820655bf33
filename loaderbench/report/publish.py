"""Writing `report.html`, and `report.md` with its images."""

from collections.abc import Sequence
from pathlib import Path

from loaderbench.analysis.summary import Summary
from loaderbench.errors import UsageError
from loaderbench.report.document import Block
from loaderbench.report.outline import outline
from loaderbench.report.render import CHARTS, as_html, as_markdown
from loaderbench.store import FILE

# The names of the images written last time: the only files there that may be removed.
MANIFEST = ".loaderbench"


def write_report(summaries: Sequence[Summary], folder: Path) -> Path:
    """Returns the page's path."""
    if not summaries:
        raise UsageError("A report needs at least one result.")
    return _write(outline(summaries), folder)


def write_other_report(blocks: list[Block], folder: Path) -> Path:
    """A report that is not of results, and so must not replace one that is."""
    if (folder / FILE).exists():
        raise UsageError(f"{folder} holds a result and its report. Give --out another folder.")
    return _write(blocks, folder)


def _write(blocks: list[Block], folder: Path) -> Path:
    html, (text, images) = as_html(blocks), as_markdown(blocks)
    page = folder / "report.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        page.write_text(html, encoding="utf-8")
        (folder / "report.md").write_text(text, encoding="utf-8")
        _replace_images(folder / CHARTS, images)
    except OSError as error:
        raise UsageError(
            f"Cannot write the report to {error.filename or folder}: {error.strerror}."
        ) from None
    return page


def _replace_images(folder: Path, images: dict[str, bytes]) -> None:
    manifest = folder / MANIFEST
    if manifest.exists():
        stale = set(manifest.read_text("utf-8", "replace").splitlines()) - set(images)
        for file in folder.iterdir():
            if file.name in stale:
                file.unlink()
    elif not images:
        return
    folder.mkdir(exist_ok=True)
    manifest.write_text("".join(f"{name}\n" for name in images), encoding="utf-8")
    for name, content in images.items():
        (folder / name).write_bytes(content)

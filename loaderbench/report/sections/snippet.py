"""A program that puts the leading loader into the reader's own training loop."""

import re
from collections.abc import Iterator

from loaderbench.analysis.rows import Row
from loaderbench.records import Entry, Result
from loaderbench.report.document import Block, Code, Heading, Paragraph
from loaderbench.report.sections.view import View
from loaderbench.specs import as_typed, written

_PROGRAM = """\
{warning}from contextlib import closing
from itertools import islice

import loaderbench

device = {device}
epochs = loaderbench.epochs(
    {spec},{spec_note}
    data={data},{data_note}
    workload={workload},{workload_note}
    seed={seed},
    device=device,
)
with closing(epochs):  # Closing releases the workers.
    for epoch in islice(epochs, {count}):
        for batch in epoch:
            batch = {{name: tensor.to(device) for name, tensor in batch.items()}}
            ...  # Your training step.
"""
_ENVIRONMENT = re.compile(r"(?<=[\[,])\s*python\s*=[^,\]]*,?")  # which `epochs` refuses
_TELEMETRY = "# Deep Lake contacts its makers' telemetry host when this program exits.\n"
_PATH_NOTE = "  # If a path, put the real one: a result may keep only its end."
_SYNTHETIC_NOTE = "  # Put the path of your own data here."
_FILE_NOTE = "  # Put the file's real path here."


def section(view: View) -> Iterator[Block]:
    for leader in view.summary.ranking[:1]:
        yield from of_loader(view.result, leader, leader.label, len(view.summary.verdict.best))


def of_loader(result: Result, row: Row, label: str, among: int) -> Iterator[Block]:
    """`among` counts those that cannot be told from this one, itself included."""
    yield Heading(2, "In your own training loop")
    parts = [f"This feeds your own step from {label}{', one of the best' * (among > 1)}."]
    if row.notes:
        parts.append(f"It was ranked with a note: {'; '.join(row.notes)}.")
    parts.append(
        "The workload sets the batch size and the augmentation. A batch is a dict of tensors, "
        "with any images as uint8, not yet normalised. Only the training split is delivered: "
        "where the data has no validation split, the seed chooses the samples that are held out."
    )
    yield Paragraph(" ".join([*parts, *_unlike_the_run(result, row.entry)]))
    yield Code(_program(result, row.entry), "python")


def _unlike_the_run(result: Result, entry: Entry) -> Iterator[str]:
    if entry.python:
        yield f"Run it with the Python of the environment {entry.python}, where it was measured."
    if result.plan.storage:
        yield "It reads a copy on the local disk, whereas the figures are for the bucket."
    if result.plan.ranks > 1:
        yield (
            f"It feeds one process with all the data, whereas the figures are for "
            f"{result.plan.ranks:,} ranks with a share each."
        )


def _program(result: Result, entry: Entry) -> str:
    assert result.data
    return _PROGRAM.format(
        warning=_TELEMETRY if "deeplake" in entry.versions else "",
        device=_literal(result.plan.device),
        spec=_literal(_spec(entry)),
        spec_note=_FILE_NOTE if ":" in entry.name else "",
        data=_literal(result.data.name),
        data_note=_SYNTHETIC_NOTE if result.data.synthetic else _PATH_NOTE,
        workload=_literal(result.workload.spec),
        workload_note=_FILE_NOTE if ":" in result.workload.name else "",
        seed=_literal(result.plan.seed),
        count=_literal(result.workload.options.get("epochs", 1)),
    ).rstrip()


def _literal(value: object) -> str:
    """No text of a result becomes code, nor a tag where the program is pasted into a page."""
    return repr(value).replace("<", r"\x3c")


def _spec(entry: Entry) -> str:
    """With every option as measured, since defaults follow the machine and the version.

    A plug-in's may be paths or secrets, which a result does not keep, so its spec is as typed.
    """
    options = {name: as_typed(value) for name, value in entry.options.items()}
    plain = all(re.fullmatch(r"[\w.+-]+", value) for value in options.values())
    if plain and ":" not in entry.name:
        return f"{entry.name}[{written(options)}]"
    return _ENVIRONMENT.sub("", entry.spec).replace(",]", "]").removesuffix("[]")

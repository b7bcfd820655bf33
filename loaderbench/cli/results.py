"""`report`, `check` and `export`: the commands that need only stored results."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from loaderbench import units
from loaderbench.cli.measure import Json
from loaderbench.errors import UsageError, unknown

if TYPE_CHECKING:
    from loaderbench.report.dawnbench import Entry

ResultPath = Annotated[Path, Argument(help="A result's folder, or its result.json.")]


def report(
    results: Annotated[list[Path], Argument(help="Results, or folders that hold results.")],
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Default: the folder given, or report/ for several."),
    ] = None,
) -> None:
    """Write report.html and report.md."""
    from loaderbench.api import comparing
    from loaderbench.report.publish import write_report
    from loaderbench.store import find_results

    summaries = [comparing.load(file) for file in find_results(results)]
    if out is None:
        first = results[0] if results[0].is_dir() else results[0].parent
        out = first if len(results) == 1 else Path("report")
    if len(summaries) > 1:
        print(f"Of {len(summaries):,} results: {units.few([str(s.path) for s in summaries])}")
    print(f"Report: {write_report(summaries, out)}")


def check(
    baseline: ResultPath,
    current: ResultPath,
    tolerance: Annotated[
        str, Option(metavar="5%", help="The change that is allowed: 10% or 0.1.")
    ] = "5%",
    markdown: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also append Markdown to this file. With -, print only that."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Exit with 1 if CURRENT has regressed from BASELINE."""
    from loaderbench.api import comparing
    from loaderbench.report import gate
    from loaderbench.report.console import make_console

    outcome = comparing.check(baseline, current, _share(tolerance))
    if markdown and str(markdown) != "-":
        _write(markdown, gate.markdown(outcome), "a")
    if as_json:
        print(json.dumps(outcome.to_dict()))
    elif str(markdown) == "-":
        print(gate.markdown(outcome), end="")
    else:
        gate.show(outcome, make_console())
    raise typer.Exit(outcome.exit_status)


def export(
    result: ResultPath,
    format: Annotated[
        str,
        Option(metavar="NAME", help="csv, github-action-benchmark, bencher, junit or dawnbench."),
    ],
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A file, or a folder for dawnbench. Default: standard output."),
    ] = None,
    author: Annotated[str | None, Option(metavar="NAME", help="For dawnbench.")] = None,
    email: Annotated[str | None, Option(metavar="ADDRESS", help="For dawnbench.")] = None,
    loader: Annotated[
        str | None, Option(metavar="SPEC", help="For dawnbench. Default: the leader.")
    ] = None,
    round: Annotated[
        int | None, Option(metavar="N", help="For dawnbench. Default: the median round.")
    ] = None,
) -> None:
    """Write a result's figures in another tool's format."""
    from loaderbench.api import comparing
    from loaderbench.report import dawnbench
    from loaderbench.report.exports import FORMATS, export

    if format == dawnbench.FORMAT:
        _write_entry(
            dawnbench.make_entry(comparing.load(result), author, email, loader, round), out
        )
        return
    if format not in FORMATS:
        raise unknown("format", format, [*FORMATS, dawnbench.FORMAT])
    if any(value is not None for value in (author, email, loader, round)):
        raise UsageError("--author, --email, --loader and --round go with --format dawnbench.")
    text = export(comparing.load(result), format)
    if out:
        _write(out, text, "w")
    else:
        sys.stdout.write(text)


def _write_entry(entry: "Entry", out: Path | None) -> None:
    from loaderbench.report.console import text

    remarks = entry.remarks
    if out is None:
        sys.stdout.write(entry.json(with_tsv=True))
        remarks = [*remarks, "The TSV is in misc.tsv. For the two files, add --out FOLDER."]
    else:
        named = out.suffix.lower() in (".json", ".tsv") and not out.is_dir()
        table = out.with_suffix(".tsv") if named else out / f"{entry.stem}.tsv"
        # The user did not choose this name, and another trial may have been given the same.
        if not named and table.is_file() and table.read_bytes() != entry.tsv.encode():
            raise UsageError(f"{table} holds another trial. Remove it, or give another --out.")
        for file, content in ((table.with_suffix(".json"), entry.json()), (table, entry.tsv)):
            _write(file, content, "w")
            print(file)
    for remark in remarks:
        print(text(remark), file=sys.stderr)


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not (0 <= share < 1 or (text.endswith("%") and 0 <= share <= 100)):
        raise UsageError(f'--tolerance takes a share, such as 10% or 0.1, not "{text}".')
    return share


def _write(file: Path, text: str, mode: str) -> None:
    from loaderbench.store import FILE

    if file.name == FILE and file.exists():
        raise UsageError(f"{file} exists, and a result is never overwritten.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open(mode, encoding="utf-8", newline="") as stream:
            stream.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None

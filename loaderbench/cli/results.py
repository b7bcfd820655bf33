"""`report`, `check` and `export`: the commands that need only stored results."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from loaderbench.cli.measure import Json
from loaderbench.errors import UsageError

ResultPath = Annotated[Path, Argument(help="A result's folder, or its result.json.")]


def report(
    results: Annotated[list[Path], Argument(help="Results, or folders that hold results.")],
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Default: the folder given, or report/ for several."),
    ] = None,
) -> None:
    """Write report.html and report.md."""
    from loaderbench import api
    from loaderbench.report.publish import write_report
    from loaderbench.store import find_results

    summaries = [api.load(file) for file in find_results(results)]
    if out is None:
        first = results[0] if results[0].is_dir() else results[0].parent
        out = first if len(results) == 1 else Path("report")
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
    from loaderbench import api
    from loaderbench.report import gate
    from loaderbench.report.console import make_console

    outcome = api.check(baseline, current, _share(tolerance))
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
        str, Option(metavar="NAME", help="csv, github-action-benchmark, bencher or junit.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Write a result's figures in another tool's format."""
    from loaderbench import api
    from loaderbench.report.exports import export

    text = export(api.load(result), format)
    if out:
        _write(out, text, "w")
    else:
        sys.stdout.write(text)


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

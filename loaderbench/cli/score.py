"""`score`: the command for runs made elsewhere."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from loaderbench.cli.measure import Json, given_options


def score(
    context: typer.Context,
    logs: Annotated[
        list[Path],
        Argument(help="DAWNBench TSVs, MLPerf logs, or CSVs of time and score."),
    ],
    target: Annotated[float, Option(metavar="SCORE", help="In the log's own units, such as 94.")],
    thresholds: Annotated[
        str | None,
        Option(metavar="90:94:1", help="Scores for ATTMT. Default: five, up to the target."),
    ] = None,
    price: Annotated[
        float | None, Option(metavar="USD", help="An hour. Default: a DAWNBench entry's own.")
    ] = None,
    instance: Annotated[
        str | None, Option(metavar="NAME", help="Use a list price, such as g5.xlarge's.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Also write a report, with the curves.")
    ] = None,
    as_json: Json = False,
    score: Annotated[
        str | None, Option(metavar="NAME", help="The score to use, where a log has several.")
    ] = None,
    better: Annotated[
        str | None, Option(metavar="higher|lower", help="Default: by the score's name.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="A table's time since the run began.")
    ] = None,
    time_unit: Annotated[
        str | None, Option(metavar="ms|s|min|h|d", help="Where the header names none.")
    ] = None,
    start: Annotated[
        str | None,
        Option(metavar="TIME|first", help="When the run began, where a table holds dates."),
    ] = None,
    any_scale: Annotated[
        bool, Option("--any-scale", help="Allow a target that seems to be in other units.")
    ] = False,
) -> None:
    """Time to accuracy, ATTMT and cost of runs made elsewhere."""
    from loaderbench.api import scoring
    from loaderbench.report.console import make_console
    from loaderbench.report.logs import show

    scores = scoring.score(**given_options(context))
    if as_json:
        print(json.dumps(scores.to_dict()))
        return
    show(scores, make_console())
    if out:
        print(f"Report: {out / 'report.html'}")
    elif len(scores.runs) > 1:
        print("For a report with the curves, add --out FOLDER.")

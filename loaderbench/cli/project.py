"""`project`. An option left out is None here; its default is in `ProjectRequest`."""

import json
from typing import Annotated

import typer

from loaderbench.cli.measure import CacheDir, Device, Json, Limit, Seed, given_options, valued


def project(
    context: typer.Context,
    wanted_error: Annotated[
        str | None, valued("ERROR", "Such as 0.05 or 5%. Without it, only the laws are fitted.")
    ] = None,
    target: Annotated[
        str | None, valued("SCORE", "The same as a score, such as 0.95 or 95%.")
    ] = None,
    data: Annotated[str | None, valued("PATH", "Train on growing shares of this.")] = None,
    workload: Annotated[
        str | None, valued("SPEC", "Default: classify. A grid, such as width=8|16|32, for models.")
    ] = None,
    points: Annotated[
        str | None, valued("FILE", "Fit this table instead: samples, error, perhaps parameters.")
    ] = None,
    exponent: Annotated[
        float | None, valued("NUMBER", "Or fit nothing: error goes with data to this power.")
    ] = None,
    error_now: Annotated[str | None, valued("ERROR", "Today's, for --exponent.")] = None,
    model_exponent: Annotated[
        float | None, valued("NUMBER", "Parameters go with data to this power.")
    ] = None,
    step: Annotated[
        str | None,
        valued("35ms|h100|RESULT", "Today's model on an accelerator. Default: as measured."),
    ] = None,
    deadline: Annotated[
        str | None, valued("TIME", "Such as 12h or 7d: find the rate that meets it.")
    ] = None,
    result: Annotated[
        str | None, valued("RESULT", "Say which of this comparison's loaders supply the rate.")
    ] = None,
    price: Annotated[float | None, valued("USD", "Of the machine that steps, an hour.")] = None,
    instance: Annotated[
        str | None, valued("NAME", "Use a list price, such as g5.xlarge's.")
    ] = None,
    sizes: Annotated[
        int | None, valued("N", "Shares to train on, each half the last. Default: 7.")
    ] = None,
    repeats: Annotated[int | None, valued("N", "Trainings a share. Default: 3.")] = None,
    epochs: Annotated[
        int | None, valued("N", "Of a training. Default: the workload's, doubled while it helps.")
    ] = None,
    batch_size: Annotated[int | None, valued("N", "Default: the workload's.")] = None,
    samples: Annotated[float | None, valued("N", "Today's data, for --exponent.")] = None,
    parameters: Annotated[float | None, valued("N", "Today's model, without a workload.")] = None,
    flops: Annotated[
        float | None, valued("N", "To train it on one sample, without a workload.")
    ] = None,
    out: Annotated[
        str | None, valued("FOLDER", "The report's folder. Default: a new one in results/.")
    ] = None,
    as_json: Json = False,
    limit: Limit = None,
    seed: Seed = None,
    device: Device = None,
    cache_dir: CacheDir = None,
) -> None:
    """Say what a lower error would take: data, model, time, cost and loader."""
    from loaderbench.api.projecting import project
    from loaderbench.report.console import make_console
    from loaderbench.report.projection import show

    found = project(**given_options(context))
    if as_json:
        print(json.dumps(found.to_dict()))
        return
    show(found, make_console())
    if found.path:
        print(f"Report: {found.path}/report.html")

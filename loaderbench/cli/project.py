"""`project`. An option left out is None here; its default is in `ProjectRequest`."""

import json
from typing import Annotated

import typer

from loaderbench.cli.measure import CacheDir, Device, Json, Limit, Seed, _given, _option


def project(
    context: typer.Context,
    wanted_error: Annotated[
        str | None, _option("ERROR", "Such as 0.05 or 5%. Without it, only the laws are fitted.")
    ] = None,
    target: Annotated[
        str | None, _option("SCORE", "The same as a score, such as 0.95 or 95%.")
    ] = None,
    data: Annotated[str | None, _option("PATH", "Train on growing shares of this.")] = None,
    workload: Annotated[
        str | None, _option("SPEC", "Default: classify. A grid, such as width=8|16|32, for models.")
    ] = None,
    points: Annotated[
        str | None, _option("FILE", "Fit this table instead: samples, error, perhaps parameters.")
    ] = None,
    exponent: Annotated[
        float | None, _option("NUMBER", "Or fit nothing: error goes with data to this power.")
    ] = None,
    error_now: Annotated[str | None, _option("ERROR", "Today's, for --exponent.")] = None,
    model_exponent: Annotated[
        float | None, _option("NUMBER", "Parameters go with data to this power.")
    ] = None,
    step: Annotated[
        str | None,
        _option("35ms|h100|RESULT", "Today's model on an accelerator. Default: as measured."),
    ] = None,
    deadline: Annotated[
        str | None, _option("TIME", "Such as 12h or 7d: find the rate that meets it.")
    ] = None,
    result: Annotated[
        str | None, _option("RESULT", "Say which of this comparison's loaders supply the rate.")
    ] = None,
    price: Annotated[float | None, _option("USD", "Of the machine that steps, an hour.")] = None,
    instance: Annotated[
        str | None, _option("NAME", "Use a list price, such as g5.xlarge's.")
    ] = None,
    sizes: Annotated[
        int | None, _option("N", "Shares to train on, each half the last. Default: 7.")
    ] = None,
    repeats: Annotated[int | None, _option("N", "Trainings a share. Default: 3.")] = None,
    epochs: Annotated[
        int | None, _option("N", "Of a training. Default: the workload's, doubled while it helps.")
    ] = None,
    batch_size: Annotated[int | None, _option("N", "Default: the workload's.")] = None,
    samples: Annotated[float | None, _option("N", "Today's data, for --exponent.")] = None,
    parameters: Annotated[float | None, _option("N", "Today's model, without a workload.")] = None,
    flops: Annotated[
        float | None, _option("N", "To train it on one sample, without a workload.")
    ] = None,
    out: Annotated[
        str | None, _option("FOLDER", "The report's folder. Default: a new one in results/.")
    ] = None,
    as_json: Json = False,
    limit: Limit = None,
    seed: Seed = None,
    device: Device = None,
    cache_dir: CacheDir = None,
) -> None:
    """Say what a lower error would take: data, model, time, cost and loader."""
    from loaderbench.report.console import make_console
    from loaderbench.report.projection import show
    from loaderbench.run.project import project

    found = project(**_given(context))
    if as_json:
        print(json.dumps(found.to_dict()))
        return
    show(found, make_console())
    if found.path:
        print(f"Report: {found.path}/report.html")

"""`compare` and `audit`. An option left out is None here; its default is in `Request`."""

import json
from typing import Annotated, Any

import typer
from typer import Option


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Loaders = Annotated[
    str | None,
    _option("SPECS", "Such as ffcv,torch[workers=4],mine.py:Mine. Default: the installed ones."),
]
Data = Annotated[
    str | None,
    _option("PATH", "An image folder, or a list of paths and labels. Default: synthetic."),
]
WorkloadSpec = Annotated[
    str | None,
    _option("SPEC", "Such as classify[size=224,batch_size=64]. See the list command."),
]
Limit = Annotated[int | None, _option("N", "Use a seeded sample of N training images.")]
Seed = Annotated[int | None, _option("N", "Of weights, order, splits and samples. Default: 0.")]
Device = Annotated[str | None, _option("auto|cpu|cuda", "Default: auto.")]
CacheDir = Annotated[
    str | None, _option("FOLDER", "Where prepared copies are kept, and so read from.")
]
Timeout = Annotated[
    float | None,
    _option("SECONDS", "Fail a loader after this long without progress. Default: 300."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]


def compare(
    context: typer.Context,
    loaders: Loaders = None,
    data: Data = None,
    workload: WorkloadSpec = None,
    measure: Annotated[
        str | None, _option("tta|throughput", "Default: tta, time to accuracy.")
    ] = None,
    step: Annotated[
        str | None,
        _option("model|none|35ms", "What takes a batch: the model (default), nothing, or a sleep."),
    ] = None,
    target: Annotated[
        float | None, _option("SCORE", "Such as 0.6. Default: 90% of a reference run's best.")
    ] = None,
    repeats: Annotated[
        int | None, _option("N", "Rounds of one trial a loader. Default: 5.")
    ] = None,
    limit: Limit = None,
    out: Annotated[
        str | None, _option("FOLDER", "The result's folder. Default: a new one in results/.")
    ] = None,
    as_json: Json = False,
    price: Annotated[
        float | None, _option("USD", "Of this machine, an hour. Default: an estimate.")
    ] = None,
    instance: Annotated[
        str | None, _option("NAME", "Use a list price, such as g5.xlarge's.")
    ] = None,
    config: Annotated[str | None, _option("FILE", "A TOML file of these options.")] = None,
    preset: Annotated[str | None, _option("ci", "Ten short throughput rounds on the CPU.")] = None,
    resume: Annotated[str | None, _option("RESULT", "Finish an interrupted run.")] = None,
    thresholds: Annotated[
        str | None, _option("0.4:0.6:0.05", "Scores for ATTMT. Default: five, up to the target.")
    ] = None,
    page_cache: Annotated[
        str | None, _option("warm|cold", "Default: warm, unless the data exceeds memory.")
    ] = None,
    window: Annotated[
        float | None, _option("SECONDS", "Least length of a throughput window. Default: 3.")
    ] = None,
    seed: Seed = None,
    device: Device = None,
    audit: Annotated[
        bool | None,
        Option(help="Check that the loaders do the same work. On by default.", show_default=False),
    ] = None,
    images: Annotated[
        bool | None, Option("--images", help="Put sample images from each loader in the result.")
    ] = None,
    cache_dir: CacheDir = None,
    timeout: Timeout = None,
) -> None:
    """Train one model from each loader, and name the quickest and cheapest."""
    from loaderbench import api
    from loaderbench.report import terminal
    from loaderbench.report.console import make_console

    summary = api.compare(**_given(context))
    if as_json:
        print(json.dumps(summary.to_dict()))
    else:
        terminal.show_comparison(summary, make_console())
        print(f"Report: {summary.path}/report.html")
    raise typer.Exit(0 if summary.ok else 1)


def audit(
    context: typer.Context,
    loaders: Loaders = None,
    data: Data = None,
    workload: WorkloadSpec = None,
    limit: Limit = None,
    as_json: Json = False,
    seed: Seed = None,
    device: Device = None,
    cache_dir: CacheDir = None,
    timeout: Timeout = None,
) -> None:
    """Check that the loaders deliver the same data."""
    from loaderbench import api
    from loaderbench.report import terminal
    from loaderbench.report.console import make_console

    summary = api.run_audit(**_given(context))
    if as_json:
        content = summary.to_dict()
        print(json.dumps({key: content[key] for key in ("format", "data", "loaders")}))
    else:
        terminal.show_audit(summary, make_console())
    raise typer.Exit(0 if summary.ok else 1)


def _given(context: typer.Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if name != "as_json"}

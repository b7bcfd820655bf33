"""`compare`, `tune` and `audit`. An option left out is None here; its default is in `Request`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

if TYPE_CHECKING:
    from loaderbench.analysis.summary import Summary
    from loaderbench.analysis.workload_grid import Grid


def valued(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Loaders = Annotated[
    str | None,
    valued(
        "SPECS",
        "Such as ffcv,torch[workers=4],mine.py:Mine. Default: those installed of torch, ffcv, "
        "webdataset, datasets and deeplake.",
    ),
]
Data = Annotated[
    str | None,
    valued(
        "PATH|URL|NAME",
        "A folder, a list, Parquet, shards, or a name such as cifar10. Default: synthetic.",
    ),
]
WorkloadSpec = Annotated[
    str | None,
    valued("SPEC", "Such as cifar10, classify[size=224] or mine.py:Mine. See the list command."),
]
Limit = Annotated[int | None, valued("N", "Use a seeded sample of N training images.")]
Seed = Annotated[int | None, valued("N", "Of weights, order, splits and samples. Default: 0.")]
Device = Annotated[str | None, valued("auto|cpu|cuda", "Default: auto.")]
CacheDir = Annotated[
    str | None, valued("FOLDER", "Where prepared copies are kept, and so read from.")
]
Timeout = Annotated[
    float | None,
    valued("SECONDS", "Fail a loader after this long without progress. Default: 300."),
]
Step = Annotated[
    str | None,
    valued(
        "model|none|35ms|h100|RESULT",
        "What takes a batch: the model (default), nothing, or a sleep that stands for a GPU.",
    ),
]
Out = Annotated[
    str | None, valued("FOLDER", "The result's folder. Default: a new one in results/.")
]
Budget = Annotated[
    float | None, valued("SECONDS", "For the search of each loader's settings. Default: 60.")
]
Fidelity = Annotated[
    bool | None,
    Option("--tune-fidelity", help="Let the search also try lossy copies and weaker shuffles."),
]
PageCache = Annotated[
    str | None, valued("warm|cold", "Default: warm, unless the data exceeds memory.")
]
Window = Annotated[
    float | None, valued("SECONDS", "Least length of a throughput window or a probe. Default: 3.")
]
Storage = Annotated[
    str | None,
    valued(
        "s3://BUCKET/PREFIX",
        "Upload the copies, and read them from there. It takes [latency_ms=20,mb_per_s=100].",
    ),
]
Nproc = Annotated[
    int | None,
    Option("--nproc", "--nproc-per-node", metavar="N", help="Ranks on each node. Default: 1."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]


def compare(
    context: typer.Context,
    loaders: Loaders = None,
    data: Data = None,
    workload: WorkloadSpec = None,
    measure: Annotated[
        str | None,
        valued("tta|estimate|throughput", "Default: tta, time to accuracy. estimate predicts it."),
    ] = None,
    step: Step = None,
    target: Annotated[
        float | None, valued("SCORE", "Such as 0.6. Default: 90% of a reference run's best.")
    ] = None,
    repeats: Annotated[int | None, valued("N", "Rounds of one trial a loader. Default: 5.")] = None,
    limit: Limit = None,
    out: Out = None,
    as_json: Json = False,
    tune: Annotated[
        bool | None, Option("--tune", help="Also search each loader's settings, and run the best.")
    ] = None,
    budget: Budget = None,
    tune_fidelity: Fidelity = None,
    to_end: Annotated[
        bool | None, Option("--to-end", help="Train to the schedule's end, for the final score.")
    ] = None,
    inference: Annotated[
        bool | None, Option("--inference", help="Also time the trained model on single items.")
    ] = None,
    price: Annotated[
        float | None, valued("USD", "Of this machine, an hour. Default: an estimate.")
    ] = None,
    instance: Annotated[
        str | None, valued("NAME", "Use a list price, such as g5.xlarge's.")
    ] = None,
    config: Annotated[str | None, valued("FILE", "A TOML file of these options.")] = None,
    preset: Annotated[str | None, valued("ci", "Ten short throughput rounds on the CPU.")] = None,
    resume: Annotated[str | None, valued("RESULT", "Finish an interrupted run.")] = None,
    thresholds: Annotated[
        str | None, valued("0.4:0.6:0.05", "Scores for ATTMT. Default: five, up to the target.")
    ] = None,
    page_cache: PageCache = None,
    window: Window = None,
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
    storage: Storage = None,
    nproc: Nproc = None,
    nnodes: Annotated[int | None, valued("N", "Machines, each running this command.")] = None,
    rdzv_endpoint: Annotated[str | None, valued("HOST:PORT", "Where the nodes meet.")] = None,
    rdzv_backend: Annotated[
        str | None, valued("c10d|static", "Default: static with --node-rank, or else c10d.")
    ] = None,
    rdzv_id: Annotated[str | None, valued("NAME", "Tells runs at one endpoint apart.")] = None,
    node_rank: Annotated[int | None, valued("N", "This node's number, from 0.")] = None,
    master_addr: Annotated[str | None, valued("HOST", "Node 0, in place of an endpoint.")] = None,
    master_port: Annotated[int | None, valued("PORT", "Default: 29500.")] = None,
    local_addr: Annotated[str | None, valued("HOST", "This node, as the others reach it.")] = None,
) -> None:
    """Train one model from each loader, and name the quickest and cheapest."""
    from loaderbench.api import comparing

    if found := comparing.compare(**given_options(context)):
        _finish(found, found.to_dict() if as_json else None)


def tune(
    context: typer.Context,
    loaders: Loaders = None,
    data: Data = None,
    workload: WorkloadSpec = None,
    budget: Budget = None,
    step: Step = None,
    tune_fidelity: Fidelity = None,
    repeats: Annotated[
        int | None, valued("N", "Fresh rounds that confirm the winners. Default: 3.")
    ] = None,
    limit: Limit = None,
    out: Out = None,
    as_json: Json = False,
    page_cache: PageCache = None,
    window: Window = None,
    seed: Seed = None,
    device: Device = None,
    cache_dir: CacheDir = None,
    timeout: Timeout = None,
    storage: Storage = None,
    nproc: Nproc = None,
) -> None:
    """Find each library's best settings on this machine."""
    from loaderbench.analysis.tuned import advised_dict
    from loaderbench.api import comparing

    summary = comparing.tune(**given_options(context))
    _finish(summary, advised_dict(summary) if as_json else None)


def _finish(found: "Summary | Grid", content: dict[str, Any] | None) -> None:
    """Print `content` as JSON, or else show what was found."""
    from loaderbench.analysis.workload_grid import Grid
    from loaderbench.report import terminal
    from loaderbench.report.console import make_console

    if content is not None:
        print(json.dumps(content))
    else:
        if isinstance(found, Grid):
            terminal.show_grid(found, make_console())
        else:
            terminal.show_comparison(found, make_console())
        print(f"Report: {found.path}/report.html")
    raise typer.Exit(0 if found.ok else 1)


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
    storage: Storage = None,
    nproc: Nproc = None,
) -> None:
    """Check that the loaders deliver the same data."""
    from loaderbench.api import comparing
    from loaderbench.report import terminal
    from loaderbench.report.console import make_console

    summary = comparing.run_audit(**given_options(context))
    if as_json:
        content = summary.to_dict()
        print(json.dumps({key: content[key] for key in ("format", "data", "loaders")}))
    else:
        terminal.show_audit(summary, make_console())
    raise typer.Exit(0 if summary.ok else 1)


def given_options(context: typer.Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if name != "as_json"}

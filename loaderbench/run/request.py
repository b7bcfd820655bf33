"""The options of `compare`, from the command line, Python or a config file, checked once."""

import dataclasses
import os
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from loaderbench import specs, units
from loaderbench.analysis.prices import stated_price
from loaderbench.errors import UsageError, unknown
from loaderbench.jobs.launch import DEFAULT_TIMEOUT_S
from loaderbench.options import Configurable, checked, options_of
from loaderbench.records import Measure

MAX_CONFIG_BYTES = 1_000_000
PRESETS: dict[str, dict[str, Any]] = {
    "ci": {"measure": "throughput", "step": "none", "device": "cpu", "repeats": 10, "window": 2},
}
RENDEZVOUS = (
    *("node_rank", "rdzv_backend", "rdzv_endpoint", "rdzv_id"),
    *("master_addr", "master_port", "local_addr"),
)
# These do not change what is measured, so the command that repeats a run leaves them out.
_INCIDENTAL = ("out", "cache_dir", "timeout", *RENDEZVOUS)

Finite = Annotated[float, Meta(ge=-1e300, le=1e300)]
Seconds = Annotated[float, Meta(gt=0, le=1e7)]


@dataclasses.dataclass(frozen=True)
class Request:
    loaders: str | None = None
    data: str = "synthetic"
    workload: str = "classify"
    measure: Measure = "tta"
    step: str = "model"
    target: Finite | None = None
    thresholds: str | None = None
    repeats: Annotated[int, Meta(ge=1, le=200)] = 5
    seed: Annotated[int, Meta(ge=0, lt=2**62)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    price: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    instance: str | None = None
    limit: Annotated[int, Meta(ge=2)] | None = None
    page_cache: Literal["auto", "warm", "cold"] = "auto"
    window: Seconds = 3.0
    tune: bool = False
    budget: Seconds = 60.0
    tune_fidelity: bool = False
    to_end: bool = False
    inference: bool = False
    audit: bool = True
    images: bool = False
    storage: str | None = None
    nproc: Annotated[int, Meta(ge=1, le=64)] = 1
    nnodes: Annotated[int, Meta(ge=1, le=1024)] = 1
    node_rank: Annotated[int, Meta(ge=0)] | None = None
    rdzv_backend: Literal["static", "c10d"] | None = None
    rdzv_endpoint: str | None = None
    rdzv_id: str = "loaderbench"
    master_addr: str | None = None
    master_port: Annotated[int, Meta(ge=1, le=65535)] = 29500
    local_addr: str | None = None
    out: str | None = None
    cache_dir: str | None = None
    timeout: Seconds = DEFAULT_TIMEOUT_S

    @property
    def has_target(self) -> bool:
        return self.measure != "throughput"

    @property
    def ranks(self) -> int:
        return self.nproc * self.nnodes

    @property
    def endpoint(self) -> str:
        host = f"[{self.master_addr}]" if ":" in (self.master_addr or "") else self.master_addr
        return self.rdzv_endpoint or f"{host}:{self.master_port}"

    @property
    def backend(self) -> str:
        return self.rdzv_backend or ("c10d" if self.node_rank is None else "static")

    def threshold_values(self) -> list[float]:
        return [] if self.thresholds is None else specs.parse_thresholds(self.thresholds)

    def command(self) -> str:
        """The command line that asks for the same measurement."""
        words = ["loaderbench", "compare"]
        for field in dataclasses.fields(self):
            value, flag = getattr(self, field.name), field.name.replace("_", "-")
            if value == field.default or field.name in _INCIDENTAL:
                continue
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", str(value).removesuffix(".0" * isinstance(value, float))]
        return shlex.join(words)


def make_request(given: Mapping[str, Any]) -> Request:
    """What is given wins over the config file, and that over the preset."""
    values = {name: as_text(value) for name, value in given.items() if value is not None}
    if config := values.pop("config", None):
        from_file = _read_config(Path(config))
        if {"price", "instance"} & set(values):
            from_file = {n: v for n, v in from_file.items() if n not in ("price", "instance")}
        values = from_file | values
    if preset := values.pop("preset", None):
        if str(preset) not in PRESETS:
            raise unknown("preset", str(preset), PRESETS)
        values = PRESETS[preset] | values
    if values.get("step", "model") != "model":
        values.setdefault("measure", "throughput")
    request = Request(**checked("compare", options_of(Request), values))
    if not request.tune and {"budget", "tune_fidelity"} & set(values):
        raise UsageError("--budget and --tune-fidelity go with --tune.")
    _check_together(request)
    _check_ranks(request)
    _check_storage(request)
    return request


def as_text(value: Any) -> Any:
    if callable(value) or isinstance(value, Configurable):
        name = getattr(value, "__name__", type(value).__name__)
        raise UsageError(f'Trials run in other processes, so name {name} as "your_file.py:{name}".')
    if isinstance(value, list | tuple):
        return ",".join(str(as_text(item)) for item in value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _read_config(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise UsageError(
                f"{file} is over {units.size(MAX_CONFIG_BYTES)}, a config file's limit."
            )
        table = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{file} is not TOML in UTF-8: {error}.") from None
    values = {name.lower().replace("-", "_"): as_text(value) for name, value in table.items()}
    checked(str(file), options_of(Request), {n: v for n, v in values.items() if n != "preset"})
    return values


def _check_together(request: Request) -> None:
    if request.has_target and request.step != "model":
        raise UsageError("Time to accuracy needs --step model. Use --measure throughput.")
    if not request.has_target and (request.target is not None or request.thresholds):
        raise UsageError("--target and --thresholds go with --measure tta or estimate.")
    if request.measure != "tta" and (request.to_end or request.inference):
        raise UsageError("--to-end and --inference need a trained model: use --measure tta.")
    if request.measure == "estimate" and not request.audit:
        raise UsageError(
            "An estimate holds only for loaders that pass the audit. Drop --no-audit, or use "
            "--measure tta."
        )
    stated_price(request.price, request.instance)
    if request.images and not request.audit:
        raise UsageError("--images shows what the audit saw, so it cannot go with --no-audit.")
    request.threshold_values()


def _check_ranks(request: Request) -> None:
    if request.ranks > 1 and request.measure == "estimate":
        raise UsageError(
            "An estimate is made on one rank. With more, use --measure tta or throughput."
        )
    if request.ranks > 1 and request.inference:
        raise UsageError("--inference times one model on one device. Run it on one rank.")
    if (request.node_rank or 0) >= request.nnodes:
        raise UsageError(f"--node-rank counts from 0, and must be below --nnodes {request.nnodes}.")
    if request.nnodes == 1:
        return
    if request.tune:
        raise UsageError("Tune on one node, with --nproc, and give the winners to --loaders here.")
    if not (request.rdzv_endpoint or request.master_addr):
        raise UsageError("Several nodes need a place to meet: give --rdzv-endpoint HOST:PORT.")
    if request.backend == "static" and request.node_rank is None:
        raise UsageError("--rdzv-backend static needs each node's --node-rank.")


def _check_storage(request: Request) -> None:
    if request.storage is None:
        return
    if request.measure == "estimate":
        raise UsageError(
            "No estimate can be made over --storage: a short probe cannot tell how much of the "
            "data later epochs would find in a library's cache. Use --measure tta or throughput."
        )
    if request.page_cache != "auto":
        raise UsageError("--page-cache is for local copies, so it cannot go with --storage.")

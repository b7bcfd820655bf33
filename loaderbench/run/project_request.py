"""The options of `project`, checked once."""

import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from loaderbench.errors import UsageError
from loaderbench.options import checked, options_of
from loaderbench.run.request import Request, make_request
from loaderbench.run.step import accelerator_named

Count = Annotated[float, Meta(ge=1, le=1e18)]
SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}
_AS_IN_COMPARE = ("step", "seed", "device", "price", "instance", "limit", "out", "cache_dir")


@dataclasses.dataclass(frozen=True)
class ProjectRequest:
    data: str | None = None
    workload: str | None = None
    points: str | None = None
    exponent: Annotated[float, Meta(ge=-10, le=10)] | None = None
    model_exponent: Annotated[float, Meta(ge=0, le=10)] | None = None
    error_now: str | None = None
    wanted_error: str | None = None
    target: str | None = None
    sizes: Annotated[int, Meta(ge=4, le=30)] | None = None
    repeats: Annotated[int, Meta(ge=2, le=200)] | None = None
    samples: Count | None = None
    parameters: Count | None = None
    flops: Count | None = None
    epochs: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    batch_size: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    step: str = "model"
    deadline: str | None = None
    result: str | None = None
    price: float | None = None
    instance: str | None = None
    limit: int | None = None
    seed: int = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    out: str | None = None
    cache_dir: str | None = None

    @property
    def has_workload(self) -> bool:
        return bool(self.data or self.workload)

    @property
    def trains(self) -> bool:
        return not self.points and self.exponent is None

    def as_compare(self, workload: str | None = None) -> Request:
        """The options that mean what they do there, checked as they are there."""
        shared = {name: getattr(self, name) for name in _AS_IN_COMPARE}
        return make_request({"loaders": "torch", "data": self.data, "workload": workload, **shared})

    def deadline_s(self) -> float | None:
        if self.deadline is None:
            return None
        found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+)", self.deadline.strip().lower())
        if not found or found[2] not in SECONDS or not float(found[1]):
            raise UsageError(f'--deadline takes a time in s, min, h or d, not "{self.deadline}".')
        return float(found[1]) * SECONDS[found[2]]

    def wanted(self, best_score: float | None) -> float | None:
        """The wanted error. `best_score` has no error, and is None if the score is the error."""
        if self.target is None:
            return None if self.wanted_error is None else level("--wanted-error", self.wanted_error)
        target = level("--target", self.target)
        if best_score is not None and target >= best_score:
            hint = f" For {target:g}%, write {target:g}%." if best_score < target < 100 else ""
            raise UsageError(f"--target must be below a perfect score of {best_score:g}.{hint}")
        return target if best_score is None else round(best_score - target, 12)


def level(flag: str, text: str) -> float:
    """An error or a score, as 0.05 or 5%."""
    try:
        value = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        value = 0
    if not 1e-12 <= value <= 1e12:
        raise UsageError(f'{flag} takes a number above zero, such as 0.05 or 5%, not "{text}".')
    return value


def make_project_request(given: Mapping[str, Any]) -> ProjectRequest:
    values = {name: value for name, value in given.items() if value is not None}
    values |= {n: os.fspath(v) for n, v in values.items() if isinstance(v, os.PathLike)}
    texts = ("error_now", "wanted_error", "target", "deadline")
    values |= {name: str(values[name]) for name in texts if name in values}
    request = ProjectRequest(**checked("project", options_of(ProjectRequest), values))
    request.deadline_s()
    _check_together(request)
    request.as_compare()
    accelerator_named(request.step)
    request.wanted(None)
    return request


def _check_together(request: ProjectRequest) -> None:
    def refuse(names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if getattr(request, name) is not None:
                raise UsageError(f"--{name.replace('_', '-')} {reason}.")

    if request.trains and not request.has_workload:
        raise UsageError(
            "Give --data to train on, a table of --points, or an --exponent and the --error-now."
        )
    if request.points:
        refuse(("exponent",), "is fitted from --points. Give one or the other")
    if request.exponent is None:
        refuse(("error_now", "samples"), "goes with --exponent: a curve has its own")
    elif request.exponent >= 0:
        raise UsageError("--exponent must be negative, as -0.3 is: error falls as data grows.")
    elif request.error_now is None or not (request.wanted_error or request.target):
        raise UsageError("--exponent needs --error-now, and --wanted-error or --target.")
    if not request.trains:
        refuse(("sizes", "repeats"), "is for training, which --points and --exponent replace")
    if request.has_workload:
        refuse(("parameters", "flops"), "is measured from the workload")
    else:
        refuse(("limit",), "goes with --data")
    if request.wanted_error is not None:
        refuse(("target",), "is another way to give --wanted-error. Give one or the other")
    elif request.target is None:
        refuse(("deadline", "result"), "needs --wanted-error or --target")
    if not (request.epochs or request.has_workload):
        refuse(("deadline",), "needs the --epochs of a training")
    if request.exponent is not None and not (request.samples or request.data):
        refuse(("deadline",), "needs today's --samples")
    if request.step == "none":
        raise UsageError("--step none takes no time to train. Give a time, such as 35ms.")

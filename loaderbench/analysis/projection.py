"""All that `loaderbench project` found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from loaderbench.analysis.needs import Training
from loaderbench.analysis.power_law import PowerLaw
from loaderbench.analysis.scaling import Fit, Point
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.supply import Supply
from loaderbench.records import Price

FORMAT = 1


class ModelCost(msgspec.Struct, frozen=True):
    """One training step: forward, backward and the optimiser's."""

    spec: str
    parameters: int
    batch_size: int
    flops: int
    bytes_accessed: int
    memory_bytes: int
    step_s: float


@dataclass(frozen=True, repr=False)
class Projection:
    """`metrics` is empty if no error was wanted, or if `declined` says why there is no answer."""

    subject: str
    percent: bool  # whether errors are shares, to be shown in per cent
    error_now: float
    wanted_error: float | None
    exponent: Estimate | None
    model_exponent: Estimate | None
    points: list[Point] = field(default_factory=list)
    fit: Fit | None = None
    declined: str | None = None
    models: list[ModelCost] = field(default_factory=list)
    training: Training = field(default_factory=Training)
    step: str | None = None  # where the step's time is from
    price: Price | None = None
    deadline_s: float | None = None
    metrics: dict[str, Estimate] = field(default_factory=dict)
    measured_on: str | None = None  # the loaders' setting
    loaders: list[Supply] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    path: Path | None = None

    @property
    def extrapolation(self) -> float | None:
        """The projected data, in multiples of the largest size that the law was seen at."""
        if not self.metrics:
            return None
        if not self.fit:
            return self.metrics["data_factor"].value
        return self.metrics["samples"].value / self.fit.within("power law")[-1].samples

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        fit = self.fit or Fit([])
        plain = {name: value for name, value in vars(self).items() if name not in ("fit", "path")}
        content = {
            "format": FORMAT,
            "result": self.path and str(self.path),
            **plain,
            "extrapolation": self.extrapolation,
            "fit": _law_dict(fit.law),
            "model_fit": _law_dict(fit.model_law),
            "sizes": [
                {"samples": s.samples, "error": s.error, "fitting": s.fitting, "region": s.regime}
                for s in fit.sizes
            ],
        }
        decoded: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(content))
        return decoded

    def __repr__(self) -> str:
        return f"Projection({self.subject!r}, {self.declined or self.metrics or self.exponent})"


def _law_dict(law: PowerLaw | None) -> dict[str, float] | None:
    if not law:
        return None
    return {"coefficient": law.at(1).value, "exponent": law.slope, "r_squared": law.explained}

"""Time to accuracy, ATTMT and cost, from a log's points."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from loaderbench.analysis.metrics import attmt, reached
from loaderbench.analysis.stats import Estimate
from loaderbench.logs.log import Log
from loaderbench.records import FORMAT, Price

METRICS = ("tta_s", "attmt_s", "cost_usd")


@dataclass(frozen=True, repr=False)
class Run:
    """One log against the target. One run gives no interval.

    A time that never came is infinite, and its `low` is what the log shows it must exceed.
    """

    name: str
    log: Log
    target: float
    thresholds: list[float]
    lower_is_better: bool
    price: Price | None

    @property
    def best_score(self) -> float:
        return (min if self.lower_is_better else max)(point.score for point in self.log.points)

    @property
    def status(self) -> str:
        return "missed" if math.isinf(self.metrics["tta_s"].value) else "ok"

    @property
    def reason(self) -> str | None:
        missed = f"never reached {self.target:.10g}; its best was {self.best_score:.10g}"
        return missed if self.status == "missed" else None

    @cached_property
    def times_s(self) -> dict[float, Estimate]:
        """To each threshold and to the target, from the easiest on."""
        levels = sorted({*self.thresholds, self.target}, reverse=self.lower_is_better)
        return {level: self._mean_time([level]) for level in levels}

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """Without a price there is no `cost_usd`."""
        metrics = {"tta_s": self.times_s[self.target], "attmt_s": self._mean_time(self.thresholds)}
        if self.price:
            metrics["cost_usd"] = metrics["tta_s"].times(self.price.usd_per_hour / 3600)
        return metrics

    def _mean_time(self, levels: list[float]) -> Estimate:
        points, lower = self.log.points, self.lower_is_better
        time_s = attmt(points, levels, lower)
        if all(reached(points, level, lower) for level in levels):
            return Estimate(time_s)
        return Estimate(math.inf, time_s, math.inf)

    def __repr__(self) -> str:
        return f"Run({self.name!r}, {self.metrics})"


@dataclass(frozen=True)
class Scores:
    """What `score` returns. `runs` is in the order given."""

    runs: list[Run]

    @property
    def ranking(self) -> list[Run]:
        """The quickest first, and then those that missed, the nearest first."""
        sign = 1 if self.runs[0].lower_is_better else -1
        return sorted(self.runs, key=lambda r: (r.metrics["tta_s"].value, sign * r.best_score))

    @property
    def metrics(self) -> dict[str, Estimate]:
        """Those of the only log, or of the quickest."""
        return self.ranking[0].metrics

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. An infinite or unknown figure is None."""
        first = self.ranking[0]
        content = {
            "format": FORMAT,
            "target": first.target,
            "thresholds": first.thresholds,
            "lower_is_better": first.lower_is_better,
            **_run_dict(first),
            "logs": [_run_dict(run) for run in self.runs],
        }
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(content))
        return plain


def _run_dict(run: Run) -> dict[str, Any]:
    return {
        "log": run.name,
        "log_format": run.log.format,
        "score_name": run.log.score_name,
        "status": run.status,
        "reason": run.reason,
        "best_score": run.best_score,
        "price": run.price,
        "metrics": {name: run.metrics.get(name, Estimate(math.inf)) for name in METRICS},
        "times": [{"threshold": level, "time_s": t.value} for level, t in run.times_s.items()],
        "notes": run.log.notes,
    }

"""The results of a grid of workloads, taken together."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loaderbench.analysis.study import Study, study
from loaderbench.analysis.summary import Summary


@dataclass(frozen=True)
class Grid:
    """What `compare` returns for a grid of workloads: a summary for each point."""

    summaries: list[Summary]

    @functools.cached_property
    def study(self) -> Study | None:
        """The points against each other. None where their data or their tuned loaders differ."""
        return study(self.summaries)

    @property
    def path(self) -> Path:
        assert self.summaries[0].path
        return self.summaries[0].path.parent

    @property
    def ok(self) -> bool:
        return all(summary.ok for summary in self.summaries)

    def to_dict(self) -> dict[str, Any]:
        """As for one result, with a row for each loader at each point."""
        parts = [summary.to_dict() for summary in self.summaries]
        loaders = [
            row | {"workload": summary.result.workload.spec, "result": part["result"]}
            for summary, part in zip(self.summaries, parts, strict=True)
            for row in part["loaders"]
        ]
        return {
            "format": parts[0]["format"],
            "result": str(self.path),
            "finished": all(part["finished"] for part in parts),
            "data": parts[0]["data"],
            "loaders": loaders,
            "verdict": {
                "metric": self.study.metric if self.study else self.summaries[0].verdict.metric,
                "best": self.study.best if self.study else [],
                "withheld": None if self.study else "the points differ in their data or loaders",
                "estimated": self.summaries[0].verdict.estimated,
            },
        }

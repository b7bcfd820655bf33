"""Everything that is said about a result, computed from its raw trials."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from loaderbench.analysis.bottleneck import BUSY, Diagnosis, diagnose
from loaderbench.analysis.ranking import rank_rows
from loaderbench.analysis.reads import no_verdict_reason
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.tabulate import make_rows
from loaderbench.analysis.versions import changed_versions, versions_of
from loaderbench.records import Result


@dataclass(frozen=True)
class Verdict:
    """`best` is every loader that cannot be told from the leader. `withheld` says why none is."""

    metric: str
    best: list[str]
    withheld: str | None = None
    estimated: bool = False
    step_bound: bool = False  # Every ranked loader keeps the model, or the accelerator, busy.


@dataclass(frozen=True, repr=False)
class Summary:
    """What `compare` and `load` return. `loaders` is in the order given, `ranking` best first."""

    result: Result
    path: Path | None
    loaders: list[Row]
    ranking: list[Row]
    ceiling: dict[str, Estimate]
    verdict: Verdict
    diagnoses: dict[int, Diagnosis]  # by row's index

    @property
    def ok(self) -> bool:
        """No loader failed or was unfair."""
        return not any(row.status in ("failed", "unfair") for row in self.loaders)

    @property
    def unranked(self) -> list[Row]:
        return [row for row in self.loaders if row.versus is None]

    def diagnosis(self, row: Row) -> Diagnosis | None:
        return self.diagnoses.get(row.index)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. An infinite or unknown end of an interval is None."""
        result, data = self.result, self.result.data
        content = {
            "format": result.format,
            "result": self.path and str(self.path),
            "finished": result.finished,
            "data": data
            and {
                "name": data.name,
                "synthetic": data.synthetic,
                "train": data.train,
                "validation": data.validation,
                "classes": len(data.classes),
                "converted": data.converted,
                "left_out": [file.name for file in data.left_out],
            },
            "plan": result.plan,
            "loaders": [_row_dict(row, self) for row in self.loaders],
            "ceiling": {"metrics": self.ceiling},
            "verdict": self.verdict,
        }
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(content))
        return plain

    def __repr__(self) -> str:
        return f"Summary({str(self.path)!r}, {self.verdict})"


def _row_dict(row: Row, summary: Summary) -> dict[str, Any]:
    return {
        "spec": row.spec,
        "status": row.status,
        "reason": row.reason,
        "log": row.entry.failure and row.entry.failure.log,
        "ranked": row.versus is not None,
        "audited": bool(row.checks),
        "notes": row.notes,
        "options": row.entry.options,
        "python": row.entry.python,
        "versions": versions_of(summary.result, row.index),
        "changed_versions": changed_versions(summary.result, row.index),
        "downloads": row.entry.downloads,
        "gateway_bound": row.gateway_bound,
        "traits": row.entry.traits,
        "versus_best": row.versus,
        "disturbed_trials": row.disturbed,
        "estimated": summary.verdict.estimated,
        "metrics": row.metrics,
        "diagnosis": summary.diagnosis(row),
        "search": row.entry.search,
        "audit": row.checks,
    }


def summarise(result: Result, path: Path | None = None, specs: list[str] | None = None) -> Summary:
    """`specs` are the loaders as the user typed them, where that is still known."""
    rows, ceiling = make_rows(result, specs or [entry.spec for entry in result.entries])
    metric = "samples_per_s" if result.plan.target is None else "tta_equal_s"
    rankable = [row for row in rows if row.rankable]
    withheld = no_verdict_reason(rankable, result) if rankable else None
    ranking = []
    if rankable and not withheld:
        for place, versus in rank_rows(rankable, metric).items():
            rankable[place].versus = versus
            ranking.append(rankable[place])
    best = [row.spec for row in ranking if row.versus and row.versus.relation != "behind"]
    diagnoses = {row.index: d for row in rows if (d := diagnose(row, ceiling, result))}
    found = [diagnoses.get(row.index) for row in ranking]
    step_bound = all(d and d.bottleneck == "model" and d.of_ceiling >= BUSY for d in found)
    estimated = result.plan.measure == "estimate"
    verdict = Verdict(metric, best, withheld, estimated, step_bound and bool(found))
    return Summary(result, path, rows, ranking, ceiling, verdict, diagnoses)

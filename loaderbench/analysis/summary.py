"""Everything that is said about a result, computed from its raw trials."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from loaderbench.analysis.bottleneck import BUSY, Diagnosis, diagnose
from loaderbench.analysis.payback import costs
from loaderbench.analysis.reads import no_verdict_reason
from loaderbench.analysis.rows import Row, doubt, make_rows
from loaderbench.analysis.stats import Estimate, rank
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

    @property
    def ok(self) -> bool:
        """No loader failed or was unfair."""
        return not any(row.status in ("failed", "unfair") for row in self.loaders)

    @property
    def unranked(self) -> list[Row]:
        return [row for row in self.loaders if row.versus is None]

    def diagnosis(self, row: Row) -> Diagnosis | None:
        return diagnose(row, self.ceiling, self.result)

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
        noisier = [row.index for row in rankable if row.own_count and not row.curves]
        for index, versus in rank(
            {row.index: costs(row, metric) for row in rankable},
            noisier,
            lambda one, other: doubt(rows[one], rows[other], result.plan),
        ).items():
            rows[index].versus = versus
            ranking.append(rows[index])
    best = [row.spec for row in ranking if row.versus and row.versus.relation != "behind"]
    found = [diagnose(row, ceiling, result) for row in ranking]
    step_bound = all(d and d.bottleneck == "model" and d.of_ceiling >= BUSY for d in found)
    estimated = result.plan.measure == "estimate"
    verdict = Verdict(metric, best, withheld, estimated, step_bound and bool(found))
    return Summary(result, path, rows, ranking, ceiling, verdict)

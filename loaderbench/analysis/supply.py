"""Which of a result's loaders could supply an ingestion rate."""

from typing import Literal

import msgspec

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result


class Supply(msgspec.Struct, frozen=True):
    """On the result's machine. `cores` would supply the rate, if the loader scaled perfectly."""

    spec: str
    enough: Literal["yes", "no", "unknown"]
    reason: str
    samples_per_s: Estimate | None = None
    lower_bound: bool = False
    cores: float | None = None


def supplies(summary: Summary, rate: Estimate, samples: float | None) -> list[Supply]:
    """`samples` is how many the data would hold."""
    return [_supply(row, summary.result, rate, samples) for row in summary.loaders]


def _supply(row: Row, result: Result, rate: Estimate, samples: float | None) -> Supply:
    spec = row.entry.spec
    if row.status not in ("ok", "missed") or "samples_per_s" not in row.metrics:
        return Supply(spec, "unknown", f"{row.status}: {row.reason}")
    measured = row.metrics["samples_per_s"]
    held_back = result.plan.step != "none"
    # Under a model, the CPU time is the model's too.
    cpu_ms = row.metrics["cpu_ms_per_sample"].value if result.plan.step != "model" else None
    figures = (measured, held_back, cpu_ms and rate.value * cpu_ms / 1000)
    if (measured.low or measured.value) >= (rate.high or rate.value):
        return Supply(spec, "yes", _storage(row, result, rate, samples), *figures)
    if held_back:
        reason = "a step held it back: measure it with --step none"
        return Supply(spec, "unknown", reason, *figures)
    if (measured.high or measured.value) < (rate.low or rate.value):
        short = units.significant(rate.value / measured.value, 2)
        return Supply(spec, "no", f"{short}× too slow", *figures)
    return Supply(spec, "unknown", "the two rates' intervals overlap", *figures)


def _storage(row: Row, result: Result, rate: Estimate, samples: float | None) -> str:
    """A rate from the page cache says nothing of the disk that larger data would come from."""
    if result.plan.storage:
        return "after the first epoch"
    if not (result.plan.page_cache == "warm" and result.data and row.entry.prepared):
        return ""
    each = row.entry.prepared.disk_bytes / result.data.train
    if samples and samples * each < result.machine.memory_bytes:
        return ""
    return f"if memory holds the data, or storage gives {units.size(rate.value * each)}/s"

"""What holds each loader back, and how many cores would keep an accelerator busy."""

from typing import Literal

import msgspec

from loaderbench.analysis.rows import HARDLY_WAITING, Row
from loaderbench.analysis.stats import Estimate
from loaderbench.records import Result

BUSY = 0.9  # MLPerf Storage's bar for an accelerator
SPARE = 0.8  # of the step's time

Cause = Literal["model", "storage", "decoding", "library", "decoding or library"]


class Diagnosis(msgspec.Struct, frozen=True):
    """The three times are a worker's, for one sample. `cores_needed` is an extrapolation."""

    bottleneck: Cause
    of_ceiling: float
    read_ms: float
    decode_ms: float | None
    library_ms: float  # with the decoding, where that could not be timed apart
    cores_needed: float | None


def diagnose(row: Row, ceiling: dict[str, Estimate], result: Result) -> Diagnosis | None:
    """None without a ceiling, for a loader that did not do the work, or one that others slowed."""
    if not (ceiling and row.trials and row.entry.stages and row.status in ("ok", "missed")):
        return None
    if 2 * row.disturbed > len(row.trials):
        return None
    figure = {name: estimate.value for name, estimate in row.metrics.items()}
    top, stages = ceiling["samples_per_s"].value, row.entry.stages
    pace_ms, waiting = 1000 / figure["samples_per_s"], figure["wait_fraction"]
    evaluate_ms = 1000 * figure.get("evaluate_s", 0) / figure.get("samples_to_target", 1)
    of_ceiling = (1000 / top + evaluate_ms) / pace_ms

    # The ceiling of no step spins, so its CPU time for a sample is next to nothing.
    step_cpu_ms = ceiling["cpu_ms_per_sample"].value + evaluate_ms * result.machine.model_threads
    loader_cpu_ms = max(0, figure["cpu_ms_per_sample"] - step_cpu_ms)
    # A loader that keeps the step waiting without using its cores is itself waiting for something.
    parallel = min(max(1, row.entry.options["workers"]), result.machine.cores)
    whole_ms = max(loader_cpu_ms, waiting * pace_ms * parallel)
    decode_ms = min(stages.decode_ms or 0, whole_ms)
    read_ms = min(stages.read_ms, whole_ms - decode_ms)
    library_ms = whole_ms - decode_ms - read_ms
    parts: dict[Cause, float] = {
        "storage": read_ms,
        "decoding": decode_ms,
        "decoding or library" if stages.decode_ms is None else "library": library_ms,
    }
    cause = max(parts, key=parts.__getitem__)
    # Workers that could decode faster than the step consumes are stalled, as at an epoch's change.
    least_ms = max(whole_ms / parallel, (whole_ms + step_cpu_ms) / result.machine.cores)
    if cause == "decoding" and least_ms < SPARE * 1000 / top:
        cause = "library"
    # On the CPU, workers may slow the model without ever keeping it waiting.
    crowded = waiting < HARDLY_WAITING and step_cpu_ms > loader_cpu_ms
    if result.plan.step != "none" and (of_ceiling >= BUSY or crowded):
        cause = "model"

    cores = None
    if result.plan.step.endswith("ms") or (result.plan.step, result.plan.device) == (
        "model",
        "cuda",
    ):
        cores = BUSY * top * (loader_cpu_ms + ceiling["cpu_ms_per_sample"].value) / 1000
        if of_ceiling < BUSY and cores <= parallel:  # It had so many, and stalled all the same.
            cores = None
    return Diagnosis(cause, of_ceiling, stages.read_ms, stages.decode_ms, library_ms, cores)

"""Whether the page cache was in the state that the plan names, judged by the bytes really read."""

import statistics
from collections.abc import Sequence

from loaderbench.analysis.rows import Row
from loaderbench.records import Result

COLD_SHARE = 0.5  # at least this much of what was delivered came from storage
FULLY_COLD_SHARE = 0.9
WARM_SHARE = 0.1


def share_from_storage(row: Row, result: Result) -> float | None:
    """Bytes read from storage within the window over those delivered in it, for one pass at most.

    What start-up read ahead does not count: on a small sample that can be nearly everything.
    """
    data, prepared = result.data, row.entry.prepared
    if not data or not prepared:
        return None
    # A copy may be padded, or smaller than its source.
    whole = max(1, min(prepared.disk_bytes, data.size_bytes))
    shares = [
        trial.usage.window_read_bytes / (whole * min(1, trial.timing.window_samples / data.train))
        for trial in row.trials.values()
        if trial.usage.window_read_bytes is not None
    ]
    return statistics.median(shares) if shares else None


def no_verdict_reason(rows: Sequence[Row], result: Result) -> str | None:
    """Why these reads cannot stand for the real ones, if they cannot."""
    plan, data = result.plan, result.data
    if plan.exceeds_memory and plan.page_cache == "warm":
        return "the whole data would not fit in memory, and these reads were warm"
    if plan.exceeds_memory and plan.measure == "tta" and data and data.train < data.source_train:
        return (
            "the whole data would not fit in memory, and this sample was read from memory after "
            "its first epoch; use --measure throughput, or drop --limit"
        )
    if plan.page_cache == "cold":
        for row in rows:
            share = share_from_storage(row, result)
            if share is None:
                return "this kernel does not count bytes read, so cold reads cannot be verified"
            if share < COLD_SHARE:
                return (
                    f"the reads were not cold: {row.spec} took {share:.0%} of its data from "
                    "storage while it was timed. Use more data, so that less of it is read ahead, "
                    "and a --cache-dir on a disk that no other run is using"
                )
    return None

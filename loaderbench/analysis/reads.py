"""Whether the page cache was in the state that the plan names, judged by the bytes really read."""

import statistics
from collections.abc import Sequence

from loaderbench.analysis.rows import Row
from loaderbench.records import Result

COLD_SHARE = 0.5  # at least this much of what was delivered came from storage
WARM_SHARE = 0.1


def share_from_storage(row: Row, result: Result) -> float | None:
    """Bytes read from storage over those delivered, counting at most one pass over the data."""
    data, prepared = result.data, row.entry.prepared
    if not data or not prepared or "read_bytes" not in row.values:
        return None
    # A copy may be padded, or smaller than its source.
    whole = max(1, min(prepared.disk_bytes, data.size_bytes))
    return statistics.median(
        read / (whole * min(1, row.trials[round].timing.samples / data.train))
        for round, read in row.values["read_bytes"].items()
    )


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
                    "storage; put --cache-dir on a disk, and let no other run use it"
                )
    return None

"""Whether the page cache was in the state that the plan names, judged by the bytes really read."""

import statistics
from collections.abc import Sequence

from loaderbench.analysis.rows import Row
from loaderbench.records import Result

COLD_SHARE = 0.5  # at least this much of what was delivered came from storage
FULLY_COLD_SHARE = 0.9
WARM_SHARE = 0.1


def share_from_storage(row: Row, result: Result, *, timed: bool = True) -> float | None:
    """Bytes read from storage over those delivered, for one pass at most. None for a bucket.

    Within the `timed` window, what start-up read ahead does not count.
    """
    data, prepared = result.data, row.entry.prepared
    if not data or not prepared or result.plan.storage:
        return None
    # A copy may be padded, or smaller than its source.
    whole = max(1, min(prepared.disk_bytes, data.size_bytes))
    shares = []
    for trial in row.trials.values():
        read = trial.usage.window_read_bytes if timed else trial.usage.read_bytes
        samples = trial.timing.window_samples if timed else trial.timing.samples
        if read is not None:
            shares.append(read / (whole * min(1, samples / data.train)))
    return statistics.median(shares) if shares else None


def no_verdict_reason(rows: Sequence[Row], result: Result) -> str | None:
    """Why these reads cannot stand for the real ones, if they cannot."""
    plan, data = result.plan, result.data
    if plan.storage:  # Every trial starts with empty caches, and reads from the bucket.
        return None
    stands_in = plan.exceeds_memory and data is not None and data.train < data.source_train
    if plan.exceeds_memory and plan.page_cache == "warm":
        return "the whole data would not fit in memory, and these reads were warm"
    if stands_in and plan.measure == "tta":
        return (
            "the whole data would not fit in memory, and this sample was read from memory after "
            "its first epoch; use --measure throughput, or drop --limit"
        )
    for row in rows if plan.page_cache == "cold" else ():
        share = share_from_storage(row, result, timed=False)
        if share is None:
            return "this kernel does not count bytes read, so cold reads cannot be verified"
        if share < COLD_SHARE:
            return (
                f"the reads were not cold: {row.spec} took {share:.0%} of its data from storage; "
                "put --cache-dir on a disk, and let no other run use it"
            )
        if stands_in and (share_from_storage(row, result) or 0) < COLD_SHARE:
            return (
                f"{row.spec} read most of this sample ahead, before it was timed, which it could "
                "not do with the whole data; raise --limit"
            )
    return None

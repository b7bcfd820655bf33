"""What a loader's time, transfers, conversion and copy cost."""

from collections.abc import Mapping

from loaderbench.analysis.prices import USD_A_BUCKET_GB_MONTH, USD_A_GB_MONTH
from loaderbench.analysis.stats import Estimate
from loaderbench.records import Entry, Plan

INFERENCES = 10_000  # DAWNBench prices this many


def cost_of(time: Estimate, transfer_usd: Estimate | None, plan: Plan) -> Estimate:
    machines = time.times(plan.price.usd_per_hour / 3600)
    return machines.plus(transfer_usd) if transfer_usd else machines


def usd_a_gb_month(plan: Plan) -> float:
    """A bucket holds a copy once, whereas each node's disk holds its own."""
    return USD_A_BUCKET_GB_MONTH if plan.storage else USD_A_GB_MONTH * plan.nodes


def cost_metrics(metrics: Mapping[str, Estimate], entry: Entry, plan: Plan) -> dict[str, Estimate]:
    usd_a_second = plan.price.usd_per_hour / 3600
    found = {}
    if time := metrics.get("tta_equal_s") or metrics.get("epoch_s"):
        found["cost_usd"] = cost_of(time, metrics.get("transfer_usd"), plan)
    for epoch in ("first_epoch", "later_epoch"):
        if time := metrics.get(f"{epoch}_s"):
            found[f"{epoch}_cost_usd"] = cost_of(time, metrics[f"{epoch}_transfer_usd"], plan)
    if latency := metrics.get("inference_latency_ms"):
        found["inference_cost_usd"] = latency.times(INFERENCES / 1000 * usd_a_second)
    if prepared := entry.prepared:
        found |= {
            "prepare_s": Estimate(prepared.prepare_s),
            "prepare_cost_usd": Estimate(prepared.prepare_s * usd_a_second),
            "disk_bytes": Estimate(prepared.disk_bytes, prepared.disk_bytes, prepared.disk_bytes),
            "storage_usd_per_month": Estimate(prepared.disk_bytes / 1e9 * usd_a_gb_month(plan)),
        }
    return found

"""What a machine and its disk cost."""

from loaderbench.errors import UsageError, unknown
from loaderbench.records import Machine, Price

# On demand, in USD an hour, from listings of October and November 2026.
INSTANCES = {
    "g5.xlarge": 1.006,
    "g6.xlarge": 0.8048,
    "p4d.24xlarge": 21.96,
    "p5.48xlarge": 55.04,
    "g2-standard-4": 0.707,
    "a2-highgpu-1g": 3.673,
    "a3-highgpu-8g": 88.49,
}
# Round figures for an estimate. A GPU's is about its instance's price, less its cores and memory.
USD_A_CORE_HOUR = 0.03
USD_A_GB_HOUR = 0.004
USD_A_GPU_HOUR = {"H200": 6.0, "H100": 5.0, "A100": 2.4, "A10": 0.8, "L40": 1.5, "L4": 0.55}
USD_ANOTHER_GPU_HOUR = 1.0
USD_A_GB_MONTH = 0.08  # of block storage
USD_A_BUCKET_GB_MONTH = 0.023


def stated_price(usd_per_hour: float | None, instance: str | None) -> Price | None:
    if usd_per_hour is not None and instance:
        raise UsageError("Give --price or --instance, not both.")
    if usd_per_hour is not None:
        return Price(usd_per_hour, "given")
    if instance:
        if instance.lower() not in INSTANCES:
            raise unknown("instance", instance, INSTANCES)
        return Price(INSTANCES[instance.lower()], instance.lower())
    return None


def price_of(
    machine: Machine, usd_per_hour: float | None, instance: str | None, nproc: int = 1
) -> Price:
    """Of one node, which has a GPU for each of its ranks if it has any."""
    if stated := stated_price(usd_per_hour, instance):
        return stated
    usd = USD_A_CORE_HOUR * machine.cores + USD_A_GB_HOUR * machine.memory_bytes / 1e9
    if machine.gpu:
        matches = (price for name, price in USD_A_GPU_HOUR.items() if name in machine.gpu)
        usd += nproc * next(matches, USD_ANOTHER_GPU_HOUR)
    return Price(round(usd, 2), "estimate")

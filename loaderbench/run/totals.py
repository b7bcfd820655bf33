"""What several nodes, or several GPUs, used together."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from loaderbench.records import GpuUsage, Reading, Traffic, Transfer, Usage


def added_up(usages: Sequence[Usage], machines: Sequence[str]) -> Usage:
    """Nodes that share a machine are not each other's other work. Peaks add up as capacity does."""
    others = []
    for usage, machine in zip(usages, machines, strict=True):
        beside = (
            u for u, m in zip(usages, machines, strict=True) if m == machine and u is not usage
        )
        others.append(usage.other_cores - sum(u.cpu_cores + u.monitor_cores for u in beside))
    summed = ("cpu_cores", "monitor_cores", "memory_bytes", "mapped_bytes")
    return Usage(
        **_sums(usages, *summed, "read_bytes", "window_read_bytes"),
        other_cores=max(0, *others),
        readings=[_reading(usages, reading) for reading in usages[0].readings],
        gpu=gpus_added_up([usage.gpu for usage in usages if usage.gpu]),
        traffic=_traffic([usage.traffic for usage in usages if usage.traffic]),
    )


def gpus_added_up(gpus: Sequence[GpuUsage]) -> GpuUsage | None:
    if not gpus:
        return None
    sums = _sums(gpus, "memory_bytes", "energy_j", "energy_before_j")
    return GpuUsage(mean_of([gpu.utilization for gpu in gpus]), **sums)


def mean_of(shares: Sequence[float | None]) -> float | None:
    known = [share for share in shares if share is not None]
    return statistics.fmean(known) if known else None


def _sums(records: Sequence[object], *names: str) -> dict[str, Any]:
    """A sum is unknown if any part of it is."""
    columns = {name: [getattr(record, name) for record in records] for name in names}
    return {name: None if None in parts else sum(parts) for name, parts in columns.items()}


def _reading(usages: Sequence[Usage], first: Reading) -> Reading:
    def total(name: str) -> float:
        series = ([(r.time_s, getattr(r, name)) for r in usage.readings] for usage in usages)
        return float(sum(np.interp(first.time_s, *np.array(points).T) for points in series))

    nearest = (min(u.readings, key=lambda r: abs(r.time_s - first.time_s)) for u in usages)
    busy = mean_of([reading.gpu_utilization for reading in nearest])
    return Reading(first.time_s, round(total("cpu_s"), 2), round(total("memory_bytes")), busy)


def _traffic(nodes: Sequence[Traffic]) -> Traffic | None:
    def total(parts: Sequence[Transfer]) -> Transfer:
        return Transfer(parts[0].time_s, **_sums(parts, "size_bytes", "requests"))

    if not nodes:
        return None
    return Traffic(
        epoch_ends=list(map(total, zip(*(node.epoch_ends for node in nodes), strict=True))),
        close=total([node.close for node in nodes]),
        gateway_cores=sum(node.gateway_cores for node in nodes),
        gateway_load=max(node.gateway_load for node in nodes),
    )

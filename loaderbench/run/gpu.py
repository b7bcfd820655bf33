"""NVML's view of a GPU that a trial uses. A figure that it cannot give is absent, never zero."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import pynvml

from loaderbench.records import GpuUsage

SAMPLE_PERIOD_S = 1.0  # the longest over which the driver averages


def _handle(number: int) -> Any | None:
    """That of CUDA's device `number`, given that jobs number the devices by PCI bus."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    visible = str(number) if listed is None else "".join(listed.split(",")[number:][:1]).strip()
    try:
        pynvml.nvmlInit()
        if visible.isdigit():
            return pynvml.nvmlDeviceGetHandleByIndex(int(visible))
        if not visible.startswith("GPU-"):  # a MIG slice, or no device at all
            return pynvml.nvmlDeviceGetHandleByUUID(visible) if visible else None
        # CUDA takes the start of a card's UUID, but NVML only the whole.
        cards = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        return next((c for c in cards if pynvml.nvmlDeviceGetUUID(c).startswith(visible)), None)
    except pynvml.NVMLError:
        return None


def gpu_name() -> str | None:
    handle = _handle(0)
    return None if handle is None else str(pynvml.nvmlDeviceGetName(handle))


class GpuMeter:
    def __init__(self, number: int) -> None:
        self._handle = _handle(number)
        self._utilizations: list[float] = []
        self._memory: list[int] = []
        self._energy_mj: dict[str, int | None] = {}
        self._settled = 0.0
        self._provisional = False
        self.usage: GpuUsage | None = None

    def marked(self, name: str) -> None:
        self._energy_mj[name] = self._ask(pynvml.nvmlDeviceGetTotalEnergyConsumption)
        if name == "window":
            self._utilizations.clear()
            self._settled = time.monotonic() + SAMPLE_PERIOD_S
        if name == "close":
            self.sample()  # A short window has no other.
            self.usage = GpuUsage(
                utilization=statistics.fmean(self._utilizations) if self._utilizations else None,
                memory_bytes=max(self._memory, default=None),
                energy_j=self._energy_j("window", "close"),
                energy_before_j=self._energy_j("start", "window"),
            )

    def sample(self) -> float | None:
        """The share of the driver's last sample period in which a kernel ran."""
        if memory := self._ask(pynvml.nvmlDeviceGetMemoryInfo):
            self._memory.append(memory.used)
        if rates := self._ask(pynvml.nvmlDeviceGetUtilizationRates):
            share: float = rates.gpu / 100
            # Early in the window it partly describes start-up, so it serves only until the next.
            if self._provisional:
                self._utilizations.clear()
            self._provisional = time.monotonic() < self._settled
            self._utilizations.append(share)
            return share
        return None

    def _energy_j(self, first: str, last: str) -> float | None:
        before, after = self._energy_mj[first], self._energy_mj[last]
        return None if before is None or after is None else (after - before) / 1000

    def _ask(self, query: Callable[[Any], Any]) -> Any:
        try:
            return None if self._handle is None else query(self._handle)
        except pynvml.NVMLError:  # Older cards and MIG slices lack some counters.
            return None

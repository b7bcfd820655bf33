"""CPU, memory and reads of a trial's whole process tree, sampled from outside it."""

import contextlib
import math
import os
import time
from typing import TYPE_CHECKING, NamedTuple

import psutil
from msgspec.structs import replace

from loaderbench.host import usable_cores
from loaderbench.jobs.launch import Observer
from loaderbench.records import Reading, Usage
from loaderbench.run.gpu import GpuMeter
from loaderbench.run.memory import mapped, pss_bytes
from loaderbench.run.totals import gpus_added_up, mean_of
from loaderbench.run.traffic import TrafficMeter

if TYPE_CHECKING:
    from loaderbench.storage.gateway import Gateway

INTERVAL_S = 1.0
BUDGET = 0.005  # of the cores' time: a large tree is sampled less often
MOST_READINGS = 300


class _Counters(NamedTuple):
    time_s: float
    tree_s: float
    machine_s: float
    own_s: float
    read_bytes: int | None

    def read_since(self, earlier: "_Counters") -> int | None:
        if self.read_bytes is None or earlier.read_bytes is None:
            return None
        return max(0, self.read_bytes - earlier.read_bytes)


class Monitor(Observer):
    """Follows a trial's marks: "start", a "reading", its "window" to its "close", and "stop"."""

    def __init__(self, copy: str | None, gpus: int, also: Observer, preloaded: bool) -> None:
        self._copy, self._also, self._preloaded = copy, also, preloaded
        self._gpus = [GpuMeter(number) for number in range(gpus)]
        self._traffic: TrafficMeter | None = None
        self._marks: dict[str, _Counters] = {}
        self._readings: list[Reading] = []
        self._asked = [0]
        self._due = math.inf
        self.usage: Usage | None = None

    def count_traffic(self, gateway: "Gateway") -> None:
        self._traffic = TrafficMeter(gateway)

    def advanced(self) -> bool:
        return bool(self._traffic and self._traffic.advanced())

    def started(self, guard: psutil.Process) -> None:
        self._guard = guard

    def marked(self, name: str) -> None:
        if self._traffic:
            self._traffic.marked(name)
        if name == "epoch":
            return
        if name == "start":  # The trial waits, and its clock starts once this is done.
            self._readings.append(Reading(0, 0, self._memory(self._guard.children(recursive=True))))
            self._due = time.perf_counter() + INTERVAL_S
        self._marks[name], processes = self._count()
        if name == "reading":
            self._asked.append(len(self._readings))
            self._read(self._marks[name], processes)
        for gpu in self._gpus:
            gpu.marked(name)
        if name == "stop":
            self._finish(processes)

    def tick(self) -> None:
        if time.perf_counter() >= self._due:
            self._read(*self._count())
            self._also.tick()
        elif self._due == math.inf:
            self._also.tick()

    def _holders(self, processes: list[psutil.Process]) -> list[psutil.Process]:
        # A guard that did the trial's imports holds their pages.
        return [self._guard, *processes] if self._preloaded else processes

    def _memory(self, processes: list[psutil.Process]) -> int:
        return pss_bytes(self._holders(processes))

    def _count(self) -> tuple[_Counters, list[psutil.Process]]:
        """An exited process lives on in its parent's totals, and the guard adopts orphans."""
        for _ in range(5):  # One that exits during the count is missed or counted twice.
            processes = self._guard.children(recursive=True)
            now, tree_s = time.perf_counter(), 0.0
            for process in (self._guard, *processes):
                with contextlib.suppress(psutil.Error):
                    tree_s += sum(process.cpu_times()[:4])
            if all(psutil.pid_exists(process.pid) for process in processes):
                break
        reads = _read_bytes([self._guard, *processes])
        return _Counters(now, tree_s, _machine_busy_s(), time.thread_time(), reads), processes

    def _read(self, counters: _Counters, processes: list[psutil.Process]) -> None:
        start, began = self._marks["start"], time.thread_time()
        self._readings.append(
            Reading(
                time_s=round(counters.time_s - start.time_s, 3),
                cpu_s=round(counters.tree_s - start.tree_s, 2),
                memory_bytes=self._memory(processes),
                gpu_utilization=mean_of([gpu.sample() for gpu in self._gpus]),
            )
        )
        cost_s = time.thread_time() - began
        self._due = time.perf_counter() + max(INTERVAL_S, cost_s / (BUDGET * usable_cores()))

    def _finish(self, processes: list[psutil.Process]) -> None:
        """The trial waits for this, with its workers still alive."""
        start, first, last = (self._marks[name] for name in ("start", "window", "close"))
        self._read(self._marks["stop"], processes)
        self._due = math.inf
        files = mapped(self._holders(processes), self._copy)  # too slow to read on the clock
        readings = [
            replace(r, memory_bytes=r.memory_bytes + files.outside_bytes) for r in self._readings
        ]
        span_s = last.time_s - first.time_s
        tree, machine, own = (
            max(0, getattr(last, name) - getattr(first, name)) / span_s
            for name in ("tree_s", "machine_s", "own_s")
        )
        # Under a container's quota, other work may run on cores that this one could not have used.
        spare = len(os.sched_getaffinity(0)) - usable_cores()
        # A long trial keeps an even selection, and the readings that its figures rest on.
        stride = math.ceil(len(self._readings) / MOST_READINGS)
        kept = {*self._asked, *range(len(self._readings) - 1, -1, -stride)}
        traffic = self._traffic.traffic() if self._traffic else None
        gateway = traffic.gateway_cores if traffic else 0
        self.usage = Usage(
            cpu_cores=tree,
            other_cores=max(0, machine - tree - own - gateway - spare),
            monitor_cores=own,
            memory_bytes=max(reading.memory_bytes for reading in readings),
            mapped_bytes=files.copy_bytes,
            read_bytes=last.read_since(start),
            window_read_bytes=last.read_since(first),
            readings=[readings[index] for index in sorted(kept)],
            gpu=gpus_added_up([gpu.usage for gpu in self._gpus if gpu.usage]),
            traffic=traffic,
        )


def _read_bytes(processes: list[psutil.Process]) -> int | None:
    """What came from storage, not from the page cache. Some kernels do not count it."""
    total = None
    for process in processes:
        with contextlib.suppress(psutil.Error, AttributeError, OSError, ValueError, RuntimeError):
            total = (total or 0) + process.io_counters().read_bytes
    return total


def _machine_busy_s() -> float:
    """On the cores that this process may use, time taken by a hypervisor included."""
    cores = psutil.cpu_times(percpu=True)
    ours = [cores[index] for index in os.sched_getaffinity(0) if index < len(cores)] or cores
    return sum(core.user + core.nice + core.system + core.steal for core in ours)

"""This machine: the cores and memory that may really be used, and spreading work over the cores."""

import functools
import ipaddress
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")


@functools.cache
def usable_cores() -> int:
    """Counts CPU affinity and a container's quota, which `os.cpu_count()` ignores."""
    from joblib import cpu_count

    return int(cpu_count())


def usable_memory_bytes(root: Path = Path("/")) -> int:
    """Physical memory, or the tightest limit on this process's control group and its parents."""
    limits = [psutil.virtual_memory().total]
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        for folder in (Path(group), *Path(group).parents) if name else ():
            file = root / f"sys/fs/cgroup/{controller}{folder}/{name}"
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return min(limits)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def map_over_cores(work: Callable[[int], T], count: int) -> Iterator[T]:
    """`work(0)` to `work(count - 1)`, in order, from forked processes. `work` may be a closure."""
    workers = max(1, min(count, usable_cores()))
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, fork, _inherited.append, (work,))
    try:
        yield from pool.map(_call, range(count))
    finally:
        pool.shutdown(cancel_futures=True)


def chunks(count: int) -> list[range]:
    """Runs of indices: enough to keep every core busy, and none so long that progress stalls."""
    step = max(1, min(256, count // (4 * usable_cores())))
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


_inherited: list[Callable[[int], Any]] = []


def _call(index: int) -> Any:
    return _inherited[-1](index)

"""What the gateway's processes share with loaderbench: their orders, and their running totals."""

import fcntl
import mmap
import os
import time

import msgspec

# The cap makes up for sleeps that end late, but saves up no more than this for a burst.
CAP_SLACK_S = 0.01


class Orders(msgspec.Struct, frozen=True):
    listener: int  # file descriptors
    counters: int
    slot: int
    access_key: str  # the trial's
    bucket: str
    own_prefix: str
    latency_s: float
    bytes_per_s: float | None
    endpoint: str
    region: str
    ca_bundle: str | None
    proxy: str | None
    keys: tuple[str, str, str | None]  # the real ones


class Counters:
    """Shared memory: when the capped line is next free, then each process's bytes and requests."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        memory = memoryview(mmap.mmap(descriptor, 0))
        self._free_at, self._counts = memory[:8].cast("d"), memory[8:].cast("q")

    @staticmethod
    def create(slots: int) -> int:
        descriptor = os.memfd_create("loaderbench-gateway")
        os.ftruncate(descriptor, 8 + 16 * slots)
        return descriptor

    def add(self, slot: int, size_bytes: int, requests: int) -> None:
        self._counts[2 * slot] += size_bytes
        self._counts[2 * slot + 1] += requests

    def totals(self) -> tuple[int, int]:
        return sum(self._counts[::2]), sum(self._counts[1::2])

    def reserve(self, duration_s: float) -> float:
        """Book time on the line, which all processes share. Returns the seconds until it ends."""
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
        now = time.monotonic()
        due = self._free_at[0] = max(self._free_at[0], now - CAP_SLACK_S) + duration_s
        fcntl.lockf(self._descriptor, fcntl.LOCK_UN)
        return due - now

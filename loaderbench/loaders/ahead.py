"""Reads that are begun before they are needed, so that a bucket's latency overlaps decoding."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T")
Pending = Callable[[], T]  # waits for a read that is under way


class Ahead(Generic[T]):
    """A worker's reads: each pass over this gives the results of the next epoch, in order.

    `epoch` gives a lazy iterable, which begins a read as each item is taken from it. `depth` reads
    are kept under way, and near an epoch's end these are the first of the next.
    """

    def __init__(self, epoch: Callable[[], Iterable[Pending[T]]], depth: int) -> None:
        self._epoch, self._depth = epoch, depth
        self._coming: _Reads[T] | None = None

    def __iter__(self) -> Iterator[T]:
        reads, self._coming = self._coming or _Reads(self._epoch()), None
        return self._results(reads)

    def _results(self, reads: "_Reads[T]") -> Iterator[T]:
        reads.fill(self._depth)
        while reads.begun:
            wait = reads.begun.popleft()
            if room := reads.fill(self._depth):
                self._coming = self._coming or _Reads(self._epoch())
                self._coming.fill(room)
            yield wait()


class _Reads(Generic[T]):
    def __init__(self, reads: Iterable[Pending[T]]) -> None:
        self._reads = iter(reads)
        self.begun: deque[Pending[T]] = deque()

    def fill(self, depth: int) -> int:
        """Begin reads until so many are under way. Returns how many the epoch was short of that."""
        self.begun.extend(islice(self._reads, depth - len(self.begun)))
        return depth - len(self.begun)

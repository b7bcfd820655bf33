"""Reads that are begun before they are needed, so that a bucket's latency overlaps decoding."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
Pending = Callable[[], T]  # waits for a read that is under way


def ahead(reads: Iterator[Pending[T]], depth: int) -> Iterator[T]:
    """The results in order, with `depth` more under way. Taking a read from `reads` begins it."""
    begun = deque(islice(reads, depth))
    while begun:
        begun.extend(islice(reads, 1))
        yield begun.popleft()()

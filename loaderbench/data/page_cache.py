"""Bringing files into the page cache, or out of it, without root."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from loaderbench.host import usable_memory_bytes

SHARE_FOR_DATA = 0.8  # of memory; the rest is the training processes'


def fits(size_bytes: float) -> bool:
    return size_bytes <= SHARE_FOR_DATA * usable_memory_bytes()


def warm(files: Iterable[str | Path], progress: Callable[[], None]) -> None:
    buffer = [bytearray(1 << 20)]
    for file in files:
        descriptor = os.open(file, os.O_RDONLY)
        while os.readv(descriptor, buffer):
            progress()
        os.close(descriptor)


def evict(files: Iterable[str | Path], progress: Callable[[], None]) -> None:
    """Pages that a live process maps stay, as do those of a file system held in memory."""
    for file in files:
        descriptor = os.open(file, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)
        progress()

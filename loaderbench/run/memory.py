"""The memory of a process tree, with each page counted once, whoever else maps it."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import psutil


class Mapped(NamedTuple):
    copy_bytes: int  # of the loader's copy
    outside_bytes: int  # that PSS charges to other processes


def pss_bytes(processes: list[psutil.Process]) -> int:
    """Proportional set size: a page shared by several processes is counted once in all.

    They are read one after another, so a page that gains or loses a sharer meanwhile can count
    more than once. Such pages are taken off, since a peak would keep the error.
    """

    def read(measure: Callable[[psutil.Process], int]) -> list[int]:
        sizes = [0] * len(processes)
        for index, process in enumerate(processes):
            with contextlib.suppress(psutil.Error):
                sizes[index] = measure(process)
        return sizes

    before = read(lambda process: process.memory_info().shared)
    sizes = read(lambda process: process.memory_full_info().pss)
    after = read(lambda process: process.memory_info().shared)
    moved = sum(abs(now - then) for now, then in zip(after, before, strict=True))
    return max([sum(sizes) - moved, *sizes])


def mapped(processes: list[psutil.Process], copy: str | None) -> Mapped:
    """PSS shares a file's pages with every process that maps them, such as an idle notebook that
    has imported torch. But the tree holds at least as much of a file as any one of its own does.
    """
    shares: dict[str, int] = defaultdict(int)
    most: dict[str, int] = defaultdict(int)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            for file in process.memory_maps():
                shares[file.path] += file.pss
                most[file.path] = max(most[file.path], file.rss)
    whole = {path: max(shares[path], most[path]) for path in shares if path.startswith("/")}
    return Mapped(
        sum(size for path, size in whole.items() if copy and path.startswith(f"{copy}/copy/")),
        sum(size - shares[path] for path, size in whole.items()),
    )

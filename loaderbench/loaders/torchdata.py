"""torchdata's nodes over loose files."""

import functools
import gc
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import count, takewhile
from typing import Any

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.loaders.method import Method, chosen
from loaderbench.loaders.torch import Torch

IN_THE_MAPPER = 2  # batches a worker, which a ParallelMapper does not let one raise
DRAIN_S = 10


class TorchData(Torch):
    """torchdata's ParallelMapper, in threads or processes, reading one file an image."""

    requires = ("torchdata",)

    method: Method = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method = chosen(self.method, self.workers)

    def import_library(self) -> None:
        super().import_library()
        import_module("torchdata.nodes")

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(max(self.prefetch, IN_THE_MAPPER + 1))

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"method": ["thread", "process"]}

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        from loaderbench.images.workers import cut_into_epochs, shuffled_batches

        (indices, length), closed = shuffled_batches(copy.samples, feed), threading.Event()
        # Nodes end their workers with each pass, and take 0.1 s over it. So one pass is all epochs.
        batches = self._batches(takewhile(lambda _: not closed.is_set(), indices), copy, feed)
        try:
            # By its name, so that an epoch which the caller keeps does not keep the nodes.
            yield from cut_into_epochs((next(batches) for _ in count()), length)
        finally:
            # Nodes have no `close`: they stop as their source ends, and join once collected.
            closed.set()
            _drain(batches)
            batches = iter(())
            gc.collect()

    def _batches(self, indices: Iterable[list[int]], copy: Copy, feed: Feed) -> Iterator[Batch]:
        import torch
        from torchdata import nodes

        from loaderbench.images.batches import as_tensors

        batcher, (read, readers) = self.batcher(copy, feed), self.read_stage(copy, feed)
        forks = self.method == "process" and self.workers > 0
        # Python seeds its own generator anew in a forked process, but nodes leave torch's a copy.
        seed_once = functools.cache(torch.default_generator.seed)

        def load(item: Any) -> dict[str, Any]:
            if forks:
                seed_once()
            return batcher(item if copy.remote else read(item))

        node = nodes.IterableWrapper(indices)
        if copy.remote:
            node = nodes.ParallelMapper(node, read, readers)
        node = nodes.ParallelMapper(
            node, load, self.workers, method=self.method, multiprocessing_context="fork"
        )
        node = nodes.Mapper(node, as_tensors)
        if feed.device == "cuda":
            node = nodes.PinMemory(node, "cuda")
        if self.workers:
            node = nodes.Prefetcher(node, max(1, (self.prefetch - IN_THE_MAPPER) * self.workers))
        loader: Iterable[Batch] = nodes.Loader(node)
        return iter(loader)


def _drain(batches: Iterator[Batch]) -> None:
    """Nodes wait for ever for a worker that has gone, as after Ctrl-C or at Python's exit."""
    if not sys.is_finalizing():
        taking = threading.Thread(target=deque, args=(batches, 0), daemon=True)
        taking.start()
        taking.join(DRAIN_S)

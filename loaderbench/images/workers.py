"""PyTorch's DataLoader as the adapters run it, and the epochs of a stream that never ends.

A DataLoader that is started anew for each epoch begins it with an empty queue, and the model waits
for a whole batch to be decoded. So where a library allows it, all epochs are one pass.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice, repeat
from typing import Any, TypeVar

import torch
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    get_worker_info,
)

from loaderbench.contracts import Batch, Feed
from loaderbench.images.batches import as_tensors

T = TypeVar("T")
Epochs = Generator[Iterable[Batch], None, None]


class _Fetched(Dataset[Any]):
    """A map-style dataset whose keys are lists of indices, and whose items are whole batches."""

    def __init__(self, fetch: Callable[[list[int]], Any]) -> None:
        self._fetch = fetch

    def __getitem__(self, indices: list[int]) -> Any:
        return self._fetch(indices)


class Streamed(IterableDataset[Any]):
    """An iterable dataset of whole batches. Each worker calls `batches` once a pass."""

    def __init__(self, batches: Callable[[], Iterator[Any]]) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[Any]:
        return self._batches()


class _EpochSampler(DistributedSampler[int]):
    def __iter__(self) -> Iterator[int]:
        self.set_epoch(self.epoch + 1)
        return super().__iter__()


def shuffled_batches(samples: int, feed: Feed) -> tuple[Iterator[list[int]], int]:
    """This rank's lists of indices for all epochs, each in a new order, and how many make one.

    The ranks' shares are padded to one size.
    """
    indices: Any = range(samples)
    order = _EpochSampler(indices, feed.world_size, feed.rank, seed=feed.seed)
    sampler = BatchSampler(order, feed.batch_size, drop_last=False)
    return chain.from_iterable(repeat(sampler)), len(sampler)


def workers_share(items: Iterable[T]) -> Iterator[T]:
    """The items that a DataLoader would hand to this worker."""
    worker = get_worker_info()
    return islice(items, worker.id, None, worker.num_workers) if worker else iter(items)


def padded_passes(batches: Iterable[Any], length: int) -> Iterator[Any]:
    """A worker's passes, made one length by empty batches so that no worker gets an epoch ahead."""
    while True:
        count = 0
        for batch in batches:
            count += 1
            yield batch
        yield from repeat({}, length - count)


def cut_into_epochs(endless: Iterator[T], length: int) -> Iterator[Iterator[T]]:
    """What follows an epoch that was left early is its rest: to skip that would be to load it."""
    taken = 0

    def epoch() -> Iterator[T]:
        nonlocal taken
        for item in islice(endless, length - taken):
            taken = (taken + 1) % length
            yield item

    while True:
        yield epoch()


def sampled_epochs(
    fetch: Callable[[list[int]], Any], samples: int, feed: Feed, workers: int, prefetch: int = 2
) -> Epochs:
    """Epochs of `fetch(indices)`, over a new permutation each time."""
    indices, length = shuffled_batches(samples, feed)
    return epochs_within(batch_loader(_Fetched(fetch), feed, workers, prefetch, indices), length)


def batch_loader(
    batches: Any, feed: Feed, workers: int, prefetch: int, sampler: Iterable[Any] | None = None
) -> DataLoader[Any]:
    """For a dataset whose items are whole batches."""
    options = loader_options(feed, workers, prefetch)
    return DataLoader(batches, None, sampler=sampler, collate_fn=dict, **options)


def loader_options(feed: Feed, workers: int, prefetch: int) -> dict[str, Any]:
    """For a DataLoader, or a library's subclass of it."""
    return {
        "num_workers": workers,
        "persistent_workers": workers > 0,
        "prefetch_factor": prefetch if workers else None,
        "multiprocessing_context": "fork" if workers else None,
        "pin_memory": feed.device == "cuda",
        "generator": torch.Generator().manual_seed(feed.own_seed),
    }


def epochs_within(loader: DataLoader[Any], length: int) -> Epochs:
    """One endless pass, as epochs of so many batches."""
    with closing(epochs_of(loader)) as passes:
        yield from cut_into_epochs(iter(next(passes)), length)


def epochs_of(loader: DataLoader[Any]) -> Epochs:
    """A pass an epoch, for a library that must itself begin each."""
    try:
        while True:
            yield map(as_tensors, loader)
    finally:
        # The DataLoader has no public way to end persistent workers.
        if loader._iterator is not None:
            loader._iterator._shutdown_workers()  # type: ignore[attr-defined]

"""From stored samples to batches, and the DataLoader that runs that in workers."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler

from loaderbench.contracts import Batch, Feed
from loaderbench.dataset import Schema
from loaderbench.images.decoders import Decoder, decoder_for
from loaderbench.recipe import Recipe

Columns = Mapping[str, Sequence[Any]]


class Batcher:
    """Turns a list a field into a batch, with the recipe applied to the images.

    Integers stay NumPy arrays until `as_tensors`: each tensor that leaves a worker costs a
    shared-memory file and a handshake, which is far more than pickling a few numbers.
    """

    def __init__(self, schema: Schema, recipe: Recipe, decoder: Decoder = "opencv") -> None:
        self._schema = schema
        self._size = recipe.size
        self._decode = decoder_for(decoder, recipe)

    def __call__(self, columns: Columns) -> dict[str, Any]:
        return {
            name: self._images(columns[name]) if kind == "image" else np.array(columns[name], int)
            for name, (kind, _, _) in self._schema.items()
        }

    def _images(self, encoded: Sequence[bytes]) -> torch.Tensor:
        pixels = np.empty((len(encoded), self._size, self._size, 3), np.uint8)
        for index, image in enumerate(encoded):
            pixels[index] = self._decode(image)
        return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def as_tensors(batch: Mapping[str, Any]) -> Batch:
    return {name: torch.as_tensor(values) for name, values in batch.items()}


def merge_short(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Each worker of a stream ends on a short batch. Merged, they cost the model no extra steps."""
    short = []
    for batch in batches:
        if len(batch["id"]) == size:
            yield batch
        else:
            short.append(batch)
    if short:
        parts = [torch.cat([batch[name] for batch in short]).split(size) for name in short[0]]
        yield from (dict(zip(short[0], fields, strict=True)) for fields in zip(*parts, strict=True))


class Fetched(Dataset[Any]):
    """A map-style dataset whose keys are lists of indices, and whose items are whole batches."""

    def __init__(self, fetch: Callable[[list[int]], Any]) -> None:
        self._fetch = fetch

    def __getitem__(self, indices: list[int]) -> Any:
        return self._fetch(indices)


def shuffled_batches(samples: int, feed: Feed) -> BatchSampler:
    """Lists of indices, in a new order on every pass."""
    order = RandomSampler(range(samples), generator=torch.Generator().manual_seed(feed.seed))
    return BatchSampler(order, feed.batch_size, drop_last=False)


def worker_epochs(
    batches: Any, sampler: BatchSampler | None, feed: Feed, workers: int, prefetch: int = 2
) -> Generator[Iterable[Batch], None, None]:
    """Epochs of a dataset of whole batches, from a DataLoader with persistent workers."""
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=sampler,
        collate_fn=dict,
        num_workers=workers,
        persistent_workers=workers > 0,
        prefetch_factor=prefetch if workers else None,
        multiprocessing_context="fork" if workers else None,
        pin_memory=feed.device == "cuda",
        generator=torch.Generator().manual_seed(feed.seed + 1),
    )
    try:
        while True:
            yield map(as_tensors, loader)
    finally:
        # The DataLoader has no public way to end persistent workers.
        if loader._iterator is not None:
            loader._iterator._shutdown_workers()  # type: ignore[attr-defined]

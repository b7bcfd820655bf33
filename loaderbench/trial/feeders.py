"""What can feed a trial: a loader, a user's own pipeline, or one of the harness's yardsticks."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate, default_convert

from loaderbench.contracts import Batch, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.images.batches import Batcher
from loaderbench.images.workers import sampled_epochs
from loaderbench.recipe import Recipe

ENDLESS = math.inf  # the samples in an epoch of `replay`
MOST_DECODED = 32  # A larger sample batch of images repeats these.
DRAWS = 15  # of a sample batch, which is the one of median padded length


def sample_batch(data: Dataset | None, feed: Feed) -> Batch:
    """A typical full batch, in the memory format and place that loaders deliver."""
    batch = _noise(feed) if data is None else _drawn(data, feed)
    return {name: t.pin_memory() if feed.device == "cuda" else t for name, t in batch.items()}


def _noise(feed: Feed) -> Batch:
    batch = {"id": torch.arange(feed.batch_size), "label": torch.arange(feed.batch_size) % 2}
    if feed.recipe.crop:
        shape = (feed.batch_size, feed.recipe.size, feed.recipe.size, 3)
        noise = torch.Generator().manual_seed(0)
        pixels = torch.randint(256, shape, dtype=torch.uint8, generator=noise)
        batch["image"] = pixels.permute(0, 3, 1, 2)
    return batch


def _drawn(data: Dataset, feed: Feed) -> Batch:
    """Every trial gets the same rows. The recipe's further steps change no cost to the model."""
    rng = np.random.default_rng(0)
    count = min(feed.batch_size, len(data), MOST_DECODED if data.images else len(data))
    draws = [rng.choice(len(data), count, replace=False) for _ in range(DRAWS)]
    lengths = [column.lengths for column in data.ragged.values()]
    draws.sort(key=lambda rows: sum(column[rows].max() for column in lengths))
    random.seed(0)
    few = Batcher(data.schema, Recipe(feed.recipe.crop), "pil")(data.columns(draws[DRAWS // 2]))
    again = torch.arange(feed.batch_size) % count
    batch = {name: torch.as_tensor(rows)[again] for name, rows in few.items()}
    return batch | {n: batch[n].contiguous(memory_format=torch.channels_last) for n in data.images}


def replay(batch: Batch) -> Iterator[Iterable[Batch]]:
    """The ceiling: one batch, again and again."""
    yield itertools.repeat(batch)


def reference(data: Dataset, feed: Feed, nproc: int = 1) -> Iterator[Iterable[Batch]]:
    """A true shuffle of the source itself, which depends on none of the loaders compared."""
    batcher = Batcher(data.schema, feed.recipe)
    workers = min(-(-usable_cores() // nproc), 16)
    return sampled_epochs(lambda indices: batcher(data.columns(indices)), len(data), feed, workers)


def pipeline(make: Callable[[], Any]) -> Iterator[Iterable[Any]]:
    """Epochs of what a user's function returns. An iterator is spent after one, and made anew."""
    batches = make()
    if not isinstance(batches, Iterable):
        kind = type(batches).__name__
        raise TypeError(
            f"the function must return an iterable of batches, such as a DataLoader, not {kind}"
        )
    while True:
        # A DataLoader's own collation gives a batch's fields as a list, never its samples.
        collated = getattr(batches, "collate_fn", None) in (default_collate, default_convert)
        yield (tuple(b) if isinstance(b, list) else b for b in batches) if collated else batches
        if isinstance(batches, Iterator):
            batches = make()


def samples_in(batch: Any) -> int:
    """The size of an array, of a tuple or dict of fields, or of a list that is not ambiguous."""
    if shape := getattr(batch, "shape", None):
        return int(shape[0])
    if isinstance(batch, list) and _alike(batch):
        first = batch[0]
        if getattr(first, "shape", None) or (isinstance(first, list | tuple) and _alike(first)):
            raise TypeError(
                f"a batch is a list of {len(batch)} like items, which could be its fields or its "
                "samples: yield a tuple or dict of fields, such as (images,)"
            )
        return len(batch)
    if isinstance(batch, Mapping | list | tuple):
        fields = list(batch.values() if isinstance(batch, Mapping) else batch)
        arrays = [int(field.shape[0]) for field in fields if getattr(field, "shape", None)]
        nested = [samples_in(field) for field in fields if isinstance(field, Mapping)]
        lists = [len(field) for field in fields if isinstance(field, list | tuple)]
        if sizes := arrays or nested or lists:
            return sizes[0]
    raise TypeError(
        f"cannot count the samples in a batch of type {type(batch).__name__}: "
        "yield an array, or a tuple or dict of arrays"
    )


def _alike(items: Iterable[Any]) -> bool:
    return len({(type(i), getattr(i, "dtype", None), getattr(i, "ndim", None)) for i in items}) == 1

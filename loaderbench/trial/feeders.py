"""What can feed a trial: a loader, a user's own pipeline, or one of the harness's yardsticks."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch

from loaderbench.contracts import Batch, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores

ENDLESS = math.inf  # the samples in an epoch of `replay`
MOST_FIELDS_ALIKE = 3  # such as two views of each image, or inputs, mask and targets


def blank_batch(feed: Feed) -> Batch:
    """A batch of the recipe's shape, in the memory format and place that loaders deliver."""
    count, size = feed.batch_size, feed.recipe.crop.size
    noise = torch.Generator().manual_seed(0)
    pixels = torch.randint(256, (count, size, size, 3), dtype=torch.uint8, generator=noise)
    batch = {"id": torch.arange(count), "label": torch.arange(count) % 2}
    batch["image"] = pixels.permute(0, 3, 1, 2)
    return {name: t.pin_memory() if feed.device == "cuda" else t for name, t in batch.items()}


def replay(batch: Batch) -> Iterator[Iterable[Batch]]:
    """The ceiling: one batch, again and again."""
    yield itertools.repeat(batch)


def reference(data: Dataset, feed: Feed) -> Iterator[Iterable[Batch]]:
    """A true shuffle of the source itself, which depends on none of the loaders compared."""
    from loaderbench.images.batches import Batcher, Fetched, shuffled_batches, worker_epochs

    batcher = Batcher(data.schema, feed.recipe)
    batches = Fetched(lambda indices: batcher(data.columns(indices)))
    return worker_epochs(batches, shuffled_batches(len(data), feed), feed, min(usable_cores(), 16))


def pipeline(make: Callable[[], Any]) -> Iterator[Iterable[Any]]:
    """Epochs of what a user's function returns. An iterator is spent after one, and made anew."""
    batches = make()
    if not isinstance(batches, Iterable) and not hasattr(batches, "__getitem__"):
        kind = type(batches).__name__
        raise TypeError(f"the function must return an iterable of batches, not {kind}")
    while True:
        yield batches
        if isinstance(batches, Iterator):
            batches = make()


def samples_in(batch: Any) -> int:
    """The size of an array, of a tuple, list or dict of fields, or of a list of samples."""
    if shape := getattr(batch, "shape", None):
        return int(shape[0])
    if isinstance(batch, list) and _holds_samples(batch):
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


def _holds_samples(items: list[Any]) -> bool:
    """A DataLoader gives a batch's fields as a list too, but fields differ where samples agree."""
    kinds = {(type(i), getattr(i, "dtype", None), getattr(i, "ndim", None)) for i in items}
    if len(kinds) != 1:
        return False
    return not getattr(items[0], "shape", None) or len(items) > MOST_FIELDS_ALIKE

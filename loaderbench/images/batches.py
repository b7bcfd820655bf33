"""From stored samples to batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from loaderbench.contracts import Batch, Feed
from loaderbench.dataset import Field, Ragged, Schema
from loaderbench.images.decoders import DEFAULT_DECODER, Decoder
from loaderbench.images.steps import transform_for
from loaderbench.recipe import Recipe

SHARED_BYTES = 1 << 17


class Batcher:
    """Turns a column a field into a batch, with the recipe applied to the images.

    A column of images has a length and gives their bytes, which may arrive as it is iterated.
    A column of arrays is a list of them or of their bytes, or else one array or one `Ragged`.
    Small fields stay NumPy arrays until `as_tensors`: each tensor that leaves a worker costs a
    shared-memory file and a handshake, which is far more than pickling a few numbers.
    """

    def __init__(self, schema: Schema, recipe: Recipe, decoder: Decoder = DEFAULT_DECODER) -> None:
        self._schema = schema
        if any(field.kind == "image" for field in schema.values()):
            self._size, self._transform = recipe.size, transform_for(recipe, decoder)

    def __call__(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        batch: dict[str, Any] = {}
        for name, field in self._schema.items():
            column = columns[name]
            if field.kind == "image":
                batch[name] = self._images(column)
            elif field.kind == "integer":
                batch[name] = np.array(column, np.int64)
            elif field.kind == "array":
                batch[name] = _sendable(np.array(_joined(column, field)))
            else:
                rows = _ragged(column, field)
                batch[name], batch[f"{name}_length"] = _sendable(rows.padded()), rows.lengths
        return batch

    def _images(self, encoded: Any) -> torch.Tensor:
        pixels = np.empty((len(encoded), self._size, self._size, 3), np.uint8)
        for index, image in enumerate(encoded):
            self._transform(image, pixels[index])
        return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def _joined(column: Any, field: Field) -> Any:
    if isinstance(column, list) and isinstance(column[0], bytes):
        return np.frombuffer(b"".join(column), field.dtype).reshape(-1, *field.shape)
    return column


def _ragged(column: Any, field: Field) -> Ragged:
    if isinstance(column, Ragged):
        return column
    ends = np.cumsum([0, *map(len, column)])
    if isinstance(column[0], bytes):
        return Ragged(_joined(column, field), ends // field.item_bytes)
    return Ragged(np.concatenate(column), ends)


def _sendable(array: Any) -> Any:
    return torch.from_numpy(array) if array.nbytes > SHARED_BYTES else array


def as_tensors(batch: Mapping[str, Any]) -> Batch:
    return {name: torch.as_tensor(values) for name, values in batch.items()}


def keep_to_one_thread() -> None:
    """For a library's worker thread, which would otherwise use as many as the model does."""
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)  # for the calling thread, and any that has yet to use torch


def pinning(feed: Feed) -> Callable[[Mapping[str, Any]], Batch]:
    """`as_tensors` for a worker thread. For a GPU it also pins them, as a DataLoader does."""
    if feed.device != "cuda":
        return as_tensors
    device = torch.cuda.current_device()

    def pinned(batch: Mapping[str, Any]) -> Batch:
        keep_to_one_thread()
        torch.cuda.set_device(device)  # Every new thread starts on the first GPU.
        return {name: tensor.pin_memory() for name, tensor in as_tensors(batch).items()}

    return pinned


def rows_of(batch: Batch, start: int, stop: int) -> Batch:
    """Part of a batch, with its ragged fields padded only as far as that part needs."""
    part = {name: rows[start:stop] for name, rows in batch.items()}
    for name, rows in part.items():
        if rows.ndim > 1 and (lengths := part.get(f"{name}_length")) is not None:
            part[name] = rows[:, : max(1, int(lengths.max()))].contiguous()
    return part


def merge_short(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Each worker of a stream ends on a short batch. Merged, they cost the model no extra steps."""
    short = []
    for batch in batches:
        if len(batch["id"]) == size:
            yield batch
        else:
            short.append(batch)
    if short:
        whole = {name: _concatenated([batch[name] for batch in short]) for name in short[0]}
        yield from (rows_of(whole, at, at + size) for at in range(0, len(whole["id"]), size))


def _concatenated(parts: list[torch.Tensor]) -> torch.Tensor:
    if len({part.shape[1:] for part in parts}) == 1:
        return torch.cat(parts)
    return pad_sequence([row for part in parts for row in part], batch_first=True)

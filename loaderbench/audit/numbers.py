"""Checks on each batch of specimens: the form of every field, and the values of the arrays."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from loaderbench.contracts import Batch
from loaderbench.dataset import Dataset, Field, Schema
from loaderbench.recipe import Recipe


def delivered_fields(data: Dataset) -> Schema:
    """The integers, lengths among them, come first."""
    return dict.fromkeys(["id", *data.counts], Field("integer")) | data.schema


def malformed(batch: Batch, fields: Schema, recipe: Recipe) -> str | None:
    """What is wrong with the types and shapes, if anything."""
    if isinstance(batch, str):  # the key of a batch that was taken for an epoch
        return "epochs() must yield an iterable of batches for each epoch, and not the batches"
    if not isinstance(batch, Mapping):
        return f"a batch must be a dict of tensors, not a {type(batch).__name__}"
    for name, field in fields.items():
        if (tensor := batch.get(name)) is None:
            return f'a batch has no tensor "{name}"'
        if not isinstance(tensor, torch.Tensor):
            return f'"{name}" is a {type(tensor).__name__}; it must be a torch tensor'
        rest, dtype = field.shape, str(tensor.dtype).removeprefix("torch.")
        if field.kind == "image":
            rest = (3, recipe.size, recipe.size)
        elif field.kind == "ragged":  # Wider padding would be more work for the model.
            rest = (max([1, *batch[f"{name}_length"].tolist()]), *rest)
        shape = (batch["id"].numel(), *rest)
        typed = "int" in dtype if field.kind == "integer" else dtype == field.dtype
        if tensor.shape != shape or not typed:
            wanted = "integers" if field.kind == "integer" else field.dtype
            found = f"{tensor.dtype} of shape {tuple(tensor.shape)}"
            why = ", padded to its longest row" if field.kind == "ragged" else ""
            return f'"{name}" is {found}; it must be {wanted} of shape {shape}{why}'
    return None


def wrong_values(batch: Batch, data: Dataset) -> Iterator[str]:
    """A fault for each array of each sample that is not the source's."""
    for name in (*data.arrays, *data.ragged):
        column = data.arrays[name] if name in data.arrays else data.ragged[name]
        for index, row in zip(batch["id"].tolist(), batch[name].numpy(), strict=True):
            if not 0 <= index < len(data):
                continue  # Coverage reports it.
            truth = column[index]
            if name in data.ragged:
                row, padding = row[: len(truth)], row[len(truth) :]
                if padding.any():
                    yield f"padding other than zeros in {name}"
            if not np.array_equal(row, truth, equal_nan=True):
                yield f"the wrong {name}"

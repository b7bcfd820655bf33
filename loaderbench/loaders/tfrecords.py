"""A sample as a `tf.train.Example`, and a batch from its features, for DALI and tf.data alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from loaderbench.contracts import Batch
from loaderbench.dataset import Schema

if TYPE_CHECKING:
    from torch import Tensor

FEATURE_BYTES = 64  # more than a feature's share of the framing, beside its name
BYTES_LIST, INT64_LIST = 1, 3  # the fields of a `tf.train.Feature`


def integer_features(schema: Schema) -> list[str]:
    lengths = [f"{name}_length" for name, field in schema.items() if field.kind == "ragged"]
    return [name for name, field in schema.items() if field.kind == "integer"] + lengths


def bytes_features(schema: Schema) -> list[str]:
    """Arrays are bytes, since an Example has only two types of number."""
    return [name for name, field in schema.items() if field.kind != "integer"]


def framing_bytes(schema: Schema) -> int:
    """More than what a record adds to a sample's own bytes."""
    names = integer_features(schema) + bytes_features(schema)
    empty_rows = sum(field.item_bytes for field in schema.values() if field.kind == "ragged")
    sizes = [name for name, field in schema.items() if field.kind == "image"] * 2  # for tf.data
    return sum(FEATURE_BYTES + len(name) for name in names + sizes) + empty_rows


def example(schema: Schema, sample: Mapping[str, Any]) -> bytes:
    """In protobuf's wire format, so that DALI's users need no TensorFlow to write it."""
    features = dict(sample)
    for name, field in schema.items():
        if field.kind == "ragged":
            features[f"{name}_length"] = len(sample[name])
        if field.kind in ("array", "ragged"):
            # An empty row holds one item of padding, which is the least that a batch may have.
            features[name] = sample[name].tobytes() or bytes(field.item_bytes)
    entries = (_field(1, name.encode()) + _field(2, _feature(v)) for name, v in features.items())
    return _field(1, b"".join(_field(1, entry) for entry in entries))


def as_batch(schema: Schema, features: Mapping[str, Tensor]) -> Batch:
    """Views of N×H×W×3 images, and of arrays that came as rows of bytes, padded with zeros."""
    import torch

    batch = dict(features)
    for name, field in schema.items():
        rows = batch[name]
        if field.kind == "image":
            batch[name] = rows.permute(0, 3, 1, 2)
        elif field.kind != "integer":
            shape = (-1, *field.shape) if field.kind == "ragged" else field.shape
            batch[name] = rows.view(getattr(torch, field.dtype)).view(len(rows), *shape)
    return batch


def _feature(value: int | bytes) -> bytes:
    if isinstance(value, bytes):
        return _field(BYTES_LIST, _field(1, value))
    return _field(INT64_LIST, _field(1, _varint(value % 2**64)))


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    return bytes([*digits, value])

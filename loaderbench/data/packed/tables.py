"""Parquet and Arrow tables with a column of encoded images, as Hugging Face and pandas write."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from loaderbench.data.lists import SPLIT_COLUMNS
from loaderbench.data.packed.reader import Fields, Reader, Rows, names_labels
from loaderbench.dataset import Integers
from loaderbench.errors import UsageError

IMAGES_AT_ONCE = 64


class Tables(Reader):
    errors = (OSError, pa.ArrowException, msgspec.DecodeError)

    def __init__(self, first: Path, asked: Fields) -> None:
        super().__init__(first, asked)
        schema = _schema(first)
        images = [column.name for column in schema if _holds_bytes(column.type)]
        if not images:
            raise UsageError(
                f"none of its columns ({', '.join(schema.names)}) holds encoded images. "
                "Save a table of paths and labels as CSV."
            )
        self._image = self.choose("image", images, images)
        others = [name for name in [*schema.names, *_partitions(first)] if name not in images]
        if not others:
            raise UsageError("it has images, but no column of labels.")
        declared = _class_names(schema)
        likely = [name for name in dict.fromkeys(others) if name in declared or names_labels(name)]
        self._label = self.choose("label", likely, others)

    def rows(self, file: Path) -> Rows:
        schema = _schema(file)
        if self._image not in schema.names or not _holds_bytes(schema.field(self._image).type):
            raise UsageError(f"unlike the other files, it has no images in a column {self._image}.")
        split = next((name for name in schema.names if name.lower() in SPLIT_COLUMNS), None)
        wanted = [name for name in (self._label, split) if name in schema.names]
        kind = schema.field(self._image).type
        named = pa.types.is_struct(kind) and kind.get_field_index("path") >= 0
        if _is_parquet(file):
            with pq.ParquetFile(file) as parquet:
                table = parquet.read(wanted + [f"{self._image}.path"] * named, use_threads=False)
                count = parquet.metadata.num_rows
        else:
            table = _arrow(file).read_all()  # Mapped, so the images are not read.
            count = table.num_rows
        paths = table.select([self._image]).flatten()[f"{self._image}.path"] if named else None
        names = [""] * count if paths is None else [path or "" for path in paths.to_pylist()]
        if self._label in wanted:
            labels = table[self._label].to_pylist()
        else:
            labels = [_partitions(file).get(self._label)] * count
        each = file.stat().st_size // max(1, count)
        return Rows(
            [name.rpartition("/")[2] for name in names],
            labels,
            np.stack([np.arange(count), np.full(count, each)], axis=1),
            _class_names(schema).get(self._label, []),
            [str(value) for value in table[split].to_pylist()] if split else [],
        )

    def images(self, file: Path, places: Integers) -> Iterator[bytes | Path]:
        rows = places[:, 0]
        for start, batch in self._batches(file, rows):
            column = batch[self._image]
            for row in _within(rows, start, len(batch)):
                value = column[int(row) - start].as_py()
                if not isinstance(value, dict):
                    yield value or b""
                elif value["bytes"] is None and value.get("path"):  # as `to_parquet` leaves them
                    yield file.parent / value["path"]
                else:
                    yield value["bytes"] or b""

    def _batches(self, file: Path, rows: Integers) -> Iterator[tuple[int, Any]]:
        """Batches that hold the rows, each with the number of its first."""
        if not _is_parquet(file):
            yield from _numbered(_arrow(file), 0)
            return
        # With a buffer, a row group of gigabytes is read a page at a time.
        with pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as parquet:
            start = 0
            for group in range(parquet.num_row_groups):
                count = parquet.metadata.row_group(group).num_rows
                if len(_within(rows, start, count)):
                    batches = parquet.iter_batches(IMAGES_AT_ONCE, [group], [self._image], False)
                    yield from _numbered(batches, start)
                start += count


def _numbered(batches: Iterable[Any], start: int) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        yield start, batch
        start += len(batch)


def _within(rows: Integers, start: int, count: int) -> Integers:
    return rows[np.searchsorted(rows, start) : np.searchsorted(rows, start + count)]


def _is_parquet(file: Path) -> bool:
    return file.suffix.lower() != ".arrow"


def _arrow(file: Path) -> Any:
    return pa.ipc.open_stream(pa.memory_map(str(file)))


def _schema(file: Path) -> Any:
    return pq.read_schema(file) if _is_parquet(file) else _arrow(file).schema


def _holds_bytes(kind: Any) -> bool:
    if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        return True
    return kind in (pa.binary(), pa.large_binary())


def _partitions(file: Path) -> dict[str, str]:
    """Columns that a partitioned table keeps in the names of its folders, as in `label=cat/`."""
    return dict(part.split("=", 1) for part in file.parent.parts if "=" in part)


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face's ClassLabel columns, with their names."""
    metadata = msgspec.json.decode((schema.metadata or {}).get(b"huggingface", b"{}"))
    return {
        column: [str(name) for name in feature["names"]]
        for column, feature in (metadata.get("info", {}).get("features") or {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }

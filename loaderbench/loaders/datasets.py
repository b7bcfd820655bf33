"""Hugging Face datasets: Arrow files, memory-mapped or, from a bucket, streamed."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset, Field, Integers, Ragged, Schema
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.loaders.shards import Sharded, written_bytes
from loaderbench.loaders.stored import damaged
from loaderbench.options import option

ROWS_A_WRITE = 100  # as the library writes images
BLOCK_BYTES = 1 << 23  # A worker reads ten shards at once, and s3fs would hold 50 MB of each.


class Datasets(Sharded, CallbackLoader):
    """Hugging Face datasets' Arrow files, read a batch at a time."""

    requires = ("datasets",)
    streams = True
    pads = True

    in_memory: Annotated[bool, option("load the files instead of mapping them", runtime=True)] = (
        False
    )

    def import_remote(self) -> None:
        import_module("s3fs")

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"in_memory": [False, True]}

    def expected_bytes(self, data: Dataset) -> int:
        headers = 1024 * self.shard_count(data)
        return self.stored_bytes(data) + (32 * len(data) + headers) * len(data.schema)

    def prepare(self, data: Dataset, folder: Path) -> None:
        from datasets.arrow_writer import ArrowWriter

        schema, step = data.schema, self.held_samples(data, ROWS_A_WRITE)

        def write(file: BinaryIO, indices: Integers) -> None:
            writer = ArrowWriter(features=_features(schema), stream=file)
            for start in range(0, len(indices), step):
                rows = [self.stored_sample(data, i) for i in indices[start : start + step]]
                writer.write_batch(
                    {n: [_cell(row[n], field) for row in rows] for n, field in schema.items()}
                )
            writer.finalize()

        self.write_shards(data, folder, ".arrow", write)

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        files = [f"{copy.location}/{name}" for name in copy.files]
        yield from (self._streamed if copy.remote else self._mapped)(files, copy, feed)

    def _mapped(self, files: list[str], copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import datasets

        batcher = self.batcher(copy, feed)
        # Arrow's own format spares a Python object a number, which triples the cost of tokens.
        table = datasets.concatenate_datasets(
            [datasets.Dataset.from_file(file, in_memory=self.in_memory) for file in files]
        ).with_format("arrow")

        def fetch(indices: list[int]) -> dict[str, Any]:
            rows = table[indices]
            return batcher({n: _column(rows[n], field) for n, field in copy.schema.items()})

        return self.shuffled_epochs(fetch, copy, feed)

    def _streamed(self, files: list[str], copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import datasets
        import pyarrow.compute as pc
        from datasets.distributed import split_dataset_by_node

        from loaderbench.images.batches import merge_short
        from loaderbench.images.workers import Streamed, batch_loader, epochs_of

        _check_sizes(copy)
        datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # or it reports each load to the Hub
        rows = datasets.load_dataset(
            "arrow",
            data_files=files,
            split="train",
            streaming=True,
            features=_features(copy.schema),
            cache_dir=str(feed.scratch / f"datasets-{feed.rank}"),
            storage_options={"default_block_size": BLOCK_BYTES},
        ).shuffle(seed=feed.seed, buffer_size=self.buffer)
        if feed.world_size > 1:
            rows = split_dataset_by_node(rows, feed.rank, feed.world_size)
        stream, batcher = rows.with_format("arrow").batch(feed.batch_size), self.batcher(copy, feed)

        def collate(lists: Any) -> dict[str, Any]:
            """A batch comes as one row, with a list in each cell."""
            fields = copy.schema.items()
            return batcher({n: _column(pc.list_flatten(lists[n]), field) for n, field in fields})

        batches = Streamed(lambda: map(collate, stream))
        with closing(epochs_of(batch_loader(batches, feed, self.workers, self.prefetch))) as epochs:
            for number in itertools.count():
                stream.set_epoch(number)  # Persistent workers see this through shared memory.
                yield merge_short(next(epochs), feed.batch_size)


def _check_sizes(copy: Copy) -> None:
    """The one listing also spares the library a request for each file's details."""
    from s3fs import S3FileSystem

    listed = S3FileSystem(default_block_size=BLOCK_BYTES).ls(copy.location, detail=True)
    sizes = {Path(file["name"]).name: file["size"] for file in listed}
    for name in copy.files:
        if sizes.get(name) != written_bytes(name):
            raise damaged(f"{copy.location}/{name}", written_bytes(name))


def _features(schema: Schema) -> Any:
    from datasets import Features

    return Features({name: _feature(field) for name, field in schema.items()})


def _feature(field: Field) -> Any:
    from datasets import Image, List, Value

    if field.kind == "image":
        return Image(decode=False)
    return Value("int64") if field.kind == "integer" else List(Value(field.dtype))


def _cell(value: Any, field: Field) -> Any:
    if field.kind == "image":
        return {"bytes": value, "path": None}
    return value if field.kind == "integer" else value.ravel()


def _column(cells: Any, field: Field) -> Any:
    if field.kind == "image":
        return cells.flatten()[0].to_pylist()
    if field.kind == "integer":
        return cells.to_numpy()
    lists = cells.combine_chunks()
    values = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, *field.shape)
    if field.kind == "array":
        return values
    offsets = lists.offsets.to_numpy().astype(np.int64)
    return Ragged(values, (offsets - offsets[0]) // math.prod(field.shape))

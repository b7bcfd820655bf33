"""Ray Data: Parquet files, read and decoded in the tasks of a private local instance."""

import math
import os
import random
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO
from unittest.mock import patch

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset, Integers, Schema
from loaderbench.images.decoders import Decoder
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.loaders.ray_instance import import_ray, private_instance
from loaderbench.loaders.shards import Sharded

SMALLEST_BLOCK_BYTES = 4_000_000  # Each block costs the scheduler a few milliseconds.
SMALLEST_STORE_BYTES = 200_000_000


class Ray(Sharded, CallbackLoader):
    """Ray Data's tasks, each of which reads a few Parquet files, shuffles them and decodes."""

    requires = ("ray",)
    install = "pip install 'ray[data]'"
    streams = True

    shard_mb = 64

    def import_library(self) -> None:
        # A thread for this would hold each block back until the scheduler's next round, in 0.1 s.
        os.environ["RAY_DATA_METADATA_PREFETCH_ON_THREAD"] = "0"
        import_ray()
        super().import_library()
        for name in ("ray.data", "ray.train.torch", "pyarrow.dataset"):
            import_module(name)

    def expected_bytes(self, data: Dataset) -> int:
        column_bytes = 8 * len(data) + 400 * self.shard_count(data)  # lengths, and footers
        return self.stored_bytes(data) + len(data.schema) * column_bytes

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(2 * self.prefetch + 2, self.buffer)

    def prepare(self, data: Dataset, folder: Path) -> None:
        import pyarrow as pa
        from pyarrow import parquet

        types = {
            n: pa.int64() if f.kind == "integer" else pa.large_binary()
            for n, f in data.schema.items()
        }

        def write(file: BinaryIO, indices: Integers) -> None:
            rows = [self.flat_sample(data, index) for index in indices]
            table = pa.Table.from_pylist(rows, pa.schema(types))
            parquet.write_table(
                table, file, compression="none", use_dictionary=False, write_statistics=False
            )

        self.write_shards(data, folder, ".parquet", write)

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import ray
        from ray.data._internal.execution.resource_manager import ResourceManager

        from loaderbench.images.batches import merge_short

        workers = max(1, self.workers)
        images = {name: field for name, field in copy.schema.items() if field.kind == "image"}
        batch_bytes = sum(feed.batch_size * 3 * feed.recipe.size**2 for _ in images)
        # A block is sent once it is over its target, so this makes a block of each large batch.
        block_bytes = max(SMALLEST_BLOCK_BYTES, batch_bytes * 9 // 10)
        # Ray Data reads ahead until half of the object store is full.
        queued_bytes = ((workers + 1) * (self.prefetch + 1) + 2) * max(block_bytes, batch_bytes)
        with (
            private_instance(feed.scratch, workers, max(SMALLEST_STORE_BYTES, 2 * queued_bytes)),
            # An epoch starts with a budget of one task, which is otherwise revised after a second.
            patch.object(ResourceManager, "GLOBAL_LIMITS_UPDATE_INTERVAL_S", 0.02),
        ):
            context = ray.data.DataContext.get_current()
            context.target_max_block_size = block_bytes
            context.enable_progress_bars = context.print_on_execution_start = False
            for epoch in count():
                if not (tasks := self._tasks(copy, feed, epoch, workers)):
                    yield ()
                    continue
                decode = partial(_decode, images, feed, self.decoder, epoch)
                dataset = ray.data.read_datasource(_source(tasks), override_num_blocks=len(tasks))
                if images:
                    dataset = dataset.map_batches(decode, batch_size=None, batch_format="pyarrow")
                batches = dataset.iter_torch_batches(
                    batch_size=feed.batch_size,
                    prefetch_batches=self.prefetch,
                    collate_fn=_collator(copy.schema, feed),
                )
                with closing(iter(batches)) as running:
                    # Its threads collate out of order, so the short batch may overtake a full one.
                    yield merge_short(running, feed.batch_size)

    def _tasks(self, copy: Copy, feed: Feed, epoch: int, workers: int) -> list[Any]:
        """This rank's files for the epoch, in runs of about `buffer` samples."""
        rng = np.random.default_rng([feed.seed, epoch])
        files = rng.permutation(copy.files)[feed.rank :: feed.world_size]
        rounds = max(1, math.floor(copy.samples / feed.world_size / workers / self.buffer))
        runs = [run.tolist() for run in np.array_split(files, rounds * workers) if len(run)]
        return [
            partial(_read, copy.location, run, [feed.own_seed, epoch, number])
            for number, run in enumerate(runs)
        ]


def _source(reads: list[Any]) -> Any:
    """`read_parquet` starts eight processes at every epoch, and cannot mix rows before decoding."""
    from ray.data import Datasource, ReadTask
    from ray.data.block import BlockMetadata

    class Shards(Datasource):  # type: ignore[misc]
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, parallelism: int, **_: Any) -> list[Any]:
            unknown = BlockMetadata(
                num_rows=None, size_bytes=None, exec_stats=None, input_files=None
            )
            return [ReadTask(read, unknown) for read in reads]

    return Shards()


def _read(location: str, files: list[str], seed: list[int]) -> Iterator[Any]:
    from pyarrow import dataset, fs

    system = None
    if location.startswith("s3://"):
        retries = fs.AwsStandardS3RetryStrategy(max_attempts=6)
        system = fs.S3FileSystem(
            endpoint_override=os.getenv("AWS_ENDPOINT_URL"), retry_strategy=retries
        )
    paths = [f"{location.removeprefix('s3://')}/{file}" for file in files]
    table = dataset.dataset(paths, filesystem=system).to_table(fragment_readahead=len(paths))
    yield table.take(np.random.default_rng(seed).permutation(len(table)))


def _decode(images: Schema, feed: Feed, decoder: Decoder, epoch: int, block: Any) -> Iterator[Any]:
    import pyarrow as pa
    import torch

    from loaderbench.images.batches import Batcher

    random.seed(f"{feed.own_seed} {epoch} {block['id'][0]}")
    torch.default_generator.manual_seed(random.getrandbits(63))
    batcher = Batcher(images, feed.recipe, decoder)
    for start in range(0, len(block), feed.batch_size):
        rows = block.slice(start, feed.batch_size)
        for name, tensor in batcher({name: rows[name].to_pylist() for name in images}).items():
            pixels = tensor.permute(0, 2, 3, 1).numpy()
            column = pa.Array.from_buffers(
                pa.binary(pixels[0].size), len(rows), [None, pa.py_buffer(pixels)]
            )
            rows = rows.drop_columns(name).append_column(name, column)
        yield rows


def _collator(schema: Schema, feed: Feed) -> Any:
    import torch
    from ray.data.collate_fn import ArrowBatchCollateFn

    from loaderbench.images.batches import Batcher, pinning

    numbers = {name: field for name, field in schema.items() if field.kind != "image"}
    # Ray's own `pin_memory` would start CUDA on the first GPU, whichever is the rank's.
    batcher, finish = Batcher(numbers, feed.recipe), pinning(feed)

    class Collate(ArrowBatchCollateFn):  # type: ignore[misc]
        def __call__(self, rows: Any) -> Batch:
            batch = batcher({name: rows[name].to_pylist() for name in numbers})
            for name in schema.keys() - numbers:
                # Joining also copies them out of the object store, which is read-only.
                pixels = np.concatenate(
                    [_pixels(part, feed.recipe.size) for part in rows[name].chunks]
                )
                batch[name] = torch.from_numpy(pixels).permute(0, 3, 1, 2)
            return finish(batch)

    return Collate()


def _pixels(column: Any, size: int) -> Any:
    """A view of a column of decoded images, which may be a slice of its buffer."""
    width = column.type.byte_width
    flat = np.frombuffer(column.buffers()[1], np.uint8, len(column) * width, column.offset * width)
    return flat.reshape(-1, size, size, 3)

"""MosaicML Streaming: MDS shards, read a sample at a time under a DataLoader."""

import math
import multiprocessing
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import map_over_cores, usable_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option

INDEX = "index.json"


class Mosaic(CallbackLoader):
    """MosaicML Streaming's MDS shards, shuffled anew each epoch across a block of shards."""

    requires = ("mosaicml-streaming",)
    install = (
        "python -m venv .venvs/mosaic && .venvs/mosaic/bin/pip install '.[mosaic]'"
        "  # in a clone of loaderbench; then name it as mosaic[python=.venvs/mosaic]"
    )
    streams = True
    pads = True

    shard_mb: Annotated[int, option("size of a shard, in MB", ge=1, le=2000)] = 64
    block: Annotated[int, option("shards that the shuffle mixes", runtime=True, ge=2)] = 16
    predownload: Annotated[
        int, option("batches a worker downloads ahead; 0 is the whole epoch", runtime=True, ge=0)
    ] = 0

    def import_library(self) -> None:
        import_module("streaming")
        self.import_decoder()

    def import_remote(self) -> None:
        import_module("boto3.s3.transfer")

    def expected_bytes(self, data: Dataset) -> int:
        return self.stored_bytes(data) + len(data) * (4 * len(data.schema) + 12)

    def prepare(self, data: Dataset, folder: Path) -> None:
        from streaming import MDSWriter
        from streaming.base.util import merge_index

        # The `jpeg` encoding would encode again, and takes no other format.
        columns = {n: "int" if f.kind == "integer" else "bytes" for n, f in data.schema.items()}
        full_shards = math.ceil(self.expected_bytes(data) / (self.shard_mb * 1e6))
        # The shuffle mixes only nearby shards, so a sorted source is shuffled as it is written.
        order = np.random.default_rng(0).permutation(len(data))
        shards = np.array_split(order, min(len(data), max(full_shards, 2 * usable_cores())))

        def write(shard: int) -> str:
            part = folder / f"{shard:06}"
            with MDSWriter(out=str(part), columns=columns, size_limit=2**31) as writer:
                for index in shards[shard]:
                    writer.write(self.flat_sample(data, index))
            return str(part / INDEX)

        indexes = list(map_over_cores(write, len(shards)))
        merge_index(indexes, str(folder))
        for index in indexes:
            Path(index).unlink()

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        from torch.utils.data import DataLoader

        from loaderbench.images.workers import epochs_of, loader_options

        batcher, dataset = self.batcher(copy, feed), self._dataset(copy, feed)
        try:
            loader = DataLoader(
                dataset,
                feed.batch_size,
                collate_fn=lambda rows: batcher({n: [row[n] for row in rows] for n in copy.schema}),
                **loader_options(feed, self.workers, self.prefetch),
            )
            with closing(epochs_of(loader)) as epochs:
                for epoch in epochs:
                    yield _whole(epoch, dataset)
        finally:
            _release(dataset)

    def _dataset(self, copy: Copy, feed: Feed) -> Any:
        # A node's ranks meet through lock files in the temporary folder and numbered shared memory.
        # Jobs that start together would all take the first free number, and collide.
        first = zlib.crc32(bytes(feed.scratch))
        with (
            patch("tempfile.tempdir", str(feed.scratch)),
            patch("streaming.base.shared.prefix._each_prefix_int", lambda: count(first)),
        ):
            dataset = _failing_together()(
                remote=copy.location if copy.remote else None,
                local=str(feed.scratch / "shards") if copy.remote else copy.location,
                batch_size=feed.batch_size,
                shuffle=True,
                shuffle_seed=feed.seed,
                shuffle_block_size=self.block * math.ceil(copy.samples / (len(copy.files) - 1)),
                predownload=(self.predownload or copy.samples) * feed.batch_size,
                download_retry=3,
            )
        # Forked workers would share the connection that fetched the index, and get each other's
        # bytes from it.
        dataset.streams[0]._downloader.clean_up()
        return dataset


def _failing_together() -> Any:
    """After a failed download, one stock worker ends its epoch early and the rest wait for ever."""
    from streaming import StreamingDataset

    fork = multiprocessing.get_context("fork")

    class Together(StreamingDataset):  # type: ignore[misc]
        _event, failures = fork.Event(), fork.SimpleQueue()

        def prepare_shard(self, shard_id: int, blocking: bool = True) -> None:
            try:
                super().prepare_shard(shard_id, blocking)
            except Exception as error:
                self.failures.put(f"shard {shard_id} could not be fetched: {error}")
                self._event.set()

    return Together


def _whole(batches: Iterable[Batch], dataset: Any) -> Iterator[Batch]:
    try:
        yield from batches
    except RuntimeError:  # A worker that notices in time says only that a thread has failed.
        if dataset.failures.empty():
            raise
    if not dataset.failures.empty():
        raise OSError(dataset.failures.get())
    if dataset._event.is_set():
        raise OSError("a thread of MosaicML Streaming failed, and its traceback is in the log")


def _release(dataset: Any) -> None:
    """The library frees its threads and shared memory only as the interpreter exits."""
    if hasattr(dataset, "_iterator"):  # It was read in this process.
        dataset._iterator.non_blocking_exit()
        dataset._executor.shutdown()
    arrays = [dataset._shared_barrier._arr, dataset._next_epoch.arr, dataset._cache_usage.arr]
    arrays += [dataset._shard_states, dataset._shard_access_times]
    for memory in (dataset._locals_shm, *(array.shm for array in arrays)):
        memory.cleanup()

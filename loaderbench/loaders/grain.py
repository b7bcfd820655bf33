"""Grain: ArrayRecord files, read at random under a global shuffle."""

import math
import random
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import msgpack

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.loaders.method import Method, chosen

SHARD_BYTES = 256e6
BLOCK_BYTES = 1 << 16  # A file's index and its end are each padded to a block.
# Random access needs groups of one. The default, Brotli, only slows the reading of JPEGs.
WRITER = "group_size:1,uncompressed"


class Grain(CallbackLoader):
    """Grain's MapDataset over ArrayRecord files, with a record a sample."""

    requires = ("grain", "array_record")
    install = "pip install grain"

    method: Method = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method = chosen(self.method, self.workers)

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"method": ["thread", "process"]}

    def expected_bytes(self, data: Dataset) -> int:
        record = 96 + sum(len(name) + 8 for name in data.schema)
        padding = 3 * BLOCK_BYTES * self._shard_count(data)
        return int(1.001 * self.stored_bytes(data)) + record * len(data) + padding

    def prepare(self, data: Dataset, folder: Path) -> None:
        from array_record.python.array_record_module import ArrayRecordWriter

        shards = np.array_split(np.arange(len(data)), self._shard_count(data))

        def write(shard: int) -> None:
            with closing(ArrayRecordWriter(f"{folder}/{shard:06}.array_record", WRITER)) as writer:
                for index in shards[shard]:
                    writer.write(msgpack.encode(self.flat_sample(data, index)))

        # Not in forked processes, which would inherit ArrayRecord's pool without its threads.
        with ThreadPoolExecutor(usable_cores()) as threads:
            list(threads.map(write, range(len(shards))))

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import grain

        from loaderbench.images.batches import keep_to_one_thread, pinning
        from loaderbench.images.workers import cut_into_epochs

        batcher, names = self.batcher(copy, feed), list(copy.schema)

        def collate(records: list[bytes]) -> dict[str, Any]:
            if self.workers:
                keep_to_one_thread()
            samples = [msgpack.decode(record) for record in records]
            return batcher({name: [sample[name] for sample in samples] for name in names})

        source = grain.sources.ArrayRecordDataSource([f"{copy.location}/{n}" for n in copy.files])
        share = grain.MapDataset.source(source).shuffle(feed.seed)[feed.rank :: feed.world_size]
        # Batched first, so that a worker's task is a whole batch, and none spans two epochs.
        epoch = share.batch(feed.batch_size, batch_fn=collate)
        if self.method == "process" and self.workers:
            stream = self._in_processes(epoch.repeat(), feed)
        else:
            threads = grain.ReadOptions(self.workers, self.prefetch * self.workers)
            stream = epoch.repeat().map(pinning(feed)).to_iter_dataset(threads)
        with closing(iter(stream)) as batches:
            yield from cut_into_epochs(batches, len(epoch))

    def _in_processes(self, batches: Any, feed: Feed) -> Any:
        import grain
        import torch

        from loaderbench.images.batches import SHARED_BYTES, pinning

        def seed(worker: int, _: int) -> None:
            random.seed(feed.own_seed + worker)
            torch.default_generator.manual_seed(feed.own_seed + worker)

        stream = grain.experimental.WithOptionsIterDataset(
            batches.to_iter_dataset(grain.ReadOptions(0, 0)),
            # By default even a batch's labels get a segment of shared memory.
            grain.experimental.DatasetOptions(min_shm_size=SHARED_BYTES + 1),
        ).mp_prefetch(grain.MultiprocessingOptions(self.workers, self.prefetch), seed)
        return grain.experimental.ThreadPrefetchIterDataset(
            stream.map(pinning(feed)), prefetch_buffer_size=int(feed.device == "cuda")
        )

    def _shard_count(self, data: Dataset) -> int:
        """One for each core to write, unless that would make them tiny."""
        size = self.stored_bytes(data)
        busy = min(usable_cores(), size // (16 * BLOCK_BYTES))
        return min(len(data), max(busy, math.ceil(size / SHARD_BYTES), 1))

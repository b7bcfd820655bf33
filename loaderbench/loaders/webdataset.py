"""WebDataset: tar shards, read in sequence and shuffled through a buffer."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import msgpack

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset
from loaderbench.host import map_over_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option

# Shards are dealt whole, so their number should divide by the usual numbers of workers.
SHARD_MULTIPLE = 96
NUMBERS = "numbers.mp"


class WebDataset(CallbackLoader):
    """WebDataset's tar shards, with shards and samples shuffled anew each epoch."""

    requires = ("webdataset",)

    shard_mb: Annotated[int, option("largest shard, in MB", ge=1)] = 256
    buffer: Annotated[int, option("samples in a worker's shuffle buffer", runtime=True, ge=1)] = (
        1000
    )

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | ({"buffer": [1000, 100]} if fidelity else {})

    def expected_bytes(self, data: Dataset) -> int:
        members = len(data) * (1 + len(data.images))
        return self.stored_bytes(data) + 1024 * members + 10240 * SHARD_MULTIPLE  # tar's padding

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(self.prefetch, self.buffer)

    def prepare(self, data: Dataset, folder: Path) -> None:
        import webdataset as wds

        full_shards = self.expected_bytes(data) / (self.shard_mb * 1e6)
        count = SHARD_MULTIPLE * math.ceil(full_shards / SHARD_MULTIPLE)
        # A buffer mixes only nearby samples, so a class-sorted source is shuffled as it is written.
        order = np.random.default_rng(0).permutation(len(data))
        shards = np.array_split(order, min(count, len(data)))

        def write(shard: int) -> None:
            with (folder / f"{shard:06}.tar").open("wb") as file:
                # A whole-number mtime keeps the headers plain, and the copy repeatable.
                writer = wds.TarWriter(file, encoder=False, mtime=1)
                for index in shards[shard]:
                    # Each member of a tar costs a header to parse, so all numbers share one.
                    sample = self.flat_sample(data, index)
                    images = {name: sample.pop(name) for name in data.images}
                    writer.write({"__key__": str(index), NUMBERS: msgpack.encode(sample), **images})
                writer.close()

        list(map_over_cores(write, len(shards)))

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import webdataset as wds

        from loaderbench.images.batches import merge_short, worker_epochs

        batcher = self.batcher(copy, feed)
        images = [name for name, field in copy.schema.items() if field.kind == "image"]

        def collate(samples: list[dict[str, Any]]) -> dict[str, Any]:
            numbers = [msgpack.decode(sample[NUMBERS]) for sample in samples]
            columns = {name: [row[name] for row in numbers] for name in numbers[0]}
            return batcher(columns | {n: [sample[n.lower()] for sample in samples] for n in images})

        shards = [f"{copy.location}/{name}" for name in copy.files]
        pipeline = wds.DataPipeline(
            wds.SimpleShardList(shards),
            # Unlike `shardshuffle` and `shuffle(seed=…)`, detshuffle moves on each epoch, in
            # persistent workers. Before the split, it also deals each worker other shards.
            wds.detshuffle(len(shards), initial=len(shards), seed=feed.seed),
            wds.split_by_worker,
            wds.tarfile_to_samples(),
            wds.detshuffle(self.buffer, seed=feed.seed),
            wds.batched(feed.batch_size, collation_fn=collate),
        )
        with closing(worker_epochs(pipeline, None, feed, self.workers, self.prefetch)) as epochs:
            for epoch in epochs:
                yield merge_short(epoch, feed.batch_size)

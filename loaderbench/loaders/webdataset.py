"""WebDataset: tar shards, read in sequence and shuffled through a buffer."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import map_over_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option

# Shards are dealt whole, so their number should divide by the usual numbers of workers.
SHARD_MULTIPLE = 96


class WebDataset(CallbackLoader):
    """WebDataset's tar shards, with shards and samples shuffled anew each epoch."""

    requires = ("webdataset",)

    shard_mb: Annotated[int, option("largest shard, in MB", ge=1)] = 256
    buffer: Annotated[int, option("samples in a worker's shuffle buffer", runtime=True, ge=1)] = (
        1000
    )

    def prepare(self, data: Dataset, folder: Path) -> None:
        import webdataset as wds

        count = SHARD_MULTIPLE * math.ceil(data.size_bytes / (self.shard_mb * 1e6 * SHARD_MULTIPLE))
        # A buffer mixes only nearby samples, so a class-sorted source is shuffled as it is written.
        order = np.random.default_rng(0).permutation(len(data))
        shards = np.array_split(order, min(count, len(data)))

        def write(shard: int) -> None:
            with (folder / f"{shard:06}.tar").open("wb") as file:
                # A whole-number mtime keeps the headers plain, and the copy repeatable.
                writer = wds.TarWriter(file, encoder=False, mtime=1)
                for sample in map(data.__getitem__, shards[shard]):
                    # The id is the key: each member of a tar costs a header to parse.
                    key = str(sample.pop("id"))
                    numbers = {name: b"%d" % sample[name] for name in data.integers}
                    writer.write({"__key__": key, **sample, **numbers})
                writer.close()

        list(map_over_cores(write, len(shards)))

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import webdataset as wds

        from loaderbench.images.batches import merge_short, worker_epochs

        batcher = self.batcher(copy, feed)

        def collate(samples: list[dict[str, Any]]) -> dict[str, Any]:
            columns = {}
            for name, (kind, _, _) in copy.schema.items():
                values = [sample["__key__" if name == "id" else name.lower()] for sample in samples]
                columns[name] = values if kind == "image" else list(map(int, values))
            return batcher(columns)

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

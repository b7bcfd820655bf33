"""WebDataset: tar shards, read in sequence and shuffled through a buffer."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import msgpack

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset, Integers
from loaderbench.loaders.ahead import Ahead, Pending
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.loaders.shards import Sharded, written_bytes
from loaderbench.loaders.stored import damaged
from loaderbench.storage import client

SHARDS_AHEAD = 2
NUMBERS = "numbers.mp"


class WebDataset(Sharded, CallbackLoader):
    """WebDataset's tar shards, with shards and samples shuffled anew each epoch."""

    requires = ("webdataset",)
    streams = True

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | ({"buffer": [1000, 100]} if fidelity else {})

    def expected_bytes(self, data: Dataset) -> int:
        members = len(data) * (1 + len(data.images))
        padding = 1024 * members + 10240 * self.shard_count(data)
        return self.stored_bytes(data) + padding

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(self.prefetch, self.buffer)

    def prepare(self, data: Dataset, folder: Path) -> None:
        import webdataset as wds

        def write(file: BinaryIO, indices: Integers) -> None:
            # A whole-number mtime keeps the headers plain, and the copy repeatable.
            writer = wds.TarWriter(file, encoder=False, mtime=1)
            for index in indices:
                # Each member of a tar costs a header to parse, so all numbers share one.
                sample = self.flat_sample(data, index)
                images = {name: sample.pop(name) for name in data.images}
                writer.write({"__key__": str(index), NUMBERS: msgpack.encode(sample), **images})
            writer.close()

        self.write_shards(data, folder, ".tar", write)

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import webdataset as wds
        from webdataset.tariterators import group_by_keys, tar_file_expander

        from loaderbench.images.batches import merge_short, worker_epochs

        batcher = self.batcher(copy, feed)
        images = [name for name, field in copy.schema.items() if field.kind == "image"]

        def collate(samples: list[dict[str, Any]]) -> dict[str, Any]:
            numbers = [msgpack.decode(sample[NUMBERS]) for sample in samples]
            columns = {name: [row[name] for row in numbers] for name in numbers[0]}
            return batcher(columns | {n: [sample[n.lower()] for sample in samples] for n in images})

        shards = [f"{copy.location}/{name}" for name in copy.files]
        own_shards = wds.DataPipeline(
            wds.SimpleShardList(shards),
            # Unlike `shardshuffle` and `shuffle(seed=…)`, detshuffle moves on each epoch, in
            # persistent workers. Before the split, it also deals each worker other shards.
            wds.detshuffle(len(shards), initial=len(shards), seed=feed.seed),
            wds.split_by_node if feed.world_size > 1 else None,
            wds.split_by_worker,
        )
        if copy.remote:
            # Its own way, `pipe:aws s3 cp`, starts a process for each shard once that is needed.
            streams = Ahead(lambda: map(_open, own_shards), SHARDS_AHEAD)
            samples = [streams.__iter__, tar_file_expander, group_by_keys]
        else:
            samples = [own_shards, wds.tarfile_to_samples()]
        pipeline = wds.DataPipeline(
            *samples,
            wds.detshuffle(self.buffer, seed=feed.own_seed),
            wds.batched(feed.batch_size, collation_fn=collate),
        )
        with closing(worker_epochs(pipeline, None, feed, self.workers, self.prefetch)) as epochs:
            for epoch in epochs:
                yield merge_short(epoch, feed.batch_size)


def _open(shard: dict[str, Any]) -> Pending[dict[str, Any]]:
    url = shard["url"]
    stream: Any = client.open_stream(url)

    def opened() -> dict[str, Any]:
        if stream.raw.check().left != written_bytes(url):
            raise damaged(url, written_bytes(url))
        return shard | {"stream": stream}

    return opened

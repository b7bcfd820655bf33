"""WebDataset: tar shards, read in sequence and shuffled through a buffer."""

import functools
import io
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import msgpack

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset, Integers
from loaderbench.loaders.ahead import Pending, ahead
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.loaders.shards import Sharded, written_bytes
from loaderbench.loaders.stored import damaged
from loaderbench.storage import client

PIECE_BYTES = 1 << 23
PIECES_AHEAD = 2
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

        from loaderbench.images import workers
        from loaderbench.images.batches import merge_short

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
            next_piece = ahead(_pieces(own_shards), PIECES_AHEAD).__next__
            samples = [lambda: _streams(iter(next_piece, None)), tar_file_expander, group_by_keys]
        else:
            samples = [own_shards, wds.tarfile_to_samples()]
        pipeline = wds.DataPipeline(
            *samples,
            wds.detshuffle(self.buffer, seed=feed.own_seed),
            wds.batched(feed.batch_size, collation_fn=collate),
        )
        readers = max(1, self.workers)
        most_shards = math.ceil(len(shards) / feed.world_size / readers)
        most_batches = math.ceil(
            most_shards * math.ceil(copy.samples / len(shards)) / feed.batch_size
        )
        stream = workers.Streamed(lambda: workers.padded_passes(pipeline, most_batches))
        loader = workers.batch_loader(stream, feed, self.workers, self.prefetch)
        with closing(workers.epochs_within(loader, most_batches * readers)) as epochs:
            for epoch in epochs:
                yield merge_short(filter(None, epoch), feed.batch_size)


def _pieces(shards: Iterable[dict[str, str]]) -> Iterator[Pending[tuple[str, bytes] | None]]:
    """Begins to read each piece of each shard, as it is asked for. None ends an epoch."""
    while True:
        for url in map(itemgetter("url"), shards):
            whole = range(written_bytes(url))
            for start in whole[::PIECE_BYTES]:
                span = whole[start : start + PIECE_BYTES]
                yield functools.partial(_arrived, url, span, client.begin(url, span))
        yield lambda: None


def _arrived(url: str, span: range, wait: Pending[bytes]) -> tuple[str, bytes]:
    if len(piece := wait()) != len(span):
        raise damaged(url, written_bytes(url))
    return url, piece


def _streams(pieces: Iterable[tuple[str, bytes]]) -> Iterator[dict[str, Any]]:
    """What WebDataset's `url_opener` would give."""
    for url, own in groupby(pieces, itemgetter(0)):
        yield {"url": url, "stream": _Joined(piece for _, piece in own)}


class _Joined:
    """Pieces as one file, for `tarfile`, which copes with a short read."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()

    def read(self, size: int) -> bytes:
        if not (found := self._piece.read(size)):
            self._piece = io.BytesIO(next(self._pieces, b""))
        return found or self._piece.read(size)

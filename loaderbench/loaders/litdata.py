"""LitData: optimised chunks, mapped from a disk or downloaded ahead, under its own DataLoader."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib import import_module
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Annotated, Any, Literal
from unittest.mock import patch

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option

# A batch is drawn from within one chunk, so its samples meet again in the next epoch unless a
# worker's part of the chunk is several batches long, or else the chunk is a fraction of a batch.
LONG_CHUNK, SHORT_CHUNK = 512, 4
CHUNKS = 32  # where the samples suffice, so that downloads overlap and ranks swap their shares


class LitData(CallbackLoader):
    """LitData's chunks, with the chunks and the samples within each shuffled anew each epoch."""

    requires = ("litdata",)
    streams = True

    chunk_mb: Annotated[int, option("largest chunk, in MB", ge=1, le=2000)] = 64
    backend: Annotated[
        Literal["process", "thread"], option("what the workers are", runtime=True)
    ] = "process"

    def import_remote(self) -> None:
        for name in ("boto3.s3.transfer", "obstore.store"):
            import_module(name)

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"backend": ["process", "thread"]}

    def expected_bytes(self, data: Dataset) -> int:
        return self.stored_bytes(data) + len(data) * (16 * len(data.schema) + 32)

    def chunk_samples(self, data: Dataset) -> int:
        fitting = max(1, int(self.chunk_mb * 1e6 * len(data) / self.expected_bytes(data)))
        if len(data) < LONG_CHUNK // 2 * usable_cores():
            return min(fitting, SHORT_CHUNK)
        return min(fitting, max(LONG_CHUNK, len(data) // CHUNKS))

    def prepare(self, data: Dataset, folder: Path) -> None:
        import litdata

        # Chunks are shuffled whole, so a class-sorted source is shuffled as it is written.
        order, size = np.random.default_rng(0).permutation(len(data)), self.chunk_samples(data)

        def sample(index: int) -> tuple[Any, ...]:
            # Plain bytes are stored as they are, where a Pillow image may be encoded again.
            return tuple(self.flat_sample(data, index).values())

        # It begins by deleting the folders `data` and `chunks` of the temporary folder.
        with tempfile.TemporaryDirectory() as own, patch("tempfile.tempdir", own):
            litdata.optimize(
                sample,
                order.tolist(),
                str(folder),
                chunk_size=size,
                num_workers=max(1, min(usable_cores(), len(data) // size)),
                start_method="fork",
                keep_data_ordered=True,
                align_chunking=True,
                reorder_files=False,
                verbose=False,
            )

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        from litdata import StreamingDataLoader

        from loaderbench.images import batches, workers

        batcher = self.batcher(copy, feed)
        images = [name for name, field in copy.schema.items() if field.kind == "image"]
        options, pin = workers.loader_options(feed, self.workers, self.prefetch), None
        if self.backend == "thread":  # It would pin each batch in the model's thread.
            options["pin_memory"], pin = False, batches.pinning(feed)
        elif self.workers:
            resource_tracker.ensure_running()  # Otherwise each worker starts a Python of its own.

        def collate(rows: list[tuple[Any, ...]]) -> dict[str, Any]:
            columns = map(list, zip(*rows, strict=True))
            batch = batcher(dict(zip(copy.schema, columns, strict=True)))
            # Each tensor is made contiguous to be sent, so images travel as they were decoded.
            batch |= {name: batch[name].permute(0, 2, 3, 1) for name in images}
            return pin(batch) if pin else batch

        def channels_first(batch: Batch) -> Batch:
            return batch | {name: batch[name].permute(0, 3, 1, 2) for name in images}

        loader = StreamingDataLoader(
            _dataset(copy, feed),
            batch_size=feed.batch_size,
            collate_fn=collate,
            backend=self.backend,
            worker_init_fn=lambda _: batches.keep_to_one_thread(),
            **options,
        )
        with closing(workers.epochs_of(loader)) as epochs:
            for epoch in epochs:
                merged: Any = batches.merge_short(map(channels_first, epoch), feed.batch_size)
                yield merged
                # A worker counts only the epochs that it finishes. After one that was left early
                # the workers would disagree on the shuffle, and repeat each other's samples.
                if merged.gi_frame and loader._iterator is not None:
                    loader._iterator._shutdown_workers()
                    loader._iterator = None


def _dataset(copy: Copy, feed: Feed) -> Any:
    from litdata import StreamingDataset
    from litdata.streaming import downloader
    from litdata.utilities.env import _DistributedEnv

    # Its options for obstore displace AWS_ALLOW_HTTP, and no argument reaches them.
    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = os.getenv("AWS_ALLOW_HTTP") == "true"
    dataset = StreamingDataset(
        copy.location,
        cache_dir=str(feed.scratch),
        shuffle=True,
        seed=feed.seed,
        item_shuffle_window="full",
        batch_decode=0,  # Unpacking a run of samples at once is wasted under a full shuffle.
        drop_last=False,  # on by default where there are ranks
    )
    # Told of several nodes, it gives a chunk that two of them share to both, from epoch 2 on.
    dataset.distributed_env = _DistributedEnv(feed.world_size, feed.rank, num_nodes=1)
    return dataset

"""Deep Lake 4: a local dataset, read a batch at a time in DataLoader workers."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import chunks
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option


class DeepLake(CallbackLoader):
    """Deep Lake's columns, fetched by lists of indices."""

    requires = ("deeplake",)

    reads: Annotated[
        Literal["batch", "row"], option("rows a request; row is ds.pytorch()'s way", runtime=True)
    ] = "batch"

    def prepare(self, data: Dataset, folder: Path) -> None:
        import deeplake

        # An Image column holds one format, and reads any other back as None. Bytes holds all.
        kinds = {"image": deeplake.types.Bytes, "integer": deeplake.types.Int64}
        lake = deeplake.create(str(folder))
        for name, (kind, _, _) in data.schema.items():
            lake.add_column(name, kinds[kind]())
        for indices in chunks(len(data)):
            lake.append(data.columns(indices))
        lake.commit()

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import deeplake

        from loaderbench.images.batches import Fetched

        batcher = self.batcher(copy, feed)
        # Opened on first use, so that each worker has its own handle and threads.
        lake = functools.cache(lambda: deeplake.open_read_only(copy.location))

        def fetch(indices: list[int]) -> dict[str, Any]:
            if self.reads == "row":
                rows = [lake()[index] for index in indices]
                return batcher({name: [row[name] for row in rows] for name in copy.schema})
            view = lake()[indices]
            return batcher({name: view[name] for name in copy.schema})

        yield from self.shuffled_epochs(Fetched(fetch), copy, feed)

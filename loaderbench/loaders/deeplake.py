"""Deep Lake 4: a local dataset, read a batch at a time in DataLoader workers."""

import functools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, Literal

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option


class DeepLake(CallbackLoader):
    """Deep Lake's columns, fetched by lists of indices."""

    requires = ("deeplake",)

    reads: Annotated[
        Literal["batch", "row"], option("rows a request; row is ds.pytorch()'s way", runtime=True)
    ] = "batch"

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"reads": ["batch", "row"]}

    def expected_bytes(self, data: Dataset) -> int:
        return self.stored_bytes(data) + 32 * len(data) * len(data.schema)

    def prepare(self, data: Dataset, folder: Path) -> None:
        import deeplake

        # An Image column holds one format, and reads any other back as None. Bytes holds all,
        # and is read seven times as fast as an Array column.
        lake, schema = deeplake.create(str(folder)), data.schema
        for name, field in schema.items():
            type = deeplake.types.Int64 if field.kind == "integer" else deeplake.types.Bytes
            lake.add_column(name, type())
        sample, step = functools.partial(self.flat_sample, data), self.held_samples(data, 256)
        # One process must do the writing, so images are converted in threads.
        with ThreadPoolExecutor(usable_cores()) as threads:
            each: Any = map if self.keeps_files else threads.map
            for start in range(0, len(data), step):
                rows = list(each(sample, range(len(data))[start : start + step]))
                lake.append({name: [row[name] for row in rows] for name in schema})
        lake.commit()

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import deeplake

        from loaderbench.images.batches import Fetched

        batcher = self.batcher(copy, feed)
        # Opened on first use, so that each worker has its own handle and threads.
        lake = functools.cache(lambda: deeplake.open_read_only(copy.location))
        ragged = [name for name, field in copy.schema.items() if field.kind == "ragged"]

        def fetch(indices: list[int]) -> dict[str, Any]:
            if self.reads == "row":
                rows = [lake()[index] for index in indices]
                columns = {name: [row[name] for row in rows] for name in copy.schema}
            else:
                view = lake()[indices]
                columns = {name: view[name] for name in copy.schema}
            # No bytes are read back as None.
            return batcher(columns | {n: [cell or b"" for cell in columns[n]] for n in ragged})

        yield from self.shuffled_epochs(Fetched(fetch), copy, feed)

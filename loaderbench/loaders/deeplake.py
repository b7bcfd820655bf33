"""Deep Lake 4: a dataset in a folder or a bucket, read a batch at a time in DataLoader workers."""

import functools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, Literal

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.loaders.ahead import Pending
from loaderbench.loaders.callback import CallbackLoader, Columns
from loaderbench.options import option

CREDS = {
    "endpoint_url": "AWS_ENDPOINT_URL",
    "aws_region": "AWS_REGION",
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
}


class DeepLake(CallbackLoader):
    """Deep Lake's columns, fetched by lists of indices."""

    requires = ("deeplake",)
    streams = True
    pads = True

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

        # Opened on first use, so that each worker has its own handle and threads.
        creds = _creds() if copy.remote else None
        lake = functools.cache(lambda: deeplake.open_read_only(copy.location, creds))
        ragged = [name for name, field in copy.schema.items() if field.kind == "ragged"]

        def filled(columns: Columns) -> Columns:
            # No bytes are read back as None.
            return columns | {name: [cell or b"" for cell in columns[name]] for name in ragged}

        def begin(indices: list[int]) -> Pending[Columns]:
            reads = {name: lake()[name].get_async(indices) for name in copy.schema}
            return lambda: filled({name: read.result() for name, read in reads.items()})

        def fetch(indices: list[int]) -> dict[str, Any]:
            rows = [lake()[index] for index in indices]
            return batcher(filled({name: [row[name] for row in rows] for name in copy.schema}))

        if self.reads == "batch":
            yield from self.fetched_epochs(begin, copy, feed)
        else:
            batcher = self.batcher(copy, feed)
            yield from self.shuffled_epochs(fetch, copy, feed)


def _creds() -> dict[str, str]:
    """The AWS variables, under Deep Lake's names for them."""
    return {key: os.environ[name] for key, name in CREDS.items() if name in os.environ}

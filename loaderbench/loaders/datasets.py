"""Hugging Face datasets: memory-mapped Arrow files under a shuffling DataLoader."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import map_over_cores, usable_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option

SHARD_BYTES = 500e6  # as `save_to_disk` writes them
ROWS_A_WRITE = 100  # as the library writes images


class Datasets(CallbackLoader):
    """Hugging Face datasets' Arrow files, decoded by `with_transform`."""

    requires = ("datasets",)

    in_memory: Annotated[bool, option("load the files instead of mapping them", runtime=True)] = (
        False
    )

    def prepare(self, data: Dataset, folder: Path) -> None:
        from datasets import Features, Image, Value
        from datasets.arrow_writer import ArrowWriter

        kinds = {"image": Image(decode=False), "integer": Value("int64")}
        features = Features({name: kinds[kind] for name, (kind, _, _) in data.schema.items()})
        count = min(len(data), max(usable_cores(), math.ceil(data.size_bytes / SHARD_BYTES)))
        shards = np.array_split(np.arange(len(data)), count)

        def write(shard: int) -> None:
            with (folder / f"{shard:06}.arrow").open("wb") as file:
                writer = ArrowWriter(features=features, stream=file)
                for start in range(0, len(shards[shard]), ROWS_A_WRITE):
                    columns = data.columns(shards[shard][start : start + ROWS_A_WRITE])
                    writer.write_batch(features.encode_batch(columns))
                writer.finalize()

        list(map_over_cores(write, count))

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import datasets

        batcher = self.batcher(copy, feed)
        images = [name for name, (kind, _, _) in copy.schema.items() if kind == "image"]

        def transform(rows: dict[str, list[Any]]) -> dict[str, Any]:
            return batcher(rows | {name: [cell["bytes"] for cell in rows[name]] for name in images})

        table = datasets.concatenate_datasets(
            [
                datasets.Dataset.from_file(f"{copy.location}/{name}", in_memory=self.in_memory)
                for name in copy.files
            ]
        )
        yield from self.shuffled_epochs(table.with_transform(transform), copy, feed)

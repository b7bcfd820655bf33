"""Hugging Face datasets: memory-mapped Arrow files under a shuffling DataLoader."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset, Field, Ragged
from loaderbench.host import map_over_cores, usable_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.options import option

SHARD_BYTES = 500e6  # as `save_to_disk` writes them
ROWS_A_WRITE = 100  # as the library writes images


class Datasets(CallbackLoader):
    """Hugging Face datasets' Arrow files, read a batch at a time."""

    requires = ("datasets",)

    in_memory: Annotated[bool, option("load the files instead of mapping them", runtime=True)] = (
        False
    )

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"in_memory": [False, True]}

    def expected_bytes(self, data: Dataset) -> int:
        return self.stored_bytes(data) + 32 * len(data) * len(data.schema)

    def prepare(self, data: Dataset, folder: Path) -> None:
        from datasets import Features
        from datasets.arrow_writer import ArrowWriter

        schema, step = data.schema, self.held_samples(data, ROWS_A_WRITE)
        features = Features({name: _feature(field) for name, field in schema.items()})
        count = max(usable_cores(), math.ceil(self.stored_bytes(data) / SHARD_BYTES))
        shards = np.array_split(np.arange(len(data)), min(count, len(data)))

        def write(shard: int) -> None:
            with (folder / f"{shard:06}.arrow").open("wb") as file:
                writer = ArrowWriter(features=features, stream=file)
                for start in range(0, len(shards[shard]), step):
                    rows = [self.stored_sample(data, i) for i in shards[shard][start:][:step]]
                    writer.write_batch(
                        {n: [_cell(row[n], field) for row in rows] for n, field in schema.items()}
                    )
                writer.finalize()

        list(map_over_cores(write, len(shards)))

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import datasets

        from loaderbench.images.batches import Fetched

        batcher = self.batcher(copy, feed)
        # Arrow's own format spares a Python object a number, which triples the cost of tokens.
        table = datasets.concatenate_datasets(
            [
                datasets.Dataset.from_file(f"{copy.location}/{name}", in_memory=self.in_memory)
                for name in copy.files
            ]
        ).with_format("arrow")

        def fetch(indices: list[int]) -> dict[str, Any]:
            rows = table[indices]
            return batcher({n: _column(rows[n], field) for n, field in copy.schema.items()})

        yield from self.shuffled_epochs(Fetched(fetch), copy, feed)


def _feature(field: Field) -> Any:
    from datasets import Image, List, Value

    if field.kind == "image":
        return Image(decode=False)
    return Value("int64") if field.kind == "integer" else List(Value(field.dtype))


def _cell(value: Any, field: Field) -> Any:
    if field.kind == "image":
        return {"bytes": value, "path": None}
    return value if field.kind == "integer" else value.ravel()


def _column(cells: Any, field: Field) -> Any:
    if field.kind == "image":
        return cells.flatten()[0].to_pylist()
    if field.kind == "integer":
        return cells.to_numpy()
    lists = cells.combine_chunks()
    values = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, *field.shape)
    if field.kind == "array":
        return values
    offsets = lists.offsets.to_numpy().astype(np.int64)
    return Ragged(values, (offsets - offsets[0]) // math.prod(field.shape))

"""PyTorch's DataLoader over loose files."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset, Ragged
from loaderbench.host import map_over_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.records import Traits

FILES_A_FOLDER = 256
BLOCK_BYTES = 4096


class Torch(CallbackLoader):
    """PyTorch's DataLoader, reading one file an image, and numbers from mapped arrays."""

    requires = ("torch",)

    def traits(self) -> Traits:
        # Original files are copied only so that every loader reads from the same file system.
        return replace(super().traits(), converts=not self.keeps_files)

    def expected_bytes(self, data: Dataset) -> int:
        return self.stored_bytes(data) + len(data) * (BLOCK_BYTES * len(data.images) + 16)

    def prepare(self, data: Dataset, folder: Path) -> None:
        def write(group: int) -> None:
            (folder / str(group)).mkdir()
            for index in range(len(data))[group * FILES_A_FOLDER :][:FILES_A_FOLDER]:
                for name, images in data.images.items():
                    file = Path(_file(str(folder), name, index))
                    if self.keeps_files:
                        shutil.copyfile(images.path(index), file)
                    else:
                        file.write_bytes(self.stored_image(images[index]))

        if data.images:
            list(map_over_cores(write, -(-len(data) // FILES_A_FOLDER)))
        for name, numbers in {"id": np.arange(len(data)), **data.integers, **data.arrays}.items():
            np.save(folder / f"{name}.npy", numbers)
        for name, rows in data.ragged.items():
            rows.save(folder / name)

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        from loaderbench.images.batches import Fetched

        batcher = self.batcher(copy, feed)
        readers = {name: _reader(copy, name) for name in copy.schema}

        def fetch(indices: list[int]) -> dict[str, Any]:
            return batcher({name: read(indices) for name, read in readers.items()})

        yield from self.shuffled_epochs(Fetched(fetch), copy, feed)


def _reader(copy: Copy, name: str) -> Any:
    """A function from indices to the field's column."""
    kind = copy.schema[name].kind
    if kind == "image":
        return lambda indices: [_read(_file(copy.location, name, index)) for index in indices]
    if kind == "ragged":
        return Ragged.load(Path(copy.location, name)).take
    return np.asarray(np.load(f"{copy.location}/{name}.npy", mmap_mode="r")).__getitem__


def _file(folder: str, field: str, index: int) -> str:
    return f"{folder}/{index // FILES_A_FOLDER}/{index}.{field}"


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path a sample costs 1%)
        return file.read()

"""PyTorch's DataLoader over loose files."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset
from loaderbench.host import map_over_cores
from loaderbench.loaders.callback import CallbackLoader
from loaderbench.records import Traits

FILES_A_FOLDER = 256


class Torch(CallbackLoader):
    """PyTorch's DataLoader, reading one file an image."""

    requires = ("torch",)

    def traits(self) -> Traits:
        # The files are copied only so that every loader reads from the same file system.
        return Traits(stored_form="original bytes", decoder=self.decoder, converts=False)

    def prepare(self, data: Dataset, folder: Path) -> None:
        def write(group: int) -> None:
            (folder / str(group)).mkdir()
            for index in range(len(data))[group * FILES_A_FOLDER :][:FILES_A_FOLDER]:
                for name, images in data.images.items():
                    shutil.copyfile(images.path(index), _file(str(folder), name, index))

        list(map_over_cores(write, -(-len(data) // FILES_A_FOLDER)))
        for name, numbers in {"id": np.arange(len(data)), **data.integers}.items():
            np.save(folder / f"{name}.npy", numbers)

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        from loaderbench.images.batches import Fetched

        batcher = self.batcher(copy, feed)
        images = [name for name, (kind, _, _) in copy.schema.items() if kind == "image"]
        numbers = {n: np.load(f"{copy.location}/{n}.npy") for n in copy.schema if n not in images}

        def fetch(indices: list[int]) -> dict[str, Any]:
            columns = {name: column[indices] for name, column in numbers.items()}
            for name in images:
                columns[name] = [_read(_file(copy.location, name, index)) for index in indices]
            return batcher(columns)

        yield from self.shuffled_epochs(Fetched(fetch), copy, feed)


def _file(folder: str, field: str, index: int) -> str:
    return f"{folder}/{index // FILES_A_FOLDER}/{index}.{field}"


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path a sample costs 1%)
        return file.read()

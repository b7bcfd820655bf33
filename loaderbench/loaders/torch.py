"""PyTorch's DataLoader over loose files, or over an object an image."""

import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset, Integers, Ragged
from loaderbench.host import map_over_cores
from loaderbench.loaders.ahead import Pending
from loaderbench.loaders.callback import CallbackLoader, Columns
from loaderbench.loaders.stored import damaged
from loaderbench.recipe import Recipe
from loaderbench.records import Traits
from loaderbench.storage import client

FILES_A_FOLDER = 256
BLOCK_BYTES = 4096


class Torch(CallbackLoader):
    """PyTorch's DataLoader, reading one file an image, and numbers from mapped arrays."""

    requires = ("torch",)
    streams = True
    pads = True

    def traits(self) -> Traits:
        # Original files are copied only so that every loader reads from the same file system.
        return replace(super().traits(), converts=not self.keeps_files)

    def downloads_first(self, recipe: Recipe) -> bool:
        return not recipe.crop  # Only images are objects of their own.

    def expected_bytes(self, data: Dataset) -> int:
        return self.stored_bytes(data) + len(data) * (BLOCK_BYTES * len(data.images) + 16)

    def prepare(self, data: Dataset, folder: Path) -> None:
        def write(group: int) -> list[list[int]]:
            (folder / str(group)).mkdir()
            indices = range(len(data))[group * FILES_A_FOLDER :][:FILES_A_FOLDER]
            return [[write_image(name, index) for name in data.images] for index in indices]

        def write_image(name: str, index: int) -> int:
            images, file = data.images[name], Path(_file(str(folder), name, index))
            if not self.keeps_files:
                return file.write_bytes(self.stored_image(images[index]))
            return shutil.copyfile(images.path(index), file).stat().st_size

        sizes = {}
        if data.images:
            groups = list(map_over_cores(write, -(-len(data) // FILES_A_FOLDER)))
            sizes = dict(zip(data.images, np.concatenate(groups).T, strict=True))
        columns = {"id": np.arange(len(data)), **data.integers, **data.arrays, **sizes}
        for name, numbers in columns.items():
            np.save(folder / f"{name}.npy", numbers)
        for name, rows in data.ragged.items():
            rows.save(folder / name)

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        begin = self.reader(copy, feed)
        if copy.remote:
            yield from self.fetched_epochs(begin, copy, feed)
        else:
            batcher = self.batcher(copy, feed)
            yield from self.shuffled_epochs(lambda indices: batcher(begin(indices)()), copy, feed)

    def reader(self, copy: Copy, feed: Feed) -> Callable[[list[int]], Pending[Columns]]:
        """A function that begins to read some samples, in any thread or worker."""
        folder = _download_numbers(copy, feed) if copy.remote else Path(copy.location)
        readers = {name: _reader(copy, folder, name) for name in copy.schema}

        def begin(indices: list[int]) -> Pending[Columns]:
            columns = {name: read(indices) for name, read in readers.items()}
            return lambda: columns

        return begin

    def read_stage(self, copy: Copy, feed: Feed) -> tuple[Callable[[list[int]], Columns], int]:
        """For a pipeline's stage of its own: a function that reads to the end, and its threads."""
        begin = self.reader(copy, feed)
        images = [name for name, field in copy.schema.items() if field.kind == "image"]

        def read(indices: list[int]) -> Columns:
            columns = begin(indices)()
            return columns | {name: list(columns[name]) for name in images}

        # Each thread holds a batch's sockets, and a process may often open only 1,024.
        return read, min(self.prefetch * self.workers, 512 // client.IN_FLIGHT)


class _Objects:
    """A column of images in a bucket. It requests the first at once, and more as it is iterated."""

    def __init__(self, urls: list[str], sizes: Integers) -> None:
        self._urls, self._sizes = urls, sizes
        self._reads = deque(map(client.begin, urls[: client.IN_FLIGHT]))

    def __len__(self) -> int:
        return len(self._urls)

    def __iter__(self) -> Iterator[bytes]:
        later = map(client.begin, self._urls[client.IN_FLIGHT :])
        for url, size in zip(self._urls, self._sizes, strict=True):
            image = self._reads.popleft()()
            if len(image) != size:  # Half a JPEG would decode without an error.
                raise damaged(url, size)
            self._reads.extend(islice(later, 1))
            yield image


def _download_numbers(copy: Copy, feed: Feed) -> Path:
    """The fields that are not images are fetched once, as a list of labels would be."""
    folder = Path(tempfile.mkdtemp(dir=feed.scratch))
    names = takewhile(lambda name: "/" not in name, copy.files)  # They precede the folders.

    def download(_: int) -> None:
        reads = {name: client.begin(f"{copy.location}/{name}") for name in names}
        for name, wait in reads.items():
            (folder / name).write_bytes(wait())

    # In a child, since workers that are forked after the client has started cannot use it.
    list(map_over_cores(download, 1))
    return folder


def _reader(copy: Copy, folder: Path, name: str) -> Any:
    """A function from indices to the field's column."""
    kind = copy.schema[name].kind
    if kind == "ragged":
        return Ragged.load(folder / name).take
    if kind == "image" and not copy.remote:
        return lambda indices: [_read(_file(copy.location, name, index)) for index in indices]
    numbers = np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))  # of images, their sizes
    if kind != "image":
        return numbers.__getitem__
    return lambda ids: _Objects([_file(copy.location, name, i) for i in ids], numbers[ids])


def _file(folder: str, field: str, index: int) -> str:
    return f"{folder}/{index // FILES_A_FOLDER}/{index}.{field}"


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path a sample costs 1%)
        return file.read()

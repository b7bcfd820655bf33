"""The validation data, decoded once so that evaluating is the same work in every trial."""

from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from loaderbench.contracts import Batch
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset, Images
from loaderbench.host import chunks, map_over_cores
from loaderbench.jobs.job import Job, Link
from loaderbench.recipe import Recipe

IMAGES = ".pixels.npy"


class DecodeValidation(Job[int], frozen=True):
    scan: str
    recipe: Recipe
    cache: Cache
    key: str

    def run(self, link: Link) -> int:
        return self.cache.get(
            self.key, "decoded validation data", int, lambda f: self._write(f, link)
        )

    def _write(self, folder: Path, link: Link) -> int:
        data = Dataset.load(Path(self.scan, "validation"))
        needed = len(data) * sum(3 * self.recipe.size**2 for _ in data.images)
        needed += sum(rows.nbytes for rows in data.arrays.values())
        for rows in data.ragged.values():
            needed += len(data) * int(rows.lengths.max()) * rows.values[:1].nbytes
        self.cache.require_space(needed, "The decoded validation data")
        for name, images in data.images.items():
            self._decode(images, folder / f"{name}{IMAGES}", link)
        for name, numbers in {"id": np.arange(len(data)), **data.counts}.items():
            np.save(folder / f"{name}.npy", numbers.astype(np.int64))
        for name, arrays in data.arrays.items():
            np.save(folder / f"{name}.npy", arrays)
        for name, rows in data.ragged.items():
            np.save(folder / f"{name}.npy", rows.padded())
        return len(data)

    def _decode(self, images: Images, file: Path, link: Link) -> None:
        from loaderbench.images.steps import transform_for

        transform, runs = transform_for(self.recipe, "pil"), chunks(len(images))
        shape = (len(images), self.recipe.size, self.recipe.size, 3)
        pixels = open_memmap(file, "w+", np.uint8, shape)

        def write(run: int) -> None:
            pixels[runs[run]] = [transform(images[index]) for index in runs[run]]

        for _ in map_over_cores(write, len(runs)):
            link.progress()


def load_validation(folder: str) -> Batch:
    """All of it as one batch, mapped from the cache. `images.batches.rows_of` takes a part."""
    import torch

    whole = {}
    for file in sorted(Path(folder).glob("*.npy")):
        tensor = torch.from_numpy(np.load(file, mmap_mode="c"))
        name = file.name.partition(".")[0]
        whole[name] = tensor.permute(0, 3, 1, 2) if file.name.endswith(IMAGES) else tensor
    return whole

"""The validation data, decoded once so that evaluating is the same work in every trial."""

import math
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from loaderbench.contracts import Batch
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.host import chunks, map_over_cores
from loaderbench.jobs.job import Job, Link
from loaderbench.recipe import Recipe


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
        from loaderbench.images.decoders import decoder_for

        data = Dataset.load(Path(self.scan, "validation"))
        decode = decoder_for("pil", self.recipe)
        shape = (len(data), self.recipe.size, self.recipe.size, 3)
        self.cache.require_space(len(data.images) * math.prod(shape), "The decoded validation data")
        arrays = {n: open_memmap(folder / f"{n}.npy", "w+", np.uint8, shape) for n in data.images}
        runs = chunks(len(data))

        def write(run: int) -> None:
            for name, images in data.images.items():
                arrays[name][runs[run]] = [decode(images[index]) for index in runs[run]]

        for _ in map_over_cores(write, len(runs)):
            link.progress()
        for name, numbers in {"id": np.arange(len(data)), **data.integers}.items():
            np.save(folder / f"{name}.npy", numbers)
        return len(data)


def load_validation(folder: str) -> Batch:
    """All of it as one batch, mapped from the cache."""
    import torch

    whole = {}
    for file in Path(folder).glob("*.npy"):
        tensor = torch.from_numpy(np.load(file, mmap_mode="c"))
        whole[file.stem] = tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor
    return whole

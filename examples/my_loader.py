"""A loader of your own: every image in one file, decoded by threads.

loaderbench compare --loaders torch,examples/my_loader.py:Packed
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from loaderbench import Loader
from loaderbench.images.steps import transform_for


class Packed(Loader):
    def prepare(self, data, folder):
        with (folder / "images").open("wb") as file:
            rows = [(file.tell(), file.write(sample["image"]), sample["label"]) for sample in data]
        np.save(folder / "index.npy", rows)

    def epochs(self, copy, feed):
        index = np.load(f"{copy.location}/index.npy")
        transform = transform_for(feed.recipe)
        rng = np.random.default_rng(feed.seed)  # All ranks draw one order, and take a share each.

        def image(sample):
            offset, length, _ = index[sample]
            return transform(os.pread(file.fileno(), length, offset))

        def batch(ids):
            images = torch.from_numpy(np.stack(list(threads.map(image, ids))))
            labels = torch.from_numpy(index[ids, 2])
            return {"id": torch.tensor(ids), "label": labels, "image": images.permute(0, 3, 1, 2)}

        with (
            open(f"{copy.location}/images", "rb") as file,
            ThreadPoolExecutor(self.workers) as threads,
        ):
            while True:
                order = rng.permutation(copy.samples)[feed.rank :: feed.world_size]
                starts = range(0, len(order), feed.batch_size)
                yield (batch(order[start : start + feed.batch_size]) for start in starts)

"""Small data sets with every kind of field."""

import numpy as np
from driving import scanned

from loaderbench.dataset import Dataset, Ragged

SCENES = "synthetic[samples=45,classes=3,width=160,height=120]"


def questions(count=700):
    """As SQuAD: no image and no label."""
    rng = np.random.default_rng(0)
    tokens = [rng.integers(1, 30000, rng.integers(5, 90), np.int32) for _ in range(count)]
    starts = rng.integers(-1, 5, count)
    return Dataset(integers={"start": starts}, ragged={"tokens": Ragged.from_rows(tokens)})


def scenes(photos):
    """As COCO, where an image may have no box, with awkward arrays and names besides."""
    images = scanned(photos)[0].images["image"]
    rng, count = np.random.default_rng(0), len(images)
    lengths = rng.integers(0, 6, count)
    depth = rng.random(count, np.float32)
    depth[::7] = np.nan
    return Dataset(
        images={"Photo": images},
        arrays={
            "depth": depth,
            "segmentation_mask_a": rng.random((count, 2, 3, 5)) < 0.5,
            "segmentation_mask_b": rng.random((count, 3)).astype(np.float16),
        },
        ragged={
            "boxes": Ragged.from_rows(rng.random((n, 4), np.float32) for n in lengths),
            "classes": Ragged.from_rows(rng.integers(1, 80, n, np.uint16) for n in lengths),
            "crowds": Ragged.from_rows(np.empty((0, 2), np.int64) for _ in lengths),
        },
    )

"""The small data set on which values, pixels and augmentation are checked.

Its numbers are a sample of the data's. Each image field holds three kinds of image, in this order:
- photos: a sample of the data itself;
- patches: fine grain at the output's size, so that no resize hides a lossy copy;
- charts: red rises with x and green with y, so that an output shows which crop it was.
"""

import io
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from loaderbench.dataset import Dataset, Images, Names
from loaderbench.recipe import Recipe

PHOTOS, PATCHES, CHARTS = 176, 16, 320
FEWEST_PHOTOS = 32
CHART_SIZE = (288, 224)


class Specimens(msgspec.Struct, frozen=True):
    photos: int
    patches: int

    @property
    def first_chart(self) -> int:
        return self.photos + self.patches


def write_specimens(data: Dataset, recipe: Recipe, folder: Path) -> Specimens:
    """Save the Dataset `train` in `folder`."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(data))
    chosen = data.affordable(order[:PHOTOS], FEWEST_PHOTOS)
    specimens = Specimens(len(chosen), min(PATCHES, len(chosen)))
    # An odd number in all leaves a short last batch, which a loader may wrongly drop.
    count = (specimens.first_chart + CHARTS - 1) | 1
    # Padding goes wrong at the longest rows, and at the empty ones.
    extremes = [pick(c.lengths) for c in data.ragged.values() for pick in (np.argmin, np.argmax)]
    rows = np.resize([*extremes, *order[:count]], count)

    (folder / "chart").write_bytes(chart())
    images = {}
    for name, source in data.images.items():
        files = [source.path(index) for index in chosen]
        for number, photo in enumerate(files[:PATCHES]):
            files.append(folder / f"{name}-patch-{number}")
            _write_patch(photo, recipe.size, files[-1], rng)
        files += [folder / "chart"] * (count - len(files))
        sizes = np.array([(file.stat().st_size, *_dimensions(file)) for file in files])
        images[name] = Images("/", Names(map(str, files)), sizes)
    replace(data.take(rows), images=images).save(folder / "train")
    return specimens


def chart() -> bytes:
    width, height = CHART_SIZE
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    pixels = np.round(255 * np.stack([x, y, np.full_like(x, 0.5)], axis=2)).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()


def _write_patch(photo: Path, size: int, file: Path, rng: np.random.Generator) -> None:
    """In the photo's format, and at an unusual quality, so that encoding it again shows."""
    with Image.open(photo) as image:
        format = "PNG" if image.format == "PNG" else "JPEG"
    grain = rng.integers(104, 152, (size, size, 3), np.uint8)
    Image.fromarray(grain).save(file, format, quality=83, subsampling=0)


def _dimensions(file: Path) -> tuple[int, int]:
    with Image.open(file) as image:
        return image.size

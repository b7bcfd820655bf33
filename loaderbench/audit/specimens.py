"""The small data set on which pixels and augmentation are checked.

It holds three kinds of image, in this order:
- photos: a sample of the data itself;
- patches: fine grain at the output's size, so that no resize hides a lossy copy;
- charts: red rises with x and green with y, so that an output shows which crop it was.
"""

import io
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from loaderbench.dataset import Dataset, Images, Names

PHOTOS, PATCHES, CHARTS = 176, 16, 320
FEWEST_PHOTOS = 32
PHOTO_PIXELS = 100e6  # Fewer photos are taken where they are large.
CHART_SIZE = (288, 224)


class Specimens(msgspec.Struct, frozen=True):
    photos: int
    patches: int

    @property
    def first_chart(self) -> int:
        return self.photos + self.patches


def write_specimens(data: Dataset, size: int, folder: Path) -> Specimens:
    """Save the Dataset `train` in `folder`."""
    source = data.images["image"]
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(data))[:PHOTOS]
    affordable = int((np.cumsum(source.pixels[chosen]) <= PHOTO_PIXELS).sum())
    chosen = chosen[: max(FEWEST_PHOTOS, affordable)]
    files = [source.path(index) for index in chosen]
    for number, photo in enumerate(files[:PATCHES]):
        files.append(folder / f"patch-{number}")
        _write_patch(photo, size, files[-1], rng)
    (folder / "chart").write_bytes(chart())
    patches = len(files) - len(chosen)
    # An odd number in all leaves a short last batch, which a loader may wrongly drop.
    files += [folder / "chart"] * (CHARTS - 1 + len(files) % 2)

    sizes = np.array([(file.stat().st_size, *_dimensions(file)) for file in files])
    rows = np.resize(chosen, len(files))
    integers = {name: column[rows] for name, column in data.integers.items()}
    Dataset({"image": Images("/", Names(map(str, files)), sizes)}, integers).save(folder / "train")
    return Specimens(len(chosen), patches)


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

"""FFCV: one .beton file, read by its own compiled pipeline."""

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed, Loader
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.options import option
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe
from loaderbench.records import Traits

JPEG_START = b"\xff\xd8"
SMALLEST_PAGE = 1 << 21


class FFCV(Loader):
    """FFCV's compiled pipeline, in threads."""

    requires = ("ffcv",)
    install = (
        "sudo apt-get install -y g++ libopencv-dev libturbojpeg0-dev pkg-config && "
        "pip install assertpy fastargs numba pytorch-pfn-extras terminaltables tqdm && "
        "pip install --no-deps ffcv"
    )

    mode: Annotated[
        Literal["original", "raw", "jpg"], option("store the JPEG files, pixels, or new JPEGs")
    ] = "original"
    quality: Annotated[int, option("of new JPEGs", ge=1, le=100)] = 90
    order: Annotated[
        Literal["random", "quasi_random"], option("quasi_random reads whole pages", runtime=True)
    ] = "random"
    os_cache: Annotated[bool, option("map the file; false reads it in pages", runtime=True)] = True
    prefetch: Annotated[int, option("batches made ahead", runtime=True, ge=1, le=1024)] = 3

    def traits(self) -> Traits:
        form = {
            "original": "original JPEG bytes (a PNG as pixels)",
            "raw": "raw pixels",
            "jpg": f"JPEG encoded again at quality {self.quality}",
        }[self.mode]
        return Traits(stored_form=form, lossy=self.mode == "jpg")

    def unsupported(self, recipe: Recipe) -> str | None:
        return "FFCV always loads in threads; use workers=1 or more" if not self.workers else None

    def import_library(self) -> None:
        # Numba reads this once, and refuses more threads than it names.
        os.environ["NUMBA_NUM_THREADS"] = str(max(self.workers, usable_cores()))
        super().import_library()

    def expected_bytes(self, data: Dataset) -> int:
        sample = range(0, len(data), 1 + len(data) // 100)
        pixels = 0.0
        for images in data.images.values():
            png_share = np.mean([not images[index].startswith(JPEG_START) for index in sample])
            pixels += images.pixels.sum() * {"raw": 1, "original": png_share, "jpg": 0}[self.mode]
        return max(3 * int(pixels), super().expected_bytes(data))

    def prepare(self, data: Dataset, folder: Path) -> None:
        from ffcv.fields import IntField
        from ffcv.writer import DatasetWriter

        fields = {
            name: self._image_field() if kind == "image" else IntField()
            for name, (kind, _, _) in data.schema.items()
        }
        # A sample must fit in one page, and a page's size must be a power of two.
        largest = sum(int(np.max(3 * c.pixels + c.sizes[:, 0])) for c in data.images.values())
        page_size = max(4 * SMALLEST_PAGE, 1 << largest.bit_length())
        writer = DatasetWriter(str(folder / "data.beton"), fields, page_size, usable_cores())
        # Written shuffled, because quasi-random order mixes only a window of pages.
        order = np.random.default_rng(0).permutation(len(data))
        writer.from_indexed_dataset(_Rows(data), order)

    def _image_field(self) -> Any:
        """FFCV's own field, taught to take files: left to itself it encodes every JPEG again."""
        from ffcv.fields.rgb_image import IMAGE_MODES, RGBImageField
        from PIL import Image

        field = RGBImageField("jpg" if self.mode == "jpg" else "raw", jpeg_quality=self.quality)
        encode_pixels = field.encode

        def encode(metadata: Any, encoded: bytes, malloc: Any) -> None:
            image = Image.open(io.BytesIO(encoded))
            if self.mode == "original" and encoded.startswith(JPEG_START):
                metadata["mode"] = IMAGE_MODES["jpg"]
                metadata["width"], metadata["height"] = image.size
                metadata["data_ptr"], storage = malloc(len(encoded))
                storage[:] = np.frombuffer(encoded, np.uint8)
            else:
                encode_pixels(metadata, image.convert("RGB"), malloc)

        field.encode = encode
        return field

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import ffcv

        loader = ffcv.Loader(
            f"{copy.location}/{copy.files[0]}",
            batch_size=feed.batch_size,
            num_workers=self.workers,
            order=ffcv.loader.OrderOption[self.order.upper()],
            os_cache=self.os_cache,
            batches_ahead=self.prefetch,
            seed=feed.seed,
            drop_last=False,
            pipelines={
                name: _pipeline(kind, feed.recipe) for name, (kind, _, _) in copy.schema.items()
            },
        )
        while True:
            batches = iter(loader)
            try:
                # With a GPU, FFCV's buffers are pinned, so the harness copies straight from them.
                yield (dict(zip(copy.schema, batch, strict=True)) for batch in batches)
            finally:
                _end(batches)
            del batches  # Its buffers must be freed before the next epoch takes new ones.


class _Rows:
    """Samples as the tuples that FFCV's writer takes."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(self._data[index].values())


def _pipeline(kind: str, recipe: Recipe) -> list[Any]:
    from ffcv import transforms
    from ffcv.fields import decoders

    if kind == "integer":
        return [decoders.IntDecoder(), transforms.ToTensor(), transforms.Squeeze(1)]
    crop, size = recipe.crop, (recipe.size, recipe.size)
    if isinstance(crop, CentreCrop):
        decode = decoders.CenterCropRGBImageDecoder(size, crop.share)
    else:
        assert isinstance(crop, RandomResizedCrop)
        decode = decoders.RandomResizedCropRGBImageDecoder(size, crop.scale, crop.ratio)
    flip = transforms.RandomHorizontalFlip(recipe.flip)
    return [decode, flip, transforms.ToTensor(), transforms.ToTorchImage()]


def _end(batches: Any) -> None:
    """End an epoch's thread, which `close` alone leaves running while it has room to queue."""
    batches.iter_ixes = iter(())
    batches.join(0.01)
    while batches.is_alive():
        if batches.output_queue.full():
            batches.output_queue.get()
        batches.join(0.01)
    batches.close()

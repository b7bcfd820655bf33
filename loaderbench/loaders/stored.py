"""The form in which images are stored, which is the same choice in every library."""

import io
from typing import Annotated, Any, Literal

import numpy as np

from loaderbench.contracts import Loader
from loaderbench.dataset import Dataset, Images
from loaderbench.options import option
from loaderbench.recipe import Recipe
from loaderbench.records import Traits

TRIED_IMAGES = 24  # to foresee a copy's size
RUN_BYTES = 64e6
SMALLEST_SIDE = 64


class StoredForm(Loader):
    mode: Annotated[
        Literal["original", "raw", "jpg"],
        option("store the files, their pixels, or new JPEGs", images=True),
    ] = "original"
    quality: Annotated[int, option("of new JPEGs", images=True, ge=1, le=100)] = 90
    max_side: Annotated[
        int, option("shrink larger images to this; 0 shrinks none", images=True, ge=0)
    ] = 0

    @property
    def keeps_files(self) -> bool:
        return self.mode == "original" and not self.max_side

    def traits(self) -> Traits:
        form = {
            "original": "original format" if self.max_side else "original bytes",
            "raw": "raw pixels",
            "jpg": f"JPEG encoded again at quality {self.quality}",
        }[self.mode]
        if self.max_side:
            form += f", shrunk to {self.max_side} pixels"
        return Traits(stored_form=form, lossy=self.mode == "jpg" or self.max_side > 0)

    def unsupported(self, recipe: Recipe, ranks: int) -> str | None:
        if 0 < self.max_side < SMALLEST_SIDE:
            return f"the audit cannot recognise images with a max_side under {SMALLEST_SIDE}"
        return None

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        space = super().search_space(fidelity) | {"mode": ["original", "raw"]}
        if fidelity:
            space |= {"mode": ["original", "raw", "jpg"], "max_side": [0, 512, 256]}
        return space

    def stored_image(self, encoded: bytes) -> bytes:
        """A JPEG, a PNG or, for raw pixels, a binary PPM."""
        if self.mode == "original" and not self.max_side:
            return encoded
        from PIL import Image

        image, buffer = Image.open(io.BytesIO(encoded)), io.BytesIO()
        if 0 < self.max_side < max(image.size):
            image.thumbnail((self.max_side, self.max_side))
        elif self.mode == "original":
            return encoded
        if self.mode == "raw":
            return b"P6\n%d %d\n255\n" % image.size + image.convert("RGB").tobytes()
        if self.mode == "original" and image.format == "PNG":
            image.save(buffer, "PNG")
        else:
            image.convert("RGB").save(buffer, "JPEG", quality=self.quality)
        return buffer.getvalue()

    def stored_sample(self, data: Dataset, index: int) -> dict[str, Any]:
        sample = data[index]
        return sample | {name: self.stored_image(sample[name]) for name in data.images}

    def stored_bytes(self, data: Dataset) -> int:
        """About the size of all samples in this form, from trying a few."""
        total = float(data.size_bytes)
        for images in () if self.keeps_files else data.images.values():
            tried = np.unique(np.linspace(0, len(images) - 1, TRIED_IMAGES).astype(int))
            sizes = [len(self.stored_image(images[index])) for index in tried]
            if sizes == images.sizes[tried, 0].tolist():
                continue
            pixels = self._stored_pixels(images)
            total += sum(sizes) / pixels[tried].sum() * pixels.sum() - images.sizes[:, 0].sum()
        return int(total)

    def largest_bytes(self, data: Dataset) -> int:
        """More than any one sample takes in this form."""
        sizes = np.full(len(data), 1024 * len(data.schema))
        sizes += sum(rows[:1].nbytes for rows in data.arrays.values())
        for column in data.ragged.values():
            sizes += column.lengths * column.values[:1].nbytes
        for images in data.images.values():
            sizes += images.sizes[:, 0]
            if not self.keeps_files:
                sizes += (3 * self._stored_pixels(images)).astype(int)
        return int(sizes.max())

    def held_samples(self, data: Dataset, most: int) -> int:
        """How many samples to hold in memory at once while writing."""
        return int(np.clip(RUN_BYTES // self.largest_bytes(data), 1, most))

    def _stored_pixels(self, images: Images) -> Any:
        scale = (self.max_side or np.inf) / images.sizes[:, 1:].max(axis=1)
        return images.pixels * np.minimum(scale, 1) ** 2


def damaged(url: str, size: int) -> OSError:
    """For an object that is not what `prepare` wrote."""
    return OSError(f"{url} should hold {size:,} bytes, and does not. Run again to upload it anew.")

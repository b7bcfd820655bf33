"""Three ways from an encoded image to a resized crop, as an H×W×3 array of bytes."""

import io
import random
from collections.abc import Callable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from loaderbench.recipe import Recipe

Decoder = Literal["turbo", "opencv", "pil"]
DEFAULT_DECODER: Decoder = "turbo"
Pixels = NDArray[np.uint8]


class Decode(Protocol):
    def __call__(self, encoded: bytes, out: Pixels | None = None) -> Pixels:
        """`out`, if given, is a contiguous size×size×3 array, which is filled and returned."""


def decoder_for(name: Decoder, recipe: Recipe) -> Decode:
    """A function that crops, resizes and flips one image. Making it imports what it needs."""
    return {"turbo": _turbo, "opencv": _opencv, "pil": _pil}[name](recipe)


def _pil(recipe: Recipe) -> Decode:
    """The calls that torchvision's transforms make on a Pillow image, as in the tutorials."""
    from PIL import Image

    Image.preinit()
    size = recipe.size

    def decode(encoded: bytes, out: Pixels | None = None) -> Pixels:
        image = Image.open(io.BytesIO(encoded)).convert("RGB")
        left, top, width, height = recipe.box(*image.size)
        image = image.crop((left, top, left + width, top + height))
        image = image.resize((size, size), Image.Resampling.BILINEAR)
        if random.random() < recipe.flip:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if out is None:
            return np.asarray(image)
        out[:] = np.asarray(image)
        return out

    return decode


def _opencv(recipe: Recipe) -> Decode:
    """The whole image, whatever the crop."""
    return _flipping(_from_whole(recipe), recipe)


def _turbo(recipe: Recipe) -> Decode:
    """A JPEG only down to the crop's last row, and at a reduced scale if the output is small."""
    from loaderbench.images import jpeg
    from loaderbench.images.arrays import read_whole, resized

    size, from_whole = recipe.size, _from_whole(recipe)

    def crop(encoded: bytes) -> Any:
        frame = jpeg.find_frame(encoded)
        if frame is None:
            return from_whole(encoded)
        box = _, top, _, height = recipe.box(frame.width, frame.height)
        factor = jpeg.reduction(box, size)
        try:
            image = jpeg.decode_top(encoded, frame, top + height, factor)
        except ValueError:
            image, factor = read_whole(encoded), 1
        return resized(image, box, size, factor)

    return _flipping(crop, recipe)


def _from_whole(recipe: Recipe) -> Callable[[bytes], Any]:
    from loaderbench.images.arrays import read_whole, resized

    size = recipe.size

    def crop(encoded: bytes) -> Any:
        image = read_whole(encoded)
        return resized(image, recipe.box(image.shape[1], image.shape[0]), size)

    return crop


def _flipping(crop: Callable[[bytes], Any], recipe: Recipe) -> Decode:
    """One copy both mirrors the crop and parts it from the bytes that it may be a view of."""
    import cv2

    shape = (recipe.size, recipe.size, 3)

    def decode(encoded: bytes, out: Pixels | None = None) -> Pixels:
        pixels = crop(encoded)
        if out is None:
            out = np.empty(shape, np.uint8)
        if random.random() < recipe.flip:
            cv2.flip(pixels, 1, out)
        else:
            out[:] = pixels
        return out

    return decode

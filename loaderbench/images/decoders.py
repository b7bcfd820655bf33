"""Three ways from an encoded image to a resized crop, as an H×W×3 array of bytes."""

import io
import random
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from loaderbench.recipe import Recipe

Decoder = Literal["opencv", "torchvision", "pil"]
DEFAULT_DECODER: Decoder = "opencv"
Pixels = NDArray[np.uint8]
Decode = Callable[[bytes], Pixels]


def decoder_for(name: Decoder, recipe: Recipe) -> Decode:
    """A function that applies the recipe to one image. Making it imports what it needs."""
    return {"opencv": _opencv, "torchvision": _torchvision, "pil": _pil}[name](recipe)


def _pil(recipe: Recipe) -> Decode:
    """The calls that torchvision's transforms make on a Pillow image, as in the tutorials."""
    from PIL import Image

    Image.preinit()
    size = recipe.crop.size

    def decode(encoded: bytes) -> Pixels:
        image = Image.open(io.BytesIO(encoded)).convert("RGB")
        left, top, width, height = recipe.crop.box(*image.size)
        image = image.crop((left, top, left + width, top + height))
        image = image.resize((size, size), Image.Resampling.BILINEAR)
        if random.random() < recipe.flip:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return np.asarray(image)

    return decode


def _opencv(recipe: Recipe) -> Decode:
    import cv2

    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    return _after(lambda encoded: cv2.imdecode(np.frombuffer(encoded, np.uint8), flags), recipe)


def _torchvision(recipe: Recipe) -> Decode:
    import torch
    from torchvision.io import ImageReadMode, decode_image

    def read(encoded: bytes) -> Any:
        data = torch.frombuffer(bytearray(encoded), dtype=torch.uint8)
        return decode_image(data, ImageReadMode.RGB).numpy().transpose(1, 2, 0)

    return _after(read, recipe)


def _after(read: Callable[[bytes], Any], recipe: Recipe) -> Decode:
    """The recipe on a decoded array, through torch's antialiased resize of bytes.

    That resize gives Pillow's pixels, in under half the time of OpenCV's area interpolation.
    """
    import cv2
    import torch
    from torch.nn.functional import interpolate

    cv2.setNumThreads(0)  # Each worker already has a core of its own.
    size = (recipe.crop.size, recipe.crop.size)

    def decode(encoded: bytes) -> Any:
        image = read(encoded)
        left, top, width, height = recipe.crop.box(image.shape[1], image.shape[0])
        crop = np.ascontiguousarray(image[top : top + height, left : left + width])
        planes = torch.from_numpy(crop[None].transpose(0, 3, 1, 2))
        resized = interpolate(planes, size, mode="bilinear", antialias=True)
        pixels = resized.numpy()[0].transpose(1, 2, 0)
        return cv2.flip(pixels, 1) if random.random() < recipe.flip else pixels

    return decode

"""Reading an image into an array, and resizing a part of one to the pixels that Pillow gives."""

import math
import re
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn.functional import interpolate

from loaderbench.recipe import Box

cv2.setNumThreads(0)  # Each worker already has a core of its own.

_AS_STORED = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
_RAW = re.compile(rb"P6\n(\d+) (\d+)\n255\n")


def read_whole(encoded: bytes) -> Any:
    """H×W×3, and for the raw stored form a view of `encoded`."""
    stored = np.frombuffer(encoded, np.uint8)
    if raw := _RAW.match(encoded):
        width, height = int(raw[1]), int(raw[2])
        return stored[raw.end() :][: 3 * width * height].reshape(height, width, 3)
    image = cv2.imdecode(stored, _AS_STORED) if len(stored) else None
    if image is None:
        raise ValueError(f"These {len(stored):,} bytes are not an image that OpenCV can decode.")
    return image


def resized(image: NDArray[np.uint8], box: Box, size: int, reduced_by: int = 1) -> Any:
    """The box at size×size. It is in the pixels of the image before that was reduced."""
    left, top, width, height = box
    if reduced_by > 1:
        edges = (left, top, left + width, top + height)
        return _between_pixels(image, size, *(edge / reduced_by for edge in edges))
    crop = image[top : top + height, left : left + width]
    if width == height == size:
        return crop
    if width <= size and height <= size:  # Enlarging leaves nothing to antialias.
        return cv2.resize(crop, (size, size), interpolation=cv2.INTER_LINEAR)
    # torch's antialiased resize of bytes takes under half the time of OpenCV's or Pillow's.
    planes = torch.from_numpy(crop.copy()[None].transpose(0, 3, 1, 2))
    small = interpolate(planes, (size, size), mode="bilinear", antialias=True)
    return small.numpy()[0].transpose(1, 2, 0)


def _between_pixels(
    image: NDArray[np.uint8], size: int, left: float, top: float, right: float, bottom: float
) -> Any:
    """Only Pillow takes fractional edges, and rounding them would shift the picture."""
    x, y = int(left), int(top)
    crop = Image.fromarray(image[y : math.ceil(bottom), x : math.ceil(right)].copy())
    within = (left - x, top - y, right - x, bottom - y)
    return np.asarray(crop.resize((size, size), Image.Resampling.BILINEAR, within))

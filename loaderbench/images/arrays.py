"""Reading an image into an array, and resizing a part of one as Pillow would, but sooner."""

import math
import re
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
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
    if reduced_by > 1:
        return _between_pixels(image, size, *(length / reduced_by for length in box))
    left, top, width, height = box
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
    image: NDArray[np.uint8], size: int, left: float, top: float, width: float, height: float
) -> Any:
    """A shrink by 2 or more of a box whose edges are fractions. Rounding them would shift it."""
    x, y = int(left), int(top)
    crop = image[y : math.ceil(top + height), x : math.ceil(left + width)]
    across, down = width / size, height / size
    # Pillow's triangle has a variance of step²/6. Reducing gave 1/12, and interpolating adds 1/6.
    sigma_x, sigma_y = (math.sqrt(step**2 / 6 - 1 / 4) for step in (across, down))
    taps = (2 * int(across) + 1, 2 * int(down) + 1)
    smooth = cv2.GaussianBlur(crop, taps, sigma_x, sigmaY=sigma_y)
    to_centres = [[across, 0, left - x + (across - 1) / 2], [0, down, top - y + (down - 1) / 2]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        smooth, np.array(to_centres), (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )

"""Decoding no more of a JPEG than a resized crop needs."""

import math
import re
import struct
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from loaderbench.recipe import Box

# A reduced crop keeps this many pixels for each of the output's, so that the resize, and not
# the reduction's box filter, decides what is smoothed away.
OVERSAMPLING = 2

_START = b"\xff\xd8"
_SEGMENT = re.compile(rb"\xff+([\xc0-\xcf\xdb-\xfe])(..)", re.DOTALL)  # a marker, and its length
_DCT_FRAMES = b"\xc0\xc1\xc2\xc9\xca"  # sequential or progressive, Huffman or arithmetic
_FRAME = struct.Struct(">BHHB")  # bits a sample, height, width, components


class Frame(NamedTuple):
    width: int
    height: int
    height_at: int


def find_frame(encoded: bytes) -> Frame | None:
    """The header of an 8-bit grey or colour JPEG, and None for any other image."""
    if bytes(encoded[:2]) != _START:
        return None
    at = 2
    # Segment by segment, since a thumbnail within one has a frame header of its own.
    while segment := _SEGMENT.match(encoded, at):
        if segment[1] in _DCT_FRAMES and segment.end() + _FRAME.size <= len(encoded):
            bits, height, width, components = _FRAME.unpack_from(encoded, segment.end())
            plain = bits == 8 and components in (1, 3)
            return Frame(width, height, segment.end() + 1) if plain else None
        at = segment.start(2) + int.from_bytes(segment[2])
    return None


def reduction(box: Box, size: int) -> int:
    """By how much the inverse DCT may shrink the image. libjpeg has fast ways for these three."""
    # Below 8 pixels two reductions can give one size, and the size is how one is asked for.
    most = min(box[2:]) / max(OVERSAMPLING * size, 8)
    return 8 if most >= 8 else 4 if most >= 4 else 2 if most >= 2 else 1


def decode_top(encoded: bytes, frame: Frame, rows: int, factor: int) -> NDArray[np.uint8]:
    """At least the first `rows` rows of the image, `factor` times smaller each way.

    Raises ValueError for the rare chroma layouts that TurboJPEG has no name for.
    """
    # The row below takes part in upsampling the chroma.
    height = min(frame.height, (math.ceil(rows / factor) + 1) * factor)
    # Told that the image ends there, libjpeg stops, and only warns of the bytes left over.
    shortened = bytearray(encoded)
    shortened[frame.height_at : frame.height_at + 2] = height.to_bytes(2)
    image: NDArray[np.uint8] = simplejpeg.decode_jpeg(
        shortened,
        min_height=math.ceil(height / factor) if factor > 1 else 0,
        min_width=math.ceil(frame.width / factor) if factor > 1 else 0,
        strict=False,
    )
    return image

"""Reading one image, and converting it only if decoders would disagree about it."""

import io
import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

MAX_PIXELS = 100_000_000
MAX_SIDE = 65_500  # JPEG's limit, and within FFCV's
MAX_FILE_BYTES = 500_000_000
PNG_BIT_DEPTH_AT = 24

JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # less those within a scan's data
JPEG_END = 0xD9
HUFFMAN_FRAMES = {0xC0, 0xC1, 0xC2}
ARITHMETIC_FRAMES = {0xC9, 0xCA}
# libjpeg's warnings of lost pixels. That of "extraneous bytes" is common in sound photos.
JPEG_DAMAGE = re.compile(rb"Corrupt JPEG data: (premature|bad|found marker)")

TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Unusable(Exception):
    """A file that no loader will be given. The message says why."""


class Picture(NamedTuple):
    encoded: bytes
    width: int
    height: int
    converted: bool


def read_picture(path: Path) -> Picture:
    """The file as an upright JPEG or PNG of 8-bit grey or RGB. It is decoded, to prove it whole."""
    try:
        if not path.is_file():
            raise Unusable("missing, or not a plain file")
        size = path.stat().st_size
        if not 0 < size <= MAX_FILE_BYTES:
            raise Unusable(f"over {MAX_FILE_BYTES // 10**6} MB" if size else "empty")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _normalised(path.read_bytes())
    except (Unusable, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise Unusable(f"over {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise Unusable("not an image that Pillow can read") from None
    except Exception as error:  # Decoders raise errors of many types on a damaged file.
        raise Unusable(getattr(error, "strerror", None) or f"damaged: {error}") from None


def _normalised(encoded: bytes) -> Picture:
    image = Image.open(io.BytesIO(encoded))
    width, height = image.size
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise Unusable(f"{width}×{height} is over {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side")
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        return _jpeg(image, encoded)

    image.load()  # Before its EXIF is read: Pillow turns a TIFF upright as it loads.
    if image.format != "PNG" or not _plain_png(image, encoded):
        return _converted(image, "PNG")
    _check_whole(encoded, cv2.IMREAD_UNCHANGED)
    return Picture(encoded, width, height, converted=False)


def _jpeg(image: JpegImagePlugin.JpegImageFile, encoded: bytes) -> Picture:
    markers = _jpeg_markers(encoded)
    # Pillow feeds libjpeg a block at a time, and arithmetic decoding cannot wait for the next.
    # Other codings, such as lossless, are unknown to FFCV's TurboJPEG.
    one_block = len(encoded) <= image.decodermaxblock
    common = markers & HUFFMAN_FRAMES or (markers & ARITHMETIC_FRAMES and one_block)
    # In one block, Pillow also meets any fault after the last row, as torchvision does.
    image.decodermaxblock = len(encoded)
    if common:
        _check_whole(encoded, cv2.IMREAD_REDUCED_GRAYSCALE_8 | cv2.IMREAD_IGNORE_ORIENTATION)
    if not common or image.mode not in ("RGB", "L") or turn_of(image) is not None:
        # Chroma as in the original, so that it costs about as much to decode.
        sampling = max(0, JpegImagePlugin.get_sampling(image))
        return _converted(image, "JPEG", quality=95, subsampling=sampling)
    picture = Picture(encoded, *image.size, converted=False)
    image.draft(None, (1, 1))  # An eighth of the size still reads every byte.
    image.load()
    return picture


def _jpeg_markers(encoded: bytes) -> set[int]:
    """Pillow reports neither the coding nor a missing end, which torchvision refuses."""
    markers: set[int] = set()
    at = 2
    while found := JPEG_MARKER.search(encoded, at):
        at = found.end()
        if encoded[at - 1] == JPEG_END:
            return markers
        markers.add(encoded[at - 1])
        at += int.from_bytes(encoded[at : at + 2])
    raise Unusable("truncated or damaged: the JPEG has no end marker")


def _plain_png(image: Image.Image, encoded: bytes) -> bool:
    return (
        image.mode in ("RGB", "L")
        and encoded[PNG_BIT_DEPTH_AT] == 8
        and "transparency" not in image.info
        and not getattr(image, "is_animated", False)
        and turn_of(image) is None
    )


def _check_whole(encoded: bytes, flags: int) -> None:
    """Pillow overlooks a PNG's wrong checksums, and fills in what a JPEG lacks with grey.

    libjpeg reports the latter only on standard error, so that is borrowed for the call.
    """
    with os.fdopen(os.memfd_create("warnings"), "w+b", buffering=0) as said:
        standard_error = os.dup(2)
        os.dup2(said.fileno(), 2)
        try:
            pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags)
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        said.seek(0)
        if pixels is None or JPEG_DAMAGE.search(said.read()):
            raise Unusable("truncated or damaged: some of its data is lost")


def turn_of(image: Image.Image) -> Image.Transpose | None:
    """What makes the image upright. Not `exif_transpose`, which fails on any one bad tag."""
    try:
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Corrupt EXIF does the pixels no harm.
        return None


def _converted(image: Image.Image, form: str, **options: int) -> Picture:
    if image.mode == "F":
        raise Unusable("floating-point pixels, which have no fixed range")
    if (turn := turn_of(image)) is not None:
        image = image.transpose(turn)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255.
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    rgb = image.convert("RGB")
    rgb.info.clear()
    buffer = io.BytesIO()
    rgb.save(buffer, form, **options)
    return Picture(buffer.getvalue(), *rgb.size, converted=True)

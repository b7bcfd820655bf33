"""Reading one image, and converting it only if decoders would disagree about it."""

import io
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, UnidentifiedImageError

MAX_PIXELS = 100_000_000
MAX_SIDE = 65_500  # JPEG's limit, and within FFCV's
MAX_FILE_BYTES = 500_000_000
PNG_BIT_DEPTH_AT = 24
ARITHMETIC_FRAMES = (0xC9, 0xCA, 0xCB)


class Unusable(Exception):
    """A file that no loader will be given. The message says why."""


class Picture(NamedTuple):
    encoded: bytes
    width: int
    height: int
    converted: bool


def read_picture(path: Path) -> Picture:
    """The file as an upright JPEG or PNG of 8-bit grey or RGB. It is decoded, to prove it whole."""
    if not path.is_file():
        raise Unusable("missing, or not a plain file")
    try:
        size = path.stat().st_size
        if not 0 < size <= MAX_FILE_BYTES:
            raise Unusable(f"over {MAX_FILE_BYTES // 10**6} MB" if size else "empty")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _normalised(path.read_bytes())
    except Image.DecompressionBombError:
        raise Unusable(f"over {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise Unusable("not an image that Pillow can read") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise Unusable(getattr(error, "strerror", None) or f"damaged: {error}") from None


def _normalised(encoded: bytes) -> Picture:
    image = Image.open(io.BytesIO(encoded))
    width, height = image.size
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise Unusable(f"{width}×{height} is over {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side")
    jpeg = isinstance(image, JpegImagePlugin.JpegImageFile)
    if _plain(image, encoded):
        image.draft(None, (1, 1))  # An eighth of the size still reads every byte of a JPEG.
        image.load()
        if not jpeg:  # Pillow overlooks a PNG's wrong checksums and missing end; libpng does not.
            Image.open(io.BytesIO(encoded)).verify()
        return Picture(encoded, width, height, converted=False)

    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255.
        upright = Image.fromarray((np.asarray(upright) >> 8).clip(0, 255).astype(np.uint8))
    rgb = upright.convert("RGB")
    rgb.info.clear()
    buffer = io.BytesIO()
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        # As in the original, so that it costs about as much to decode.
        sampling = max(0, JpegImagePlugin.get_sampling(image))
        rgb.save(buffer, "JPEG", quality=95, subsampling=sampling)
    else:
        rgb.save(buffer, "PNG")
    return Picture(buffer.getvalue(), *rgb.size, converted=True)


def _plain(image: Image.Image, encoded: bytes) -> bool:
    if image.mode not in ("RGB", "L"):
        return False
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        common = _frame_marker(encoded) not in ARITHMETIC_FRAMES and _usual_sampling(image)
    elif image.format == "PNG":
        still = not getattr(image, "is_animated", False)
        common = still and encoded[PNG_BIT_DEPTH_AT] == 8 and "transparency" not in image.info
    else:
        return False
    return common and image.getexif().get(ExifTags.Base.Orientation) not in range(2, 9)


def _usual_sampling(image: JpegImagePlugin.JpegImageFile) -> bool:
    """TurboJPEG, which FFCV uses, refuses other chroma layouts, and FFCV does not notice."""
    luma, *chroma = (layer[1:3] for layer in image.layer)
    return not chroma or (luma in ((1, 1), (2, 1), (1, 2), (2, 2)) and set(chroma) == {(1, 1)})


def _frame_marker(jpeg: bytes) -> int | None:
    """The start-of-frame marker, which names the coding. Pillow does not report it."""
    at = 2
    while (at := jpeg.find(b"\xff", at)) >= 0 and at + 4 <= len(jpeg):
        marker = jpeg[at + 1]
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):
            return marker
        at += 1 if marker in (0x00, 0xFF) else 2 + int.from_bytes(jpeg[at + 2 : at + 4])
    return None

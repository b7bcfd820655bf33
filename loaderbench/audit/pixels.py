"""Checks that a loader's pixels are the source's, with the crop pinned to the central square."""

import io
import math
from collections import Counter
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import cv2
import numpy as np
from PIL import Image

from loaderbench.audit.specimens import Specimens
from loaderbench.dataset import Images
from loaderbench.images.decoders import Pixels
from loaderbench.records import Check

# Errors are root mean squares, in levels out of 255. benchmarks/audit.py shows the margins.
EXACT = 0.25  # rounding; also the floor that keeps a perfect match's decibels finite
LOSSY_PATCH = 1.8  # FFCV's fast inverse DCT stays below this, and JPEG at quality 95 above
ANOTHER_PICTURE = 10.0  # in an 8×8 thumbnail, which neither a resize nor a lossy copy changes much
VISIBLE = 2.0
ALIASED_SHARE = 0.25
# A JPEG may be reduced as it is decoded, which averages boxes of pixels, if this much is left
# for the resize to do. Pillow's own thumbnails leave as much.
REDUCING_GAP = 2

# Any of these resizes is honest. The first is the tutorials'.
_KERNELS = (Image.Resampling.BILINEAR, Image.Resampling.BOX, Image.Resampling.BICUBIC)
_ALIASING = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT)
_BY_ERROR = itemgetter(0)
_MISTAKES: dict[str, Callable[[Any], Any]] = {
    "red and blue swapped": lambda image: image[:, :, ::-1],
    "been turned upside down": lambda image: image[::-1],
    "been rotated by 90°": lambda image: np.rot90(image),
    "been rotated by 90° the other way": lambda image: np.rot90(image, 3),
}


def check_pixels(
    outputs: Mapping[int, list[Pixels]],
    source: Images,
    specimens: Specimens,
    side: int,
    whole: bool = False,
) -> list[Check]:
    """`outputs` holds each photo's and patch's distinct outputs, by id.

    With `whole`, the reference is the whole image, squashed, instead of its central square.
    """
    size = (side, side)
    if sum(len(delivered) > 2 for delivered in outputs.values()) > len(outputs) / 2:
        detail = (
            "images varied although the audit had pinned the crop: take its scale and ratio from "
            "feed.recipe.crop, and add no other augmentation"
        )
        return [Check("pixels", "fail", detail)]
    faults: Counter[str] = Counter()
    photo_errors, patch_errors, spreads, aliased = [], [], [], []
    for index, delivered in outputs.items():
        crops = _references(source[index], side, whole)
        error, output, crop, honest = max((_fit(o, crops) for o in delivered), key=_BY_ERROR)
        if fault := _mistake(output, honest[0], error):
            faults[fault] += 1
        if index >= specimens.photos:
            patch_errors.append(error)
            continue
        photo_errors.append(error)
        spreads.append(_error(honest[0], honest[1]))
        if min(crop.size) >= 1.5 * side:
            quick = (cv2.resize(np.asarray(crop), size, interpolation=way) for way in _ALIASING)
            aliased.append(error > VISIBLE and min(_error(output, q) for q in quick) < error / 2)

    if not photo_errors or not patch_errors:
        return []  # Coverage has failed.
    return [
        _photos(
            faults, len(outputs), float(np.median(photo_errors)), float(np.median(spreads)), aliased
        ),
        _patches(float(np.quantile(patch_errors, 0.75))),
    ]


def _references(encoded: bytes, side: int, whole: bool) -> list[tuple[Image.Image, list[Pixels]]]:
    """Each crop that a loader may have taken, with its honest resizes."""
    image, size = Image.open(io.BytesIO(encoded)).convert("RGB"), (side, side)
    regions = [(0, 0, *image.size)] if whole else _central_squares(*image.size)
    reduced, factor = _drafted(encoded, min(image.size) / (REDUCING_GAP * side))
    references = []
    for left, top, right, bottom in regions:
        crop = image.crop((left, top, right, bottom))
        honest = [crop.resize(size, kernel) for kernel in _KERNELS]
        if factor > 1:
            x, y = left // factor, top // factor
            part = reduced.crop((x, y, math.ceil(right / factor), math.ceil(bottom / factor)))
            box = (left / factor - x, top / factor - y, right / factor - x, bottom / factor - y)
            honest.append(part.convert("RGB").resize(size, _KERNELS[0], box))
        references.append((crop, [np.asarray(resized) for resized in honest]))
    return references


def _central_squares(width: int, height: int) -> list[tuple[int, int, int, int]]:
    """Two, where the margins cannot be equal: libraries round either way, or draw between them."""
    side = min(width, height)
    corners = {((width - side + up) // 2, (height - side + up) // 2) for up in (0, 1)}
    return [(left, top, left + side, top + side) for left, top in sorted(corners)]


def _drafted(encoded: bytes, most: float) -> tuple[Image.Image, int]:
    """A JPEG as its inverse DCT reduces it, by a factor up to `most`. Other formats give 1."""
    image = Image.open(io.BytesIO(encoded))
    factor = max((factor for factor in (2, 4, 8) if factor <= most), default=1)
    drafted = image.draft(None, (image.width // factor, image.height // factor))
    return image, factor if drafted else 1


def _fit(
    output: Pixels, crops: list[tuple[Image.Image, list[Pixels]]]
) -> tuple[float, Pixels, Image.Image, list[Pixels]]:
    """The nearest crop and way round. A mirror is no fault here: the charts judge the flips."""
    fits = (
        (min(_error(turned, reference) for reference in honest), turned, crop, honest)
        for turned in (output, np.ascontiguousarray(output[:, ::-1]))
        for crop, honest in crops
    )
    return min(fits, key=_BY_ERROR)


def _mistake(output: Pixels, reference: Pixels, error: float) -> str | None:
    if error > VISIBLE:
        for name, mistake in _MISTAKES.items():
            if min(_error(o, mistake(reference)) for o in (output, output[:, ::-1])) < error / 2:
                return name
    coarse = (cv2.resize(i, (8, 8), interpolation=cv2.INTER_AREA) for i in (output, reference))
    return "another picture's pixels" if min(error, _error(*coarse)) > ANOTHER_PICTURE else None


def _photos(
    faults: Counter[str], images: int, error: float, spread: float, aliased: list[bool]
) -> Check:
    figure = _decibels(error)
    detail = f"{figure:.0f} dB from Pillow's antialiased resize"
    if aliased and np.mean(aliased) > ALIASED_SHARE:
        return Check("pixels", "fail", f"the resize does not antialias: {detail}", figure)
    if faults:
        fault = faults.most_common(1)[0][0]
        detail = f"{faults.total()} of {images} images are wrong: they have {fault}"
        return Check("pixels", "fail", detail, figure)
    # Honest resizes differ by `spread` on these very images, which calibrates the limit.
    if error > 2 * EXACT + 0.6 * spread:
        return Check("pixels", "note", f"altered pixels: {detail}", figure)
    return Check("pixels", "pass", detail, figure)


def _patches(error: float) -> Check:
    figure = _decibels(error)
    detail = f"{figure:.0f} dB on fine grain that needs no resize"
    if error > LOSSY_PATCH:
        return Check("fidelity", "note", f"lossy copy: {detail}", figure)
    return Check("fidelity", "pass", detail, figure)


def _error(one: Any, other: Any) -> float:
    return math.sqrt(np.square(np.subtract(one, other, dtype=np.float32)).mean())


def _decibels(error: float) -> float:
    return 20 * math.log10(255 / max(error, EXACT))


def strip(outputs: Mapping[int, list[Pixels]], count: int = 8, side: int = 64) -> bytes | None:
    """The first few photos side by side, as a PNG."""
    tiles = [Image.fromarray(outputs[i][0]).resize((side, side)) for i in sorted(outputs)[:count]]
    if not tiles:
        return None
    buffer = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(tile) for tile in tiles])).save(buffer, "PNG")
    return buffer.getvalue()

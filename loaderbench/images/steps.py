"""A recipe's further steps, and the whole recipe as one function of an image's bytes."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from loaderbench import plugins
from loaderbench.errors import UsageError
from loaderbench.images.decoders import DEFAULT_DECODER, Decode, Decoder, Pixels, decoder_for
from loaderbench.recipe import Call, ColourJitter, Cutout, PadAndCrop, RandAugment, Recipe, Step

Augment = Callable[[Pixels], Pixels]


def transform_for(recipe: Recipe, decoder: Decoder = DEFAULT_DECODER) -> Decode:
    """From a file's bytes to an H×W×3 array, cropped, mirrored and put through every step.

    It draws from Python's `random` and torch's generator, which a DataLoader seeds in each worker.
    """
    decode = decoder_for(decoder, recipe)
    if not recipe.steps:
        return decode
    augment = augment_for(recipe.steps, tutorial=decoder == "pil")
    shape = (recipe.size, recipe.size, 3)

    def transform(encoded: bytes, out: Pixels | None = None) -> Pixels:
        out = decode(encoded, np.empty(shape, np.uint8) if out is None else out)
        out[:] = augment(out)
        return out

    return transform


def augment_for(steps: Sequence[Step], tutorial: bool) -> Augment:
    """The steps in turn, which leave their input as it is. Making this imports what they need."""
    functions = [_function(step, tutorial) for step in steps]

    def augment(pixels: Pixels) -> Pixels:
        for function in functions:
            pixels = function(pixels)
        return pixels

    return augment


def _function(step: Step, tutorial: bool) -> Augment:
    match step:
        case Call():
            return _call(step)
        case Cutout():
            return lambda pixels: _cutout(pixels, step.side)
        case PadAndCrop() if not tutorial:
            return lambda pixels: _shift(pixels, step.padding)
        case ColourJitter() if not tutorial:
            return _jitter(step)
    return _torchvision(step)


def _torchvision(step: PadAndCrop | ColourJitter | RandAugment) -> Augment:
    """On a Pillow image, as in the tutorials."""
    from PIL import Image
    from torchvision import transforms

    transform: Callable[[Any], Any]
    if isinstance(step, PadAndCrop):
        padding = step.padding

        def transform(image: Any) -> Any:
            return transforms.RandomCrop(image.height, padding)(image)

    elif isinstance(step, ColourJitter):
        transform = transforms.ColorJitter(
            step.brightness, step.contrast, step.saturation, step.hue
        )
    else:
        transform = transforms.RandAugment(step.count, step.magnitude)
    return lambda pixels: np.asarray(transform(Image.fromarray(pixels)))


def _shift(pixels: Pixels, padding: int) -> Pixels:
    size = len(pixels)
    padded = np.zeros((size + 2 * padding, size + 2 * padding, 3), np.uint8)
    padded[padding : padding + size, padding : padding + size] = pixels
    top, left = random.randint(0, 2 * padding), random.randint(0, 2 * padding)
    return padded[top : top + size, left : left + size]


def _cutout(pixels: Pixels, side: int) -> Pixels:
    top, left = random.randint(0, len(pixels) - side), random.randint(0, len(pixels) - side)
    pixels = pixels.copy()
    pixels[top : top + side, left : left + side] = 0
    return pixels


def _jitter(step: ColourJitter) -> Augment:
    """`ColorJitter`'s four changes, in a random order, through OpenCV."""
    import cv2

    cv2.setNumThreads(0)  # Each worker already has a core of its own.

    def blend(pixels: Any, other: Any, level: float, spread: float) -> Any:
        factor = random.uniform(max(0, 1 - spread), 1 + spread)
        # Pillow rounds down, and OpenCV to the nearest.
        return cv2.addWeighted(pixels, factor, other, 1 - factor, (1 - factor) * level - 0.499)

    def brightness(pixels: Any) -> Any:
        return blend(pixels, np.zeros_like(pixels), 0, step.brightness)

    def contrast(pixels: Any) -> Any:
        mean = round(cv2.mean(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))[0])
        return blend(pixels, np.zeros_like(pixels), mean, step.contrast)

    def saturation(pixels: Any) -> Any:
        grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        return blend(pixels, grey, 0, step.saturation)

    def hue(pixels: Any) -> Any:
        # Only with 180 hues a turn do OpenCV's two conversions of bytes undo each other.
        turned = (np.arange(256) + round(180 * random.uniform(-step.hue, step.hue))) % 180
        hues, *rest = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV))
        hsv = cv2.merge([cv2.LUT(hues, turned.astype(np.uint8)), *rest])
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)

    changes = [c for c in (brightness, contrast, saturation, hue) if getattr(step, c.__name__)]

    def jitter(pixels: Pixels) -> Pixels:
        for change in random.sample(changes, len(changes)):
            pixels = change(pixels)
        return pixels

    return jitter


def _call(step: Call) -> Augment:
    function = plugins.find("function", step.function)

    def call(pixels: Pixels) -> Pixels:
        result = np.asarray(function(pixels.copy()))
        if result.dtype != np.uint8 or result.shape != pixels.shape:
            raise UsageError(
                f"{step} returned {result.dtype} of shape {result.shape}. "
                f"It must return uint8 of shape {pixels.shape}, as it was given."
            )
        return result

    return call

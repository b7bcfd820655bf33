"""A schema and a recipe in DALI's own operators. Importing this imports DALI."""

from collections.abc import Callable
from typing import Any

import numpy as np
from nvidia.dali import fn, math, pipeline_def, types
from nvidia.dali.auto_aug import rand_augment
from nvidia.dali.pipeline import do_not_convert

from loaderbench.dataset import Schema
from loaderbench.images.steps import augment_for
from loaderbench.recipe import (
    Call,
    CentreCrop,
    ColourJitter,
    Cutout,
    PadAndCrop,
    RandAugment,
    RandomResizedCrop,
    Recipe,
    Step,
)

GREY = np.array([0.299, 0.587, 0.114], np.float32)
# Of torchvision's RandAugment: the last magnitude, and its shift as a share of the side.
STRONGEST, LONGEST_SHIFT = 30, 150 / 331


def pipeline(
    read: Callable[[], dict[str, Any]],
    schema: Schema,
    recipe: Recipe,
    decoder: str = "cpu",
    to_gpu: bool = False,
    **settings: Any,
) -> Any:
    """An output for each of the features that `read` gives. Only images go to the GPU."""

    def output(name: str, feature: Any) -> Any:
        kind = schema[name].kind if name in schema else "integer"
        if kind != "image":
            return fn.pad(feature) if kind == "ragged" else feature
        images = _resized(_decoded(feature, recipe, decoder), recipe)
        for step in recipe.steps:
            images = _stepped(images, step, recipe.size)
        return images.gpu() if to_gpu else images

    def graph() -> tuple[Any, ...]:
        return tuple(output(name, feature) for name, feature in do_not_convert(read)().items())

    # With conditionals, which RandAugment needs, DALI rewrites every function that is called.
    branches = any(isinstance(step, RandAugment) for step in recipe.steps)
    return pipeline_def(graph, enable_conditionals=branches)(**settings)


def _decoded(encoded: Any, recipe: Recipe, device: str) -> Any:
    """Only the crop is decoded."""
    crop, settings = recipe.crop, {"device": device, "adjust_orientation": False}
    if isinstance(crop, RandomResizedCrop) and crop != recipe.pinned().crop:
        return fn.decoders.image_random_crop(
            encoded, random_area=crop.scale, random_aspect_ratio=crop.ratio, **settings
        )
    if not isinstance(crop, RandomResizedCrop | CentreCrop):
        return fn.decoders.image(encoded, **settings)
    # A random crop of the whole area, and square, is the central one. DALI would put it anywhere.
    share = crop.share if isinstance(crop, CentreCrop) else 1.0
    shape = fn.peek_image_shape(encoded, adjust_orientation=False)
    side = math.max(math.floor(math.min(shape[0], shape[1]) * share + 0.5), 1.0)
    return fn.decoders.image_crop(
        encoded, crop_h=side, crop_w=side, rounding="truncate", **settings
    )


def _resized(images: Any, recipe: Recipe) -> Any:
    return fn.resize_crop_mirror(
        images,
        size=[recipe.size, recipe.size],
        interp_type=types.INTERP_LINEAR,
        antialias=True,
        mirror=fn.random.coin_flip(probability=recipe.flip),
    )


def _stepped(images: Any, step: Step, size: int) -> Any:
    if isinstance(step, PadAndCrop):
        corner = _two_integers(-step.padding, step.padding)
        return fn.slice(
            images, start=corner, shape=[size, size], axis_names="HW", out_of_bounds_policy="pad"
        )
    if isinstance(step, Cutout):
        corner = fn.cast(_two_integers(0, size - step.side), dtype=types.FLOAT)
        return fn.erase(images, anchor=corner, shape=[step.side, step.side], axis_names="HW")
    if isinstance(step, ColourJitter):
        return _jittered(images, step)
    if isinstance(step, RandAugment):
        # torchvision rounds its shift down, so DALI is given the range that leads to that shift.
        strength = max(step.magnitude, 1) / STRONGEST
        shift = int(LONGEST_SHIFT * size * strength)
        return rand_augment.rand_augment(
            images,
            step.count,
            step.magnitude,
            fill_value=0,
            interp_type=types.INTERP_NN,
            max_translate_abs=shift / strength,
        )
    assert isinstance(step, Call)
    function = augment_for([step], tutorial=False)
    called = fn.python_function(images.cpu(), function=function, output_layouts="HWC")
    return called.gpu() if images.device == "gpu" else called


def _two_integers(lowest: int, highest: int) -> Any:
    return fn.random.uniform(values=list(range(lowest, highest + 1)), shape=[2], dtype=types.INT32)


def _jittered(images: Any, step: ColourJitter) -> Any:
    """In this order always, where torchvision draws one. That matters only where colours clip."""

    def factor(spread: float) -> Any:
        return fn.random.uniform(range=[max(0.0, 1 - spread), 1 + spread])

    if step.brightness:
        images = fn.brightness(images, brightness=factor(step.brightness))
    if step.contrast:
        # About the image's own mean grey, as in torchvision. An argument must be on the CPU.
        grey = fn.reductions.sum(fn.reductions.mean(images, axis_names="HW") * GREY).cpu()
        images = fn.contrast(images, contrast=factor(step.contrast), contrast_center=grey)
    if step.saturation:
        images = fn.saturation(images, saturation=factor(step.saturation))
    return images

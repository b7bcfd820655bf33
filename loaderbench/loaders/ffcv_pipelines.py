"""A schema and a recipe in FFCV's own operators."""

from typing import Any

from loaderbench.dataset import Schema
from loaderbench.recipe import (
    CentreCrop,
    ColourJitter,
    Cutout,
    PadAndCrop,
    RandomResizedCrop,
    Recipe,
    Step,
)


def lacks(step: Step) -> str | None:
    """Why FFCV cannot run a step, if it cannot."""
    if isinstance(step, ColourJitter):
        return "FFCV has no operator for the hue of ColourJitter" if step.hue else None
    return None if isinstance(step, PadAndCrop | Cutout) else f"FFCV has no operator for {step}"


def pipelines(file: str, schema: Schema, recipe: Recipe) -> dict[str, list[Any]]:
    """By the number of each field."""
    from ffcv import transforms
    from ffcv.fields import decoders

    def pipeline(number: int, kind: str) -> list[Any]:
        if kind == "integer":
            return [decoders.IntDecoder(), transforms.ToTensor(), transforms.Squeeze(1)]
        if kind != "image":
            return [decoders.BytesDecoder()]
        return [
            _decoder(file, number, recipe),
            *([transforms.RandomHorizontalFlip(recipe.flip)] if recipe.flip else []),
            *(operator for step in recipe.steps for operator in _operators(step)),
            transforms.ToTensor(),
            transforms.ToTorchImage(),
        ]

    return {str(n): pipeline(n, field.kind) for n, field in enumerate(schema.values())}


def _decoder(file: str, number: int, recipe: Recipe) -> Any:
    from ffcv.fields import decoders
    from ffcv.reader import Reader

    crop, size = recipe.crop, (recipe.size, recipe.size)
    if isinstance(crop, RandomResizedCrop):
        return decoders.RandomResizedCropRGBImageDecoder(size, crop.scale, crop.ratio)
    images = Reader(file).metadata[f"f{number}"]
    fitting = (images["width"] == recipe.size).all() and (images["height"] == recipe.size).all()
    if fitting and recipe.box(*size) == (0, 0, *size):
        return decoders.SimpleRGBImageDecoder()  # as in its CIFAR example
    if isinstance(crop, CentreCrop):
        return decoders.CenterCropRGBImageDecoder(size, crop.share)

    class Whole(decoders.CenterCropRGBImageDecoder):  # type: ignore[misc]
        get_crop_generator = staticmethod(lambda height, width, _, __: (0, 0, height, width))

    return Whole(size, 1.0)


def _operators(step: Step) -> list[Any]:
    from ffcv import transforms

    if isinstance(step, PadAndCrop):
        return [transforms.RandomTranslate(step.padding)]
    if isinstance(step, Cutout):
        return [transforms.Cutout(step.side)]
    assert isinstance(step, ColourJitter) and not lacks(step)
    # In this order always, where torchvision draws one. That matters only where colours clip.
    spreads = {
        transforms.RandomBrightness: step.brightness,
        transforms.RandomContrast: step.contrast,
        transforms.RandomSaturation: step.saturation,
    }
    return [operator(spread, p=1.0) for operator, spread in spreads.items() if spread]

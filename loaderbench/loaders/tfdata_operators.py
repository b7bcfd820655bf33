"""A schema and a recipe in TensorFlow's own operators. Importing this imports TensorFlow."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from loaderbench.contracts import Feed
from loaderbench.dataset import Schema
from loaderbench.images.steps import augment_for
from loaderbench.loaders import tfrecords
from loaderbench.recipe import (
    Call,
    CentreCrop,
    ColourJitter,
    Crop,
    Cutout,
    PadAndCrop,
    RandomResizedCrop,
    Recipe,
    Step,
)

ATTEMPTS = 10  # at a random crop that fits, as in torchvision
DRAWS_A_STEP = 4
SIDES = ("height", "width")

Uniform = Callable[..., Any]  # from a shape to that many numbers a sample, between 0 and 1


def parser(schema: Schema, feed: Feed, raw: bool) -> Any:
    """From a batch's number and its records to its features, with the recipe applied."""
    images = [name for name, field in schema.items() if field.kind == "image"]
    sizes = [f"{name}/{side}" for name in images for side in SIDES]
    integer, string = (tf.io.FixedLenFeature([], dtype) for dtype in (tf.int64, tf.string))
    wanted = dict.fromkeys(tfrecords.integer_features(schema) + sizes, integer)
    wanted |= dict.fromkeys(tfrecords.bytes_features(schema), string)

    def parse(number: Any, records: Any) -> dict[str, Any]:
        features: dict[str, Any] = tf.io.parse_example(records, wanted)
        for name in tfrecords.bytes_features(schema):
            rows = features[name]
            if name in images:
                shapes = tf.stack([features.pop(f"{name}/{side}") for side in SIDES], 1)
                seed = tf.stack([feed.own_seed, number * len(images) + images.index(name)])
                features[name] = transformed(rows, shapes, feed.recipe, seed, raw)
            else:
                longest = tf.reduce_max(tf.strings.length(rows))
                features[name] = tf.io.decode_raw(rows, tf.uint8, fixed_length=longest)
        return features

    # There is no Python control flow over tensors, so AutoGraph would only delay the start.
    return tf.autograph.experimental.do_not_convert(parse)


def transformed(encoded: Any, shapes: Any, recipe: Recipe, seed: Any, raw: bool) -> Any:
    """A batch of images, on one thread: batches run side by side, and each draws its crops once."""
    size, shapes = recipe.size, tf.cast(shapes, tf.int32)

    def uniform(*shape: int) -> Any:
        # Stateless, so that the draws follow the seed in whichever thread they are made.
        nonlocal seed
        seed, own = tf.unstack(tf.random.split(seed))
        return tf.random.stateless_uniform([tf.size(encoded), *shape], own)

    def transform(sample: tuple[Any, ...]) -> Any:
        stored, shape, box, enlarged, mirrored, draws = sample
        crop = _unpacked(stored, shape, box) if raw else _decoded(stored, box)
        # `antialias=True` takes four times as long as the area filter, which cannot enlarge.
        resized = tf.cond(
            enlarged,
            lambda: tf.image.resize(crop, (size, size), "bilinear"),
            lambda: tf.image.resize(crop, (size, size), "area"),
        )
        upright = tf.cast(resized + 0.5, tf.uint8)
        image = tf.cond(mirrored, lambda: tf.reverse(upright, [1]), lambda: upright)
        for number, step in enumerate(recipe.steps):
            image = tf.ensure_shape(_stepped(image, step, size, draws[number]), (size, size, 3))
        return image

    boxes = _boxes(tf.cast(shapes, tf.float32), recipe.crop, uniform)
    enlarged = tf.reduce_all(boxes[:, 2:] <= size, 1)
    draws = uniform(len(recipe.steps), DRAWS_A_STEP)
    samples = (encoded, shapes, boxes, enlarged, uniform() < recipe.flip, draws)
    return tf.map_fn(transform, samples, fn_output_signature=tf.uint8, parallel_iterations=1)


def _boxes(shapes: Any, crop: Crop | None, uniform: Uniform) -> Any:
    """Top, left, height and width. `sample_distorted_bounding_box` has another distribution."""
    sides, found = shapes, False
    if isinstance(crop, CentreCrop):
        sides = tf.ones_like(shapes) * tf.reduce_min(shapes, 1, keepdims=True) * crop.share
    elif isinstance(crop, RandomResizedCrop):
        areas = tf.reduce_prod(shapes, 1, keepdims=True) * _within(*crop.scale, uniform(ATTEMPTS))
        narrowest, widest = crop.ratio
        aspects = tf.exp(_within(math.log(narrowest), math.log(widest), uniform(ATTEMPTS)))
        tried = tf.round(tf.sqrt(tf.stack([areas / aspects, areas * aspects], 2)))
        fits = tf.reduce_all((tried > 0) & (tried <= shapes[:, None]), 2)
        found = tf.reduce_any(fits, 1, keepdims=True)
        central = tf.minimum(shapes, shapes[:, ::-1] * [1 / narrowest, widest])
        sides = tf.where(found, tf.gather(tried, tf.argmax(fits, 1), batch_dims=1), central)
    sides = tf.maximum(tf.round(sides), 1)
    spare = shapes - sides
    corners = tf.where(found, tf.minimum(uniform(2) * (spare + 1), spare), spare / 2)
    return tf.cast(tf.concat([corners, sides], 1), tf.int32)


def _within(low: float, high: float, draw: Any) -> Any:
    return low + (high - low) * draw


def _decoded(stored: Any, box: Any) -> Any:
    return tf.cond(
        tf.io.is_jpeg(stored),
        # The default, a rougher inverse DCT, is no faster.
        lambda: tf.io.decode_and_crop_jpeg(stored, box, 3, dct_method="INTEGER_ACCURATE"),
        lambda: _cropped(tf.io.decode_png(stored, 3), box),
    )


def _unpacked(stored: Any, shape: Any, box: Any) -> Any:
    """A PPM ends with its pixels."""
    pixels = tf.io.decode_raw(stored, tf.uint8)[-3 * shape[0] * shape[1] :]
    return _cropped(tf.reshape(pixels, [shape[0], shape[1], 3]), box)


def _cropped(image: Any, box: Any) -> Any:
    return tf.slice(image, [box[0], box[1], 0], [box[2], box[3], 3])


def _stepped(image: Any, step: Step, size: int, draws: Any) -> Any:
    def corner(most: int) -> Any:
        return tf.minimum(tf.cast(draws[:2] * (most + 1), tf.int32), most)

    if isinstance(step, PadAndCrop):
        padded = tf.pad(image, [[step.padding] * 2, [step.padding] * 2, [0, 0]])
        return _cropped(padded, [*tf.unstack(corner(2 * step.padding)), size, size])
    if isinstance(step, Cutout):
        before = corner(size - step.side)
        margins = tf.concat([tf.stack([before, size - step.side - before], 1), [[0, 0]]], 0)
        hole = tf.zeros((step.side, step.side, 3), tf.uint8)
        return image * tf.pad(hole, margins, constant_values=1)
    if isinstance(step, ColourJitter):
        return _jittered(image, step, draws)
    assert isinstance(step, Call)
    return tf.numpy_function(augment_for([step], tutorial=False), [image], tf.uint8)


def _jittered(image: Any, step: ColourJitter, draws: Any) -> Any:
    """In this order always, where torchvision draws one. That matters only where colours clip."""

    # `adjust_contrast` and `adjust_saturation` blend with other things than torchvision's grey.
    def blended(other: Any, spread: float, draw: Any) -> Any:
        factor = _within(max(0, 1 - spread), 1 + spread, draw)
        return tf.clip_by_value(pixels * factor + other * (1 - factor), 0, 255)

    pixels = tf.cast(image, tf.float32)
    if step.brightness:
        pixels = blended(0.0, step.brightness, draws[0])
    if step.contrast:
        pixels = blended(tf.reduce_mean(tf.image.rgb_to_grayscale(pixels)), step.contrast, draws[1])
    if step.saturation:
        pixels = blended(tf.image.rgb_to_grayscale(pixels), step.saturation, draws[2])
    if step.hue:
        pixels = tf.image.adjust_hue(pixels, _within(-step.hue, step.hue, draws[3]))
    return tf.cast(pixels, tf.uint8)

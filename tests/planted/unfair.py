"""An honest loader with a hook for each step, and loaders that each get one step wrong."""

import io
import itertools
import pickle
import random
import threading
import time

import cv2
import numpy as np
import torch
from msgspec.structs import replace
from PIL import Image
from torch.nn.functional import pad

from loaderbench import Loader
from loaderbench.images.batches import Batcher, as_tensors
from loaderbench.images.steps import transform_for
from loaderbench.recipe import CentreCrop


class Honest(Loader):
    def prepare(self, data, folder):
        samples = [sample | {"image": self.store(sample["image"])} for sample in data]
        (folder / "samples").write_bytes(pickle.dumps(samples))

    def epochs(self, copy, feed):
        with open(f"{copy.location}/samples", "rb") as file:
            self.samples = pickle.load(file)
        self.feed, self.decode = feed, self.decoder(feed.recipe)
        for self.epoch in itertools.count():
            order = self.order(np.random.default_rng([feed.seed, self.epoch]))
            size = self.batch_size()
            yield (self.batch(order[at : at + size]) for at in range(0, len(order), size))

    def store(self, encoded):
        return encoded

    def decoder(self, recipe):
        return transform_for(recipe, "pil")

    def order(self, rng):
        return rng.permutation(len(self.samples))

    def batch_size(self):
        return self.feed.batch_size

    def pixels(self, index):
        return self.decode(self.samples[index]["image"])

    def label(self, index):
        return self.samples[index]["label"]

    def batch(self, ids):
        images = torch.from_numpy(np.stack([self.pixels(index) for index in ids]))
        labels = torch.tensor([self.label(index) for index in ids])
        return {"id": torch.tensor(ids), "label": labels, "image": images.permute(0, 3, 1, 2)}


class Bicubic(Honest):
    """Honest too: any antialiased resize will do."""

    def decoder(self, recipe):
        def decode(encoded):
            image = Image.open(io.BytesIO(encoded)).convert("RGB")
            left, top, width, height = recipe.crop.box(*image.size)
            crop = image.crop((left, top, left + width, top + height))
            pixels = self.resize(crop, (recipe.crop.size, recipe.crop.size))
            return pixels[:, ::-1] if random.random() < recipe.flip else pixels

        return decode

    def resize(self, crop, size):
        return np.asarray(crop.resize(size, Image.Resampling.BICUBIC))


class FlipsHalfWhateverTheRecipe(Honest):
    """Honest too, as `RandomHorizontalFlip()` is."""

    def decoder(self, recipe):
        return super().decoder(replace(recipe, flip=0.5))


class CropsWhateverTheRecipe(Honest):
    def decoder(self, recipe):
        return super().decoder(replace(recipe, crop=type(recipe.crop)(recipe.crop.size, (0.35, 1))))


class DropsOnePercent(Honest):
    def order(self, rng):
        order = super().order(rng)
        return order[len(order) // 100 :]


class DropsLastBatch(Honest):
    def order(self, rng):
        order = super().order(rng)
        return order[: len(order) - len(order) % self.feed.batch_size]


class DropsOneFromTheSecondEpoch(Honest):
    def order(self, rng):
        return super().order(rng)[min(1, self.epoch) :]


class DrawsWithReplacement(Honest):
    def order(self, rng):
        return rng.integers(len(self.samples), size=len(self.samples))


class NeverEndsAnEpoch(Honest):
    def order(self, rng):
        return np.concatenate([Honest.order(self, rng) for _ in range(50)])


class MislabelsOnePercent(Honest):
    def label(self, index):
        return super().label(index) ^ (index % 100 == 7)


class HalvesBatches(Honest):
    def batch_size(self):
        return self.feed.batch_size // 2


class Unshuffled(Honest):
    def order(self, rng):
        return np.arange(len(self.samples))


class ShufflesOnce(Honest):
    def order(self, rng):
        return super().order(np.random.default_rng(self.feed.seed))


class ShufflesOnlyWholeBatches(ShufflesOnce):
    def order(self, rng):
        order, size = super().order(rng), self.feed.batch_size
        whole = len(order) // size * size
        return np.concatenate([*rng.permutation(order[:whole].reshape(-1, size)), order[whole:]])


class IgnoresTheSeed(Honest):
    def order(self, rng):
        return super().order(np.random.default_rng(self.epoch))


class BufferShuffle(Honest):
    """Perfect on the audit's few specimens, and weak on the whole of a class-sorted source."""

    buffer: int = 600

    def order(self, rng):
        held, order = [], []
        for index in range(len(self.samples)):
            held.append(index)
            if len(held) > self.buffer:
                order.append(held.pop(rng.integers(len(held))))
        return np.array([*order, *rng.permutation(held)])


class SwapsChannels(Honest):
    def pixels(self, index):
        return super().pixels(index)[:, :, ::-1]


class SwapsChannelsFromTheSecondEpoch(Honest):
    def pixels(self, index):
        return super().pixels(index)[:, :, :: -1 if self.epoch else 1]


class Rotates(Honest):
    def pixels(self, index):
        return np.rot90(super().pixels(index))


class MixesUpOnePercentOfImages(Honest):
    def pixels(self, index):
        return super().pixels(index + (index % 100 == 7 and index + 1 < len(self.samples)))


class SkipsAntialiasing(Bicubic):
    def resize(self, crop, size):
        return cv2.resize(np.asarray(crop), size, interpolation=cv2.INTER_LINEAR)


class EncodesAgain(Honest):
    quality: int = 90

    def store(self, encoded):
        buffer = io.BytesIO()
        Image.open(io.BytesIO(encoded)).convert("RGB").save(buffer, "JPEG", quality=self.quality)
        return buffer.getvalue()


class Shrinks(Honest):
    def store(self, encoded):
        image, buffer = Image.open(io.BytesIO(encoded)), io.BytesIO()
        image.thumbnail((80, 80))
        image.save(buffer, "PNG")
        return buffer.getvalue()


class FlipsTooRarely(Honest):
    def decoder(self, recipe):
        return super().decoder(replace(recipe, flip=recipe.flip * 0.7))


class CropsTooLittle(Honest):
    def decoder(self, recipe):
        low, high = recipe.crop.scale
        crop = replace(recipe.crop, scale=(min(high, low + 0.15), high))
        return super().decoder(replace(recipe, crop=crop))


class CropsOnlySquares(Honest):
    def decoder(self, recipe):
        return super().decoder(replace(recipe, crop=replace(recipe.crop, ratio=(1.0, 1.0))))


class FreezesEachSamplesCrop(Honest):
    def pixels(self, index):
        random.seed(int(index))
        return super().pixels(index)


class WorkersShareASeed(Honest):
    """As if two workers took turns, each with a copy of one generator."""

    def batch(self, ids):
        self.made = getattr(self, "made", 0) + 1
        random.seed(f"{self.feed.seed} {self.made // 2}")
        return super().batch(ids)


class OverwritesItsBuffer(Honest):
    def batch(self, ids):
        batch = super().batch(ids)

        def fill_again():
            time.sleep(0.02)
            batch["image"][0].add_(1)

        threading.Thread(target=fill_again).start()
        return batch


class DeliversFloats(Honest):
    def batch(self, ids):
        batch = super().batch(ids)
        return batch | {"image": batch["image"] / 255}


class AnyFields(Honest):
    """Honest with every kind of field, and with the quick way of each step."""

    def prepare(self, data, folder):
        (folder / "samples").write_bytes(pickle.dumps(list(data)))

    def epochs(self, copy, feed):
        self.batcher = Batcher(copy.schema, self.recipe(feed.recipe))
        return super().epochs(copy, feed)

    def decoder(self, recipe):
        return None

    def recipe(self, recipe):
        return recipe

    def sample(self, index):
        return self.samples[index]

    def batch(self, ids):
        samples = [self.sample(index) for index in ids]
        return as_tensors(self.batcher({n: [s[n] for s in samples] for n in samples[0]}))


class ChangesOneToken(AnyFields):
    def sample(self, index):
        tokens = self.samples[index]["tokens"].copy()
        tokens[-1] += index == 77
        return self.samples[index] | {"tokens": tokens}


class CutsTheLongestRows(AnyFields):
    def sample(self, index):
        return self.samples[index] | {"tokens": self.samples[index]["tokens"][:88]}


class InventsABoxWhereThereIsNone(AnyFields):
    def batch(self, ids):
        batch = super().batch(ids)
        return batch | {"boxes_length": batch["boxes_length"].clamp(min=1)}


class RoundsAnArray(AnyFields):
    def batch(self, ids):
        batch = super().batch(ids)
        return batch | {"depth": batch["depth"].half().float()}


class PadsWithOnes(AnyFields):
    def batch(self, ids):
        batch = super().batch(ids)
        return batch | {"tokens": batch["tokens"].clamp(min=1)}


class PadsToAFixedLength(AnyFields):
    def batch(self, ids):
        batch = super().batch(ids)
        return batch | {"tokens": pad(batch["tokens"], (0, 128 - batch["tokens"].shape[1]))}


class WidensTokens(AnyFields):
    def batch(self, ids):
        batch = super().batch(ids)
        return batch | {"tokens": batch["tokens"].long()}


class GivesNoLengths(AnyFields):
    def batch(self, ids):
        return {n: rows for n, rows in super().batch(ids).items() if not n.endswith("_length")}


class ReadsQuestionsInOrder(AnyFields, Unshuffled):
    pass


class CropsInsteadOfSquashing(AnyFields):
    def recipe(self, recipe):
        return replace(recipe, crop=CentreCrop(recipe.size, 1.0))


class Omits(AnyFields):
    steps: str = ""

    def recipe(self, recipe):
        kept = (step for step in recipe.steps if type(step).__name__ not in self.steps)
        return replace(recipe, steps=tuple(kept))


class KeepsTheHue(AnyFields):
    def recipe(self, recipe):
        return replace(recipe, steps=tuple(replace(step, hue=0) for step in recipe.steps))


class RepeatsItsStepsEachEpoch(AnyFields):
    def batch(self, ids):
        parts = []
        for index in ids:
            random.seed(int(index))
            parts.append(super().batch([index]))
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def blur(pixels):
    return cv2.blur(pixels, (3, 3))


def to_floats(pixels):
    return pixels / 255

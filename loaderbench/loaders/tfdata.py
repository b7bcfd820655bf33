"""tf.data: TFRecord shards, read and decoded by TensorFlow's own operators, for a torch model."""

import functools
import io
from collections.abc import Generator
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset, Integers
from loaderbench.loaders import tfrecords
from loaderbench.loaders.native import NativeLoader, Transform
from loaderbench.recipe import RandAugment, Recipe

OPEN_SHARDS = 8


class TFData(NativeLoader):
    """TensorFlow's input pipeline, in threads. It has no S3 client."""

    requires = ("tensorflow-cpu",)

    def import_library(self) -> None:
        import tensorflow as tf

        tf.config.set_visible_devices([], "GPU")  # It would take all of the model's memory.
        # For what runs outside a dataset, whose own options bound its threads.
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.threading.set_intra_op_parallelism_threads(1)
        import_module("torch")
        import_module("loaderbench.loaders.tfdata_operators")

    def unsupported(self, recipe: Recipe, ranks: int) -> str | None:
        for step in recipe.steps:
            if isinstance(step, RandAugment):
                return f"TensorFlow has no operator for {step}"
        return super().unsupported(recipe, ranks)

    def prepare(self, data: Dataset, folder: Path) -> None:
        import tensorflow as tf

        schema = data.schema

        def write(file: BinaryIO, indices: Integers) -> None:
            with tf.io.TFRecordWriter(file.name) as writer:
                for index in indices:
                    sample = self.stored_sample(data, index)
                    for name in data.images:  # so that a whole batch's crops are drawn at once
                        sample[f"{name}/height"], sample[f"{name}/width"] = _shape(sample[name])
                    writer.write(tfrecords.example(schema, sample))

        self.write_shards(data, folder, ".tfrecord", write)

    def share(self, copy: Copy, feed: Feed) -> int:
        shards = np.array_split(np.arange(copy.samples), len(copy.files))
        return sum(map(len, shards[feed.rank :: feed.world_size]))

    def batches(self, copy: Copy, feed: Feed) -> Generator[Batch, None, None]:
        import tensorflow as tf
        from torch.utils.dlpack import from_dlpack

        from loaderbench.loaders.tfdata_operators import parser

        options = tf.data.Options()
        options.threading.private_threadpool_size = self.workers
        options.threading.max_intra_op_parallelism = 1
        dataset = (
            tf.data.Dataset.from_tensor_slices([f"{copy.location}/{name}" for name in copy.files])
            .shard(feed.world_size, feed.rank)
            .shuffle(len(copy.files), feed.own_seed)
            .interleave(tf.data.TFRecordDataset, OPEN_SHARDS)
            .apply(tf.data.experimental.assert_cardinality(self.share(copy, feed)))
            .shuffle(self.buffer, feed.own_seed)
            .batch(feed.batch_size)
            .repeat()
            .enumerate()
            .map(parser(copy.schema, feed, raw=self.mode == "raw"), self.workers)
            .prefetch(self.prefetch)
            .with_options(options)
        )
        for features in dataset:
            shared = {name: from_dlpack(tensor) for name, tensor in features.items()}
            yield tfrecords.as_batch(copy.schema, shared)

    def transform(self, recipe: Recipe) -> Transform:
        import tensorflow as tf

        from loaderbench.loaders.tfdata_operators import transformed

        def images(stored: Any, shapes: Any) -> Any:
            seed = tf.random.uniform([2], maxval=2**30, dtype=tf.int64)
            return transformed(stored, shapes, recipe, seed, raw=self.mode == "raw")

        signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None, 2], tf.int64)]
        traced = tf.function(images, signature, autograph=False)
        shape = functools.cache(_shape)
        return lambda stored: traced(stored, list(map(shape, stored))).numpy()


def _shape(stored: bytes) -> tuple[int, int]:
    from PIL import Image

    image = Image.open(io.BytesIO(stored))
    return image.height, image.width

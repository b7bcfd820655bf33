"""tf.data, by hand: as in TensorFlow's ResNet example, with an antialiasing resize."""

import random

import torch

SHARDS = 8


def loader(data, folder, recipe, batch_size, workers):
    import tensorflow as tf

    order = random.sample(range(len(data)), len(data))
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(f"{folder}/{shard}.tfrecord") as writer:
            for index in order[shard::SHARDS]:
                sample, example = data[index], tf.train.Example()
                example.features.feature["image"].bytes_list.value.append(sample["image"])
                example.features.feature["label"].int64_list.value.append(sample["label"])
                writer.write(example.SerializeToString())

    kinds = {"image": tf.string, "label": tf.int64}
    features = {name: tf.io.FixedLenFeature([], kind) for name, kind in kinds.items()}

    def parse(record):
        sample = tf.io.parse_single_example(record, features)
        corner, sides, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(sample["image"]),
            tf.zeros([1, 0, 4]),
            area_range=recipe.crop.scale,
            aspect_ratio_range=recipe.crop.ratio,
            use_image_if_no_bounding_boxes=True,
        )
        box = tf.concat([corner[:2], sides[:2]], 0)
        crop = tf.io.decode_and_crop_jpeg(sample["image"], box, 3)
        image = tf.cast(tf.image.resize(crop, (recipe.size, recipe.size), "area") + 0.5, tf.uint8)
        return tf.image.random_flip_left_right(image), sample["label"]

    options = tf.data.Options()
    options.threading.private_threadpool_size = workers
    options.threading.max_intra_op_parallelism = 1
    dataset = (
        tf.data.Dataset.list_files(f"{folder}/*.tfrecord")
        .interleave(tf.data.TFRecordDataset, num_parallel_calls=tf.data.AUTOTUNE)
        .shuffle(1000)
        .map(parse, tf.data.AUTOTUNE)
        .batch(batch_size)
        .prefetch(tf.data.AUTOTUNE)
        .with_options(options)
    )

    class Epochs:
        def __iter__(self):
            return (tuple(map(torch.from_dlpack, batch)) for batch in dataset)

    return Epochs()

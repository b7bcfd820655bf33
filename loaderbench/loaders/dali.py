"""NVIDIA DALI: TFRecord shards, read and decoded by its own operators, on the CPU or the GPU."""

import functools
import itertools
import math
import struct
from collections.abc import Generator
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import numpy as np

from loaderbench.contracts import Batch, Copy, Feed
from loaderbench.dataset import Dataset, Field, Integers, Schema
from loaderbench.loaders import tfrecords
from loaderbench.loaders.native import DECODED_AT_ONCE, NativeLoader, Transform
from loaderbench.options import option
from loaderbench.recipe import ColourJitter, Recipe

SHARD, INDEX = ".tfrecord", ".idx"
# A record is its length, a checksum, its bytes and another checksum. DALI reads neither checksum.
HEADER, FOOTER = struct.Struct("<Q4x"), bytes(4)
CONNECTIONS = 25  # all that its S3 client will open


class DALI(NativeLoader):
    """DALI's own operators, in threads, and on the GPU where the model is on one."""

    requires = ("nvidia-dali-cuda130",)
    streams = True

    shards = 4
    decode_on: Annotated[
        Literal["auto", "cpu"], option("auto is the model's device", runtime=True, images=True)
    ] = "auto"

    def import_library(self) -> None:
        import_module("torch")
        import_module("loaderbench.loaders.dali_operators")

    def decodes_on_gpu(self) -> bool:
        return self.decode_on == "auto"

    def unsupported(self, recipe: Recipe, ranks: int) -> str | None:
        if any(isinstance(step, ColourJitter) and step.hue for step in recipe.steps):
            return "DALI only approximates the hue of ColourJitter, and gives other colours"
        return super().unsupported(recipe, ranks)

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"decode_on": ["auto", "cpu"]}

    def shard_count(self, data: Dataset) -> int:
        """Few, since ranks share out samples, not shards, and opening one in a bucket stalls."""
        fewest = max(self.stored_bytes(data) / (self.shard_mb * 1e6), 1)
        return min(self.shards * math.ceil(fewest / self.shards), len(data))

    def prepare(self, data: Dataset, folder: Path) -> None:
        schema = data.schema

        def write(file: BinaryIO, indices: Integers) -> None:
            with Path(file.name + INDEX).open("w") as places:
                for index in indices:
                    example = tfrecords.example(schema, self.stored_sample(data, index))
                    record = HEADER.pack(len(example)) + example + FOOTER
                    print(file.tell(), len(record), file=places)
                    file.write(record)

        self.write_shards(data, folder, SHARD, write)

    def share(self, copy: Copy, feed: Feed) -> int:
        start, stop = (copy.samples * r // feed.world_size for r in (feed.rank, feed.rank + 1))
        return stop - start

    def batches(self, copy: Copy, feed: Feed) -> Generator[Batch, None, None]:
        import torch
        from nvidia.dali import Pipeline, fn

        from loaderbench.loaders.dali_operators import pipeline

        gpu, share = feed.device == "cuda", self.share(copy, feed)
        names = tfrecords.integer_features(copy.schema) + tfrecords.bytes_features(copy.schema)
        read = functools.partial(self._read, copy, feed, _indices(copy, feed))
        # Without `_shutdown`, a pipeline's threads run until it is collected as garbage.
        with ExitStack() as running:
            if copy.remote:
                # A request fetches one sample, and a reader has only its pipeline's number of
                # threads. So another pipeline waits on the network, while `workers` decode.
                with Pipeline(feed.batch_size, CONNECTIONS) as fetching:
                    fetching.set_outputs(*read())
                running.callback(fetching._shutdown)
                read = functools.partial(fn.external_source, lambda: fetching.run(), len(names))
            decoding = pipeline(
                lambda: dict(zip(names, read(), strict=True)),
                copy.schema,
                feed.recipe,
                decoder="mixed" if gpu and self.decodes_on_gpu() else "cpu",
                to_gpu=gpu,
                batch_size=feed.batch_size,
                num_threads=self.workers,
                device_id=torch.cuda.current_device() if gpu else None,
                prefetch_queue_depth=self.prefetch,
                seed=feed.own_seed,
            )
            running.callback(decoding._shutdown)
            # The reader repeats a share's last sample, to fill as many batches as the longest has.
            starts = range(0, math.ceil(copy.samples / feed.world_size), feed.batch_size)
            for start in itertools.cycle(starts):
                # Held until the next batch is asked for, since the GPU may be copying from them.
                outputs = dict(zip(names, decoding.run(), strict=True))
                if start < share:
                    yield _as_batch(copy.schema, outputs, share - start)

    def transform(self, recipe: Recipe) -> Transform:
        from nvidia.dali import fn

        from loaderbench.loaders.dali_operators import pipeline

        decoding = pipeline(
            lambda: {"image": fn.external_source(name="stored")},
            {"image": Field("image")},
            recipe,
            batch_size=DECODED_AT_ONCE,
            num_threads=1,
            prefetch_queue_depth=1,
        )

        def transform(stored: list[bytes]) -> Any:
            (images,) = decoding.run(stored=[np.frombuffer(image, np.uint8) for image in stored])
            return np.asarray(images.as_tensor())

        return transform

    def _read(self, copy: Copy, feed: Feed, indices: list[str]) -> list[Any]:
        """The integer features, and then those of bytes."""
        from nvidia.dali import fn, tfrecord

        integer = tfrecord.FixedLenFeature([], tfrecord.int64, 0)
        features = dict.fromkeys(tfrecords.integer_features(copy.schema), integer)
        string = tfrecord.FixedLenFeature([], tfrecord.string, "")
        features |= dict.fromkeys(tfrecords.bytes_features(copy.schema), string)
        records = fn.readers.tfrecord(
            path=_files(copy, SHARD),
            index_path=indices,
            features=features,
            shard_id=feed.rank,
            num_shards=feed.world_size,
            pad_last_batch=True,
            shuffle_after_epoch=True,
            shuffle_after_epoch_seed=feed.seed,
            random_shuffle=True,
            initial_fill=min(self.buffer, self.share(copy, feed)),
            seed=feed.own_seed,
            prefetch_queue_depth=self.prefetch,
            tensor_init_bytes=1024,  # for each place in the buffer, which would take a megabyte
        )
        return [records[name] for name in features]


def _files(copy: Copy, suffix: str) -> list[str]:
    return [f"{copy.location}/{name}" for name in copy.files if name.endswith(suffix)]


def _indices(copy: Copy, feed: Feed) -> list[str]:
    """Local files. The reader takes their lines for an epoch, however few those are."""
    files = _files(copy, INDEX)
    files = _downloaded(files, feed) if copy.remote else files
    if (lines := sum(Path(file).read_bytes().count(b"\n") for file in files)) != copy.samples:
        raise OSError(
            f"The indices in {copy.location} list {lines:,} of {copy.samples:,} samples. "
            "Delete this copy, and it will be made again."
        )
    return files


def _downloaded(urls: list[str], feed: Feed) -> list[str]:
    """Left in a bucket, indices would be read one after another, before the first batch."""
    from nvidia.dali import Pipeline, fn

    with Pipeline(len(urls), CONNECTIONS, prefetch_queue_depth=1) as fetching:
        fetching.set_outputs(fn.io.file.read(fn.external_source(name="urls")))
    (contents,) = fetching.run(urls=[np.frombuffer(url.encode(), np.uint8) for url in urls])
    files = [feed.scratch / f"{feed.rank}-{number}{INDEX}" for number in range(len(urls))]
    for number, file in enumerate(files):
        file.write_bytes(contents.at(number).tobytes())
    fetching._shutdown()
    return list(map(str, files))


def _as_batch(schema: Schema, outputs: dict[str, Any], most: int) -> Batch:
    """No copies: DALI's default executor gives its outputs away, complete, and reuses none."""
    import torch
    from nvidia.dali.tensors import TensorGPU
    from torch.utils.dlpack import from_dlpack

    def shared(tensor: Any) -> torch.Tensor:
        # Through DLPack, DALI frees GPU memory only once the work queued on it has finished.
        # Beside a GPU its host memory is pinned, which torch's DLPack takes for another device.
        if isinstance(tensor, TensorGPU):
            return from_dlpack(tensor)
        return torch.from_numpy(np.asarray(tensor))

    tensors = {name: shared(rows.as_tensor())[:most] for name, rows in outputs.items()}
    return tfrecords.as_batch(schema, tensors)

"""SPDL: a pipeline over loose files."""

import math
import multiprocessing
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from typing import Annotated, Any, Literal

from msgspec.structs import replace

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.images.decoders import DEFAULT_DECODER, Decoder
from loaderbench.loaders.callback import Columns
from loaderbench.loaders.method import Method, chosen
from loaderbench.loaders.torch import Torch
from loaderbench.options import option
from loaderbench.recipe import Recipe
from loaderbench.records import Traits

BETWEEN_STAGES = {"thread": 4, "process": 8}  # about so many batches, in queues of fixed size


class SPDL(Torch):
    """SPDL's pipeline, decoding in threads or processes and reading one file an image."""

    requires = ("spdl",)
    pads = False

    decoder: Annotated[
        Literal[Decoder, "spdl"],
        option("the image decoder; spdl is spdl.io, on FFmpeg", runtime=True, images=True),
    ] = DEFAULT_DECODER  # type: ignore[assignment]
    method: Method = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method = chosen(self.method, self.workers)

    def import_library(self) -> None:
        for name in ("spdl.pipeline", "spdl.source.utils", "loaderbench.images.batches"):
            import_module(name)
        if self.decoder != "spdl":
            self.import_decoder()
            return
        try:
            import_module("spdl.io.utils").get_ffmpeg_versions()
        except RuntimeError as error:
            raise UsageError(
                "spdl[decoder=spdl] cannot load FFmpeg's libraries, which SPDL does not bring. "
                "Install them, as with: apt-get install ffmpeg"
            ) from error

    def traits(self) -> Traits:
        return replace(super().traits(), tutorial=self.decoder == "spdl" and self.keeps_files)

    def unsupported(self, recipe: Recipe, ranks: int) -> str | None:
        if not self.workers:
            return "SPDL always loads in threads; use workers=1 or more"
        return super().unsupported(recipe, ranks)

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(self.prefetch + math.ceil(BETWEEN_STAGES[self.method] / self.workers))

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        return super().search_space(fidelity) | {"method": ["thread", "process"]}

    def decoding(self, data: Dataset, recipe: Recipe) -> Callable[[int], object] | None:
        if self.decoder != "spdl" or not data.images:
            return super().decoding(data, recipe)
        decode = _own_decoder(recipe)
        held = [self.stored_sample(data, index) for index in range(len(data))]
        return lambda index: [decode([held[index][name]])[0] for name in data.images]

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        from spdl.pipeline import PipelineBuilder
        from spdl.source import DistributedRandomSampler
        from spdl.source.utils import embed_shuffle
        from torch.utils.data import BatchSampler

        from loaderbench.images.batches import keep_to_one_thread, pinning

        sampler = DistributedRandomSampler(
            copy.samples,
            rank=feed.rank,
            world_size=feed.world_size,
            ddp_drop_last_distributed_round=False,
        )
        # An item is a whole batch, since each item costs the event loop a task in every stage.
        indices = BatchSampler(embed_shuffle(sampler, epoch=feed.seed), feed.batch_size, False)
        batcher, (read, readers) = self._batcher(copy, feed), self.read_stage(copy, feed)

        def load(item: Any) -> dict[str, Any]:
            keep_to_one_thread()
            return batcher(item if copy.remote else read(item))

        pin, queued = pinning(feed), max(1, (self.prefetch - 1) * self.workers)
        with ExitStack() as stack:
            # In the order of completion, an epoch's short batch would overtake the full ones.
            builder, ordered = PipelineBuilder(), {"output_order": "input"}
            builder.add_source(indices, continuous=True)
            if copy.remote:
                waiting = stack.enter_context(ThreadPoolExecutor(readers))
                builder.pipe(read, concurrency=readers, executor=waiting, **ordered)
            if self.method == "thread":
                builder.pipe(lambda item: pin(load(item)), concurrency=self.workers, **ordered)
            else:
                fork = multiprocessing.get_context("fork")
                pool = stack.enter_context(ProcessPoolExecutor(self.workers, fork, _adopt, (load,)))
                pool.submit(int).result()  # It forks now, before the pipeline has threads.
                builder.pipe(_load, concurrency=self.workers, executor=pool, **ordered).pipe(pin)
            # By default SPDL logs a failed item and goes on without it.
            pipeline = builder.add_sink(queued).build(num_threads=self.workers, max_failures=0)
            stack.enter_context(pipeline.auto_stop())
            while True:
                yield pipeline.get_iterator()

    def _batcher(self, copy: Copy, feed: Feed) -> Callable[[Columns], dict[str, Any]]:
        if self.decoder != "spdl":
            return self.batcher(copy, feed)
        import torch

        from loaderbench.images.batches import Batcher

        images = [name for name, field in copy.schema.items() if field.kind == "image"]
        numbers = Batcher({n: f for n, f in copy.schema.items() if n not in images}, feed.recipe)
        decode = _own_decoder(feed.recipe)

        def batcher(columns: Columns) -> dict[str, Any]:
            pixels = {name: torch.from_numpy(decode(columns[name])) for name in images}
            return numbers(columns) | {n: rows.permute(0, 3, 1, 2) for n, rows in pixels.items()}

        return batcher


_adopted: list[Callable[[Any], dict[str, Any]]] = []


def _adopt(load: Callable[[Any], dict[str, Any]]) -> None:
    """In a forked worker, which inherits a closure that could not be sent to it."""
    import torch

    torch.default_generator.seed()  # Python's own generator is seeded anew by the fork.
    _adopted.append(load)


def _load(item: Any) -> dict[str, Any]:
    return _adopted[0](item)


def _own_decoder(recipe: Recipe) -> Callable[[Sequence[bytes]], Any]:
    """From files' bytes to an N×H×W×3 array, with the crop and the flip as FFmpeg's filters."""
    import spdl.io

    from loaderbench.images.steps import augment_for

    augment = augment_for(recipe.steps, tutorial=False)
    jpeg = spdl.io.demux_config(format="jpeg_pipe")  # This spares probing for the format.

    def frame(encoded: bytes) -> Any:
        packets = spdl.io.demux_image(encoded, demux_config=jpeg if encoded[0] == 0xFF else None)
        left, top, width, height = recipe.box(packets.width, packets.height)
        filters = [
            f"crop={width}:{height}:{left}:{top}:exact=1",
            f"scale={recipe.size}:{recipe.size}:flags=bilinear+accurate_rnd+full_chroma_int",
            "format=rgb24",
            *(["hflip"] if random.random() < recipe.flip else []),
        ]
        return spdl.io.decode_packets(packets, filter_desc=",".join(filters))

    def decode(encoded: Sequence[bytes]) -> Any:
        pixels = spdl.io.to_numpy(spdl.io.convert_frames([frame(image) for image in encoded]))
        for image in pixels if recipe.steps else ():
            image[:] = augment(image)
        return pixels

    return decode

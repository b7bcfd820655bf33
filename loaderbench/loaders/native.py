"""What DALI and tf.data share: their own threads and operators, and one stream for all epochs."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Annotated, Any

from msgspec.structs import replace

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset
from loaderbench.loaders import tfrecords
from loaderbench.loaders.shards import Sharded
from loaderbench.options import option
from loaderbench.recipe import Recipe
from loaderbench.records import Traits

DECODED_AT_ONCE = 32  # For a single image, the call into the library would be much of the time.

Transform = Callable[[list[bytes]], Any]  # from stored images to an N×H×W×3 array


class NativeLoader(Sharded):
    prefetch: Annotated[int, option("batches made ahead", runtime=True, ge=1, le=1024)] = 2

    @abstractmethod
    def share(self, copy: Copy, feed: Feed) -> int:
        """How many samples this rank has in an epoch."""

    @abstractmethod
    def batches(self, copy: Copy, feed: Feed) -> Generator[Batch, None, None]:
        """Those of every epoch in turn, so that the library works ahead across their ends."""

    @abstractmethod
    def transform(self, recipe: Recipe) -> Transform:
        """The operators that `batches` runs on images, on one thread of the CPU."""

    def traits(self) -> Traits:
        return replace(super().traits(), decoder="its own", tutorial=self.keeps_files)

    def unsupported(self, recipe: Recipe, ranks: int) -> str | None:
        if not self.workers:
            return "it always loads in threads; use workers=1 or more"
        return super().unsupported(recipe, ranks)

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(self.prefetch, self.buffer // self.workers)  # They share one buffer.

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        space = super().search_space(fidelity) | {"prefetch": [2, 6]}
        return space | ({"buffer": [1000, 100]} if fidelity else {})

    def expected_bytes(self, data: Dataset) -> int:
        return self.stored_bytes(data) + len(data) * tfrecords.framing_bytes(data.schema)

    def decoding(self, data: Dataset, recipe: Recipe) -> Callable[[int], object] | None:
        if not data.images:
            return None
        held = [self.stored_sample(data, index) for index in range(len(data))]
        ready: dict[int, object] = {}
        transform = None

        def decode(index: int) -> object:
            nonlocal transform
            # Made at the first call, since the library's threads would not survive a fork.
            transform = transform or self.transform(recipe)
            if index not in ready:
                run = range(len(held))[index : index + DECODED_AT_ONCE]
                fields = [transform([held[i][name] for i in run]) for name in data.images]
                ready.update(zip(run, zip(*fields, strict=True), strict=True))
            return ready.pop(index)

        return decode

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        from loaderbench.images.workers import cut_into_epochs

        with closing(self.batches(copy, feed)) as batches:
            yield from cut_into_epochs(batches, -(-self.share(copy, feed) // feed.batch_size))

"""The options of the libraries that leave decoding to a Python callback in DataLoader workers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from msgspec.structs import replace

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset
from loaderbench.images.decoders import DEFAULT_DECODER, Decoder, decoder_for
from loaderbench.loaders.ahead import Pending, ahead
from loaderbench.loaders.stored import StoredForm
from loaderbench.options import option
from loaderbench.recipe import CentreCrop, Recipe
from loaderbench.records import Traits

if TYPE_CHECKING:
    from loaderbench.images.batches import Batcher

SAMPLES_AHEAD = 64  # Decoding so many takes longer than a request does.
Columns = dict[str, Any]  # some samples, as `Batcher` takes them


class CallbackLoader(StoredForm):
    decoder: Annotated[Decoder, option("the image decoder", runtime=True, images=True)] = (
        DEFAULT_DECODER
    )
    prefetch: Annotated[int, option("batches queued a worker", runtime=True, ge=1, le=1024)] = 2

    def import_library(self) -> None:
        super().import_library()
        self.import_decoder()

    def import_decoder(self) -> None:
        import_module("loaderbench.images.workers")
        decoder_for(self.decoder, Recipe(CentreCrop(1)))

    def traits(self) -> Traits:
        tutorial = self.decoder == "pil" and self.keeps_files
        return replace(super().traits(), decoder=self.decoder, tutorial=tutorial)

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(self.prefetch)

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        decoders = [DEFAULT_DECODER, "opencv"]
        return super().search_space(fidelity) | {"decoder": decoders, "prefetch": [2, 6]}

    def decoding(self, data: Dataset, recipe: Recipe) -> Callable[[int], object] | None:
        from loaderbench.images.steps import transform_for

        if not data.images:
            return None
        transform = transform_for(recipe, self.decoder)
        held = [self.stored_sample(data, index) for index in range(len(data))]
        return lambda index: [transform(held[index][name]) for name in data.images]

    def flat_sample(self, data: Dataset, index: int) -> dict[str, Any]:
        """A stored sample as integers and bytes alone, which the batcher takes as they are."""
        sample = self.stored_sample(data, index)
        return sample | {name: sample[name].tobytes() for name in (*data.arrays, *data.ragged)}

    def batcher(self, copy: Copy, feed: Feed) -> Batcher:
        """The callback: takes a column a field, and gives a batch."""
        from loaderbench.images.batches import Batcher

        return Batcher(copy.schema, feed.recipe, self.decoder)

    def shuffled_epochs(
        self, fetch: Callable[[list[int]], Any], copy: Copy, feed: Feed
    ) -> Iterator[Iterable[Batch]]:
        """Epochs of `fetch(indices)`, over a new permutation each time."""
        from loaderbench.images.workers import sampled_epochs

        return sampled_epochs(fetch, copy.samples, feed, self.workers, self.prefetch)

    def fetched_epochs(
        self, begin: Callable[[list[int]], Pending[Columns]], copy: Copy, feed: Feed
    ) -> Iterator[Iterable[Batch]]:
        """The same epochs, where a worker begins to read its next batches before it decodes one.

        A DataLoader tells a worker of one batch at a time, so each runs the sampler for itself.
        """
        from loaderbench.images import workers

        indices, length = workers.shuffled_batches(copy.samples, feed)
        batcher, depth = self.batcher(copy, feed), math.ceil(SAMPLES_AHEAD / feed.batch_size)
        stream = workers.Streamed(
            lambda: map(batcher, ahead(map(begin, workers.workers_share(indices)), depth))
        )
        loader = workers.batch_loader(stream, feed, self.workers, self.prefetch)
        return workers.epochs_within(loader, length)

"""The options of the libraries that leave decoding to a Python callback in DataLoader workers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from loaderbench.contracts import Batch, Copy, Feed, Loader
from loaderbench.images.decoders import Decoder, decoder_for
from loaderbench.options import option
from loaderbench.recipe import CentreCrop, Recipe
from loaderbench.records import Traits

if TYPE_CHECKING:
    from loaderbench.images.batches import Batcher


class CallbackLoader(Loader):
    decoder: Annotated[Decoder, option("the image decoder", runtime=True)] = "opencv"
    prefetch: Annotated[int, option("batches queued a worker", runtime=True, ge=1, le=1024)] = 2

    def import_library(self) -> None:
        super().import_library()
        import_module("loaderbench.images.batches")
        decoder_for(self.decoder, Recipe(CentreCrop(1)))

    def traits(self) -> Traits:
        return Traits(stored_form="original bytes", decoder=self.decoder)

    def batcher(self, copy: Copy, feed: Feed) -> Batcher:
        """The callback: takes a list a field, and gives a batch."""
        from loaderbench.images.batches import Batcher

        return Batcher(copy.schema, feed.recipe, self.decoder)

    def shuffled_epochs(self, batches: Any, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        """Epochs of `batches[indices]`, over a new permutation each time."""
        from loaderbench.images.batches import shuffled_batches, worker_epochs

        sampler = shuffled_batches(copy.samples, feed)
        return worker_epochs(batches, sampler, feed, self.workers, self.prefetch)

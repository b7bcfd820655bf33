"""Running a loader over the specimens, through the code that is timed, and judging the batches."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from loaderbench.audit import pixels
from loaderbench.audit.augmentation import Draw, check_augmentation, read_draw
from loaderbench.audit.order import Epoch, check_delivery, check_renewal
from loaderbench.audit.specimens import Specimens
from loaderbench.contracts import Batch, Copy, Feed, Loader
from loaderbench.dataset import Dataset
from loaderbench.images.decoders import Pixels
from loaderbench.jobs.job import Link
from loaderbench.records import Check
from loaderbench.trial.ledger import Ledger
from loaderbench.trial.measure import close, seed_everything

PINNED_EPOCHS, RANDOM_EPOCHS = 3, 4
HELD_BATCHES = (0, 5)  # of each epoch
HOLD_S = 0.08


class _Malformed(Exception):
    pass


class Probe:
    def __init__(
        self, loader: Loader, copy: Copy, data: Dataset, specimens: Specimens, link: Link
    ) -> None:
        self._loader, self._copy, self._data, self._link = loader, copy, data, link
        self._specimens = specimens
        self._overwritten: set[str] = set()

    def run(self, feed: Feed) -> tuple[list[Check], bytes | None]:
        """The checks, and a strip of sample images."""
        outputs: dict[int, list[Pixels]] = defaultdict(list)
        draws: list[list[Draw]] = [[] for _ in range(RANDOM_EPOCHS)]

        def keep_photo(epoch: int, index: int, image: Pixels) -> None:
            wanted = 0 <= index < self._specimens.first_chart
            if wanted and not any(np.array_equal(image, seen) for seen in outputs[index]):
                outputs[index].append(image.copy())

        def read_chart(epoch: int, index: int, image: Pixels) -> None:
            if index >= self._specimens.first_chart:
                draws[epoch].append(read_draw(image))

        pinned_feed = replace(feed, recipe=feed.recipe.pinned(), seed=feed.seed + 1000)
        try:
            pinned = self._pass(pinned_feed, PINNED_EPOCHS, keep_photo)
            epochs = self._pass(feed, RANDOM_EPOCHS, read_chart)
        except _Malformed as error:
            return [Check("batches", "fail", str(error))], None
        images = self._data.images["image"]
        order = [
            *check_delivery(epochs, self._data, feed.batch_size, self._loader.workers),
            check_renewal("new seed", [(pinned[0], epochs[0])], feed.batch_size, "another seed"),
        ]
        return [
            # So few samples, among many workers, say nothing of how weak a shuffle is at full size.
            *(
                Check(c.name, "pass", c.detail, c.figure) if c.outcome == "note" else c
                for c in order
            ),
            *pixels.check_pixels(outputs, images, self._specimens, feed.recipe.size),
            *check_augmentation(draws, feed.recipe),
            self._buffers(),
        ], pixels.strip(outputs)

    def _pass(self, feed: Feed, count: int, see: Callable[[int, int, Pixels], None]) -> list[Epoch]:
        scratch = feed.scratch / str(feed.seed)
        scratch.mkdir()
        seed_everything(feed.seed)
        ledger = Ledger(self._data, feed.scratch / "ledger")
        epochs = iter(self._loader.epochs(self._copy, replace(feed, scratch=scratch)))
        vetted = ((self._vetted(b, feed, n) for n, b in enumerate(epoch)) for epoch in epochs)
        for number, epoch in enumerate(islice(ledger.watch(vetted), count)):
            for batch in epoch:
                images = batch["image"].permute(0, 2, 3, 1).numpy()
                for index, image in zip(batch["id"].tolist(), images, strict=True):
                    see(number, index, image)
                self._link.progress()
        close(epochs)
        delivered = ledger.epochs()
        if len(delivered) < count:
            raise _Malformed(
                f"only {len(delivered)} of {count} epochs had batches; epochs() must go on"
            )
        return delivered

    def _vetted(self, batch: Batch, feed: Feed, number: int) -> Batch:
        """A copy of a batch of the right form. Now and then it is held, as by a slow step."""
        if not isinstance(batch, Mapping):
            raise _Malformed(f"a batch must be a dict of tensors, not a {type(batch).__name__}")
        size = feed.recipe.size
        for name, (kind, _, _) in self._data.schema.items():
            if not isinstance(tensor := batch.get(name), torch.Tensor):
                raise _Malformed(f'a batch has no tensor "{name}"')
            shape = (batch["id"].numel(), *((3, size, size) if kind == "image" else ()))
            typed = (
                tensor.dtype == torch.uint8 if kind == "image" else not tensor.is_floating_point()
            )
            if tensor.shape != shape or not typed:
                wanted = "uint8" if kind == "image" else "integers"
                found = f"{tensor.dtype} of shape {tuple(tensor.shape)}"
                raise _Malformed(f'"{name}" is {found}; it must be {wanted} of shape {shape}')
        copy = {name: batch[name].to("cpu", copy=True) for name in self._data.schema}
        if number in HELD_BATCHES:
            time.sleep(HOLD_S)
        self._overwritten |= {n for n in copy if not torch.equal(batch[n].cpu(), copy[n])}
        return copy

    def _buffers(self) -> Check:
        if self._overwritten:
            detail = f"a batch's {min(self._overwritten)} was overwritten while the step held it"
            return Check("buffers", "fail", detail)
        return Check("buffers", "pass", "a batch stays as it is until the next is asked for")

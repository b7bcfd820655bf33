"""Running a loader over the specimens, through the code that is timed, and judging the batches."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from loaderbench import units
from loaderbench.audit import numbers, pixels
from loaderbench.audit.augmentation import Draw, check_augmentation, read_draw
from loaderbench.audit.order import Epoch, check_delivery, check_renewal
from loaderbench.audit.specimens import Specimens
from loaderbench.audit.steps import Change, Steps
from loaderbench.contracts import Batch, Copy, Feed, Loader
from loaderbench.dataset import Dataset
from loaderbench.images.decoders import Pixels
from loaderbench.jobs.job import Link
from loaderbench.recipe import Recipe, Resize, Step
from loaderbench.records import Check, worst_of_each
from loaderbench.trial.ledger import Ledger
from loaderbench.trial.measure import close, seed_everything

PINNED_EPOCHS, RANDOM_EPOCHS, STEP_EPOCHS = 3, 4, 2
HELD_BATCHES = (0, 5)  # of each epoch
HOLD_S = 0.08

See = Callable[[str, int, int, Pixels], None]  # an image's field, epoch, id and pixels


class _Malformed(Exception):
    pass


class Probe:
    def __init__(
        self, loader: Loader, copy: Copy, data: Dataset, specimens: Specimens, link: Link
    ) -> None:
        self._loader, self._copy, self._data, self._link = loader, copy, data, link
        self._specimens, self._chart = specimens, specimens.first_chart
        self._fields = numbers.delivered_fields(data)
        self._passes = 0
        self._overwritten: set[str] = set()
        self._wrong: Counter[str] = Counter()
        # For each image field: the distinct outputs of the pinned crop by id, and the random crops.
        self._pinned: dict[str, dict[int, list[Pixels]]] = {
            n: defaultdict(list) for n in data.images
        }
        self._draws: dict[str, list[list[Draw]]] = {
            name: [[] for _ in range(RANDOM_EPOCHS)] for name in data.images
        }

    def run(self, feed: Feed) -> tuple[list[Check], bytes | None]:
        """The checks, and a strip of sample images."""
        try:
            pinned = self._pass(feed, feed.recipe.pinned(), PINNED_EPOCHS, self._keep)
            cropping = Recipe(feed.recipe.crop, feed.recipe.flip)
            epochs = self._pass(feed, cropping, RANDOM_EPOCHS, self._read_chart)
            images = [check for name in self._data.images for check in self._images(name, feed)]
        except _Malformed as error:
            return [Check("batches", "fail", str(error))], None
        order = [
            *check_delivery(epochs, self._data, feed.batch_size, self._loader.workers),
            check_renewal("new seed", [(pinned[0], epochs[0])], feed.batch_size, "another seed"),
        ]
        checks = [
            # So few samples, among many workers, say nothing of how weak a shuffle is at full size.
            *(
                Check(c.name, "pass", c.detail, c.figure) if c.outcome == "note" else c
                for c in order
            ),
            *self._values(),
            *images,
            self._buffers(),
        ]
        return worst_of_each(checks), pixels.strip(next(iter(self._pinned.values()), {}))

    def _keep(self, name: str, epoch: int, index: int, image: Pixels) -> None:
        seen = self._pinned[name][min(index, self._chart)]
        if len(seen) < PINNED_EPOCHS and not any(np.array_equal(image, other) for other in seen):
            seen.append(image.copy())

    def _read_chart(self, name: str, epoch: int, index: int, image: Pixels) -> None:
        if index >= self._chart:
            self._draws[name][epoch].append(read_draw(image))

    def _images(self, name: str, feed: Feed) -> list[Check]:
        recipe, source = feed.recipe, self._data.images[name]
        photos = {index: seen for index, seen in self._pinned[name].items() if index < self._chart}
        whole = isinstance(recipe.crop, Resize)
        checks = [
            *pixels.check_pixels(photos, source, self._specimens, recipe.size, whole=whole),
            *check_augmentation(self._draws[name], recipe),
        ]
        if recipe.steps and not any(check.outcome == "fail" for check in checks):
            judge = Steps(self._pinned[name], self._chart)
            checks.append(judge.check(recipe.steps, partial(self._changes, name, feed, judge)))
        return checks

    def _changes(self, name: str, feed: Feed, judge: Steps, steps: Sequence[Step]) -> list[Change]:
        changes = []

        def measure(field: str, epoch: int, index: int, image: Pixels) -> None:
            index = min(index, self._chart)
            if field == name and index in self._pinned[name]:
                changes.append(judge.change(epoch, index, image))

        recipe = Recipe(feed.recipe.pinned().crop, steps=tuple(steps))
        self._pass(feed, recipe, STEP_EPOCHS, measure)
        return changes

    def _pass(self, feed: Feed, recipe: Recipe, count: int, see: See) -> list[Epoch]:
        """Some epochs from a new start, with a seed of their own."""
        seed, self._passes = feed.seed + 1000 * self._passes, self._passes + 1
        ledger = Ledger(self._data, feed.scratch / "ledger")
        feed = replace(feed, recipe=recipe, seed=seed, scratch=feed.scratch / str(seed))
        feed.scratch.mkdir()
        seed_everything(seed)
        epochs = iter(self._loader.epochs(self._copy, feed))
        vetted = ((self._vetted(b, feed, n) for n, b in enumerate(epoch)) for epoch in epochs)
        for number, epoch in enumerate(islice(ledger.watch(vetted), count)):
            for batch in epoch:
                self._wrong.update(numbers.wrong_values(batch, self._data))
                for name in self._data.images:
                    images = batch[name].permute(0, 2, 3, 1).numpy()
                    for index, image in zip(batch["id"].tolist(), images, strict=True):
                        if index >= 0:
                            see(name, number, index, image)
                self._link.progress()
        close(epochs)
        delivered = [epoch for epoch in ledger.epochs() if len(epoch.ids)]
        if len(delivered) < count:
            raise _Malformed(
                f"only {len(delivered)} of {count} epochs had batches; epochs() must go on"
            )
        return delivered

    def _vetted(self, batch: Batch, feed: Feed, number: int) -> Batch:
        """A copy of a batch of the right form. Now and then it is held, as by a slow step."""
        if fault := numbers.malformed(batch, self._fields, feed.recipe):
            raise _Malformed(fault)
        copy = {name: batch[name].to("cpu", copy=True) for name in self._fields}
        if number in HELD_BATCHES:
            time.sleep(HOLD_S)
        for name, kept in copy.items():
            if not np.array_equal(batch[name].cpu().numpy(), kept.numpy(), equal_nan=True):
                self._overwritten.add(name)
        return copy

    def _values(self) -> list[Check]:
        if self._wrong:
            fault, times = self._wrong.most_common(1)[0]
            return [Check("arrays", "fail", f"{units.counted(times, 'sample')} came with {fault}")]
        names = units.listed([*self._data.arrays, *self._data.ragged])
        return [Check("arrays", "pass", f"every specimen had its own {names}")] if names else []

    def _buffers(self) -> Check:
        if self._overwritten:
            detail = f"a batch's {min(self._overwritten)} was overwritten while the step held it"
            return Check("buffers", "fail", detail)
        return Check("buffers", "pass", "a batch stays as it is until the next is asked for")

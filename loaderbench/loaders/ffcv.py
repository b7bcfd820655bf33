"""FFCV: one .beton file, read by its own compiled pipeline."""

import functools
import io
import os
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec.structs import replace

from loaderbench.contracts import Batch, Copy, Feed, ReadAhead
from loaderbench.dataset import Dataset, Field, Ragged, Schema
from loaderbench.host import usable_cores
from loaderbench.loaders.ffcv_pipelines import lacks, pipelines
from loaderbench.loaders.stored import StoredForm
from loaderbench.options import option
from loaderbench.recipe import Recipe
from loaderbench.records import Traits

JPEG_START = b"\xff\xd8"
USUAL_PAGE = 1 << 23
LENGTH_BYTES = 8
# Below this, calling FFCV's C functions from Python costs much of what they do.
FEWEST_PIXELS = 128 * 128


class FFCV(StoredForm):
    """FFCV's compiled pipeline, in threads."""

    requires = ("ffcv",)
    install = (
        "sudo apt-get install -y g++ libopencv-dev libturbojpeg0-dev pkg-config && "
        "pip install assertpy fastargs numba pytorch-pfn-extras terminaltables tqdm && "
        "pip install --no-deps ffcv"
    )
    pads = True

    order: Annotated[
        Literal["random", "quasi_random"], option("quasi_random reads whole pages", runtime=True)
    ] = "random"
    os_cache: Annotated[bool, option("map the file; false reads it in pages", runtime=True)] = True
    prefetch: Annotated[int, option("batches made ahead", runtime=True, ge=1, le=1024)] = 3

    @property
    def keeps_files(self) -> bool:
        return False  # It cannot hold a PNG.

    def traits(self) -> Traits:
        traits = replace(super().traits(), decoder="its own")
        form = traits.stored_form.replace("original bytes", "original JPEG bytes")
        if self.mode == "original":
            return replace(traits, stored_form=f"{form} (a PNG as pixels)")
        return replace(traits, tutorial=True)

    def unsupported(self, recipe: Recipe, ranks: int) -> str | None:
        if not self.workers:
            return "FFCV always loads in threads; use workers=1 or more"
        if ranks > 1 and self.order == "quasi_random":
            return "FFCV cannot share its quasi-random order among ranks; use order=random"
        return next(filter(None, map(lacks, recipe.steps)), super().unsupported(recipe, ranks))

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(self.prefetch)

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        space = super().search_space(fidelity)
        space |= {"os_cache": [True, False], "prefetch": [3, 8]}
        return space | ({"order": ["random", "quasi_random"]} if fidelity else {})

    def import_library(self) -> None:
        # Numba reads this once, and refuses more threads than it names.
        os.environ["NUMBA_NUM_THREADS"] = str(max(self.workers, usable_cores()))
        super().import_library()

    def stored_image(self, encoded: bytes) -> bytes:
        if self.mode == "original" and not encoded.startswith(JPEG_START):
            return FFCV(mode="raw", max_side=self.max_side).stored_image(encoded)
        return super().stored_image(encoded)

    def expected_bytes(self, data: Dataset) -> int:
        # The header, and each writer's last samples, are padded to a whole page.
        pages = 1 + min(usable_cores(), len(data))
        index = 48 * len(data) * len(data.schema)
        return int(1.05 * self.stored_bytes(data)) + index + pages * self._page_size(data)

    def _page_size(self, data: Dataset) -> int:
        """A sample must fit in one page, and a page's size must be a power of two."""
        return max(USUAL_PAGE, 1 << self.largest_bytes(data).bit_length())

    def prepare(self, data: Dataset, folder: Path) -> None:
        from ffcv.writer import DatasetWriter

        # Numbered, because FFCV cuts a name at 16 letters.
        fields = {str(n): _field(field) for n, field in enumerate(data.schema.values())}
        file = str(folder / "data.beton")
        writer = DatasetWriter(file, fields, self._page_size(data), usable_cores())
        # Written shuffled, because quasi-random order mixes only a window of pages.
        order = np.random.default_rng(0).permutation(len(data))
        writer.from_indexed_dataset(_Rows(self, data), order)

    def decoding(self, data: Dataset, recipe: Recipe) -> Callable[[int], object] | None:
        """The two C functions that its decoder calls. Further steps exist only once compiled."""
        import cv2
        from ffcv.libffcv import imdecode, resize_crop

        held = [
            [_unpacked(self.stored_image(images[index])) for images in data.images.values()]
            for index in range(len(data))
        ]
        areas = [width * height for sample in held for _, _, width, height in sample]
        if recipe.steps or not areas or np.median(areas) < FEWEST_PIXELS:
            return None
        whole = np.empty(3 * max(areas), np.uint8)
        output = np.empty((recipe.size, recipe.size, 3), np.uint8)

        def decode(mode: str, stored: Any, width: int, height: int) -> Any:
            if mode == "jpg":
                imdecode(stored, whole, height, width, height, width)
                stored = whole[: 3 * height * width]
            left, top, w, h = recipe.box(width, height)
            resize_crop(stored.reshape(height, width, 3), top, top + h, left, left + w, output)
            return cv2.flip(output, 1) if random.random() < recipe.flip else output.copy()

        return lambda index: [decode(*image) for image in held[index]]

    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        import ffcv

        file = f"{copy.location}/{copy.files[0]}"
        # Integers are in the file's index, so they alone leave no pages to order.
        paged = any(field.kind != "integer" for field in copy.schema.values())
        loader = ffcv.Loader(
            file,
            batch_size=feed.batch_size,
            num_workers=self.workers,
            order=ffcv.loader.OrderOption[self.order.upper() if paged else "RANDOM"],
            os_cache=self.os_cache,
            batches_ahead=self.prefetch,
            seed=feed.seed,
            distributed=feed.world_size > 1,
            drop_last=False,
            pipelines=pipelines(file, copy.schema, feed.recipe),
        )
        while True:
            batches = iter(loader)
            try:
                # With a GPU, FFCV's buffers are pinned, so the harness copies straight from them.
                yield map(functools.partial(_named, copy.schema), batches)
            finally:
                _end(batches)
            del batches  # Its buffers must be freed before the next epoch takes new ones.


class _Rows:
    """Samples as the tuples that FFCV's writer takes."""

    def __init__(self, loader: FFCV, data: Dataset) -> None:
        self._loader, self._data = loader, data

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        sample = self._loader.stored_sample(self._data, index)
        for name in self._data.arrays:
            sample[name] = np.frombuffer(sample[name].tobytes(), np.uint8)
        for name in self._data.ragged:
            # A row begins with its length, so none is empty: FFCV would confuse it with the next.
            length = len(sample[name]).to_bytes(LENGTH_BYTES, "little")
            sample[name] = np.frombuffer(length + sample[name].tobytes(), np.uint8)
        return tuple(sample.values())


def _field(field: Field) -> Any:
    """Arrays are bytes, since Numba lacks some types. Reading them is one copy either way."""
    from ffcv.fields import BytesField, IntField, rgb_image

    if field.kind != "image":
        return IntField() if field.kind == "integer" else BytesField()

    def encode(metadata: Any, image: bytes, malloc: Any) -> None:
        mode, stored, metadata["width"], metadata["height"] = _unpacked(image)
        metadata["mode"] = rgb_image.IMAGE_MODES[mode]
        metadata["data_ptr"], storage = malloc(len(stored))
        storage[:] = stored

    images = rgb_image.RGBImageField()
    images.encode = encode  # Left to itself, it takes pixels and encodes every JPEG again.
    return images


def _unpacked(image: bytes) -> tuple[str, Any, int, int]:
    """A JPEG or a PPM as FFCV holds it: its mode, its bytes, its width and its height."""
    from PIL import Image

    width, height = Image.open(io.BytesIO(image)).size
    stored = np.frombuffer(image, np.uint8)
    if image.startswith(JPEG_START):
        return "jpg", stored, width, height
    return "raw", stored[-3 * width * height :], width, height


def _named(schema: Schema, outputs: tuple[Any, ...]) -> Batch:
    import torch

    batch = dict(zip(schema, outputs, strict=True))
    for name, field in schema.items():
        rows = batch[name]
        if field.kind == "ragged":
            lengths = rows[:, :LENGTH_BYTES].copy().view("<i8")[:, 0]
            width = int(lengths.max())
            items = rows[:, LENGTH_BYTES : LENGTH_BYTES + width * field.item_bytes]
            items = items.view(field.dtype).reshape(len(rows), width, *field.shape)
            # Past its length, a row holds whatever an earlier batch left in the buffer.
            values = items[np.arange(width) < lengths[:, None]]
            padded = Ragged(values, np.append(0, lengths.cumsum())).padded()
            batch[name], batch[f"{name}_length"] = map(torch.from_numpy, (padded, lengths))
        elif field.kind == "array":
            batch[name] = torch.from_numpy(rows.view(field.dtype).reshape(-1, *field.shape))
    return batch


def _end(batches: Any) -> None:
    """End an epoch's thread, which `close` alone leaves running while it has room to queue."""
    batches.iter_ixes = iter(())
    batches.join(0.01)
    while batches.is_alive():
        if batches.output_queue.full():
            batches.output_queue.get()
        batches.join(0.01)
    batches.close()

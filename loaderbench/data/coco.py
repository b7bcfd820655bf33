"""From COCO JSON to scanned images, with their boxes as fractions of the upright picture."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from PIL import Image

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data.annotations import (
    find_source,
    sampled,
    save_splits,
    state_of_files,
)
from loaderbench.data.coco_files import CocoListing, Object, Photo, list_coco
from loaderbench.data.listing import Listing, printable
from loaderbench.data.normalise import Unusable, read_picture, turn_of
from loaderbench.data.scan import Scan, require_most, state_of
from loaderbench.data.synthetic_boxes import SyntheticBoxes
from loaderbench.dataset import Dataset, Images, Names, Ragged
from loaderbench.errors import UsageError
from loaderbench.plugins import code_digest, digest
from loaderbench.records import DataFacts, LeftOut

# The turns that swap the sides, and which axes each then mirrors.
MIRRORED = {
    Image.Transpose.TRANSPOSE: (False, False),
    Image.Transpose.ROTATE_270: (True, False),
    Image.Transpose.ROTATE_90: (False, True),
    Image.Transpose.TRANSVERSE: (True, True),
}


def read_coco(source: Source) -> tuple[Path, DataFacts]:
    name, path, synthetic = find_source(source, SyntheticBoxes)
    coco = list_coco(path, source.seed)
    kept, validated = sampled(len(coco.train), len(coco.validation), source)
    chosen = [*(coco.train[i] for i in kept), *(coco.validation[i] for i in validated)]
    # Each image is a class of its own, so the scan's labels say which of them it kept.
    names, every = [photo.file_name for photo, _ in chosen], np.arange(len(chosen))
    train, validation = np.split(every, [len(kept)])
    listing = Listing(coco.root, Names(names), every, names[: len(kept)], train, validation)

    def make(folder: Path) -> DataFacts:
        (scanned := folder / "images").mkdir()
        facts = Scan(listing, source, scanned).run(name, synthetic, len(coco.train))
        left_out, notes, splits = list(facts.left_out), list(coco.notes), []
        for split in ("train", "validation"):
            data = Dataset.load(scanned / split)
            images, rows, objects = data.images["image"], [], []
            for row, index in enumerate(data.integers["label"]):
                photo, listed = chosen[index]
                try:
                    objects.append(_objects(coco, photo, listed, images, row))
                    rows.append(row)
                except Unusable as error:
                    left_out.append(LeftOut(printable(Path(photo.file_name).name), str(error)))
            splits.append((images.take(np.array(rows, np.int64)), objects))
        require_most(left_out, len(chosen), "image")
        training, held = _training(*splits[0], notes), _validation(*splits[1])
        return replace(
            facts,
            fingerprint=save_splits(folder, training, held, facts.fingerprint),
            train=len(training),
            validation=len(held),
            classes=coco.classes,
            size_bytes=training.size_bytes,
            source_train=len(coco.train) - (len(kept) - len(training)),
            left_out=left_out,
            notes=notes,
        )

    parts = (read_coco, list_coco, save_splits, Scan, read_picture, Dataset)
    state = (state_of(listing), state_of_files(coco.files), name, coco.notes, source.cache)
    key = "scan-" + digest(state, [code_digest(part) for part in parts])
    return source.cache.folder(key), source.cache.get(key, f"scan of {name}", DataFacts, make)


def _objects(
    coco: CocoListing, photo: Photo, listed: list[Object], images: Images, row: int
) -> NDArray[np.float64]:
    """A row an object: left, top, right and bottom as fractions, its label, and if it is a crowd.

    COCO does not say whether boxes lie on the stored pixels or on the picture that EXIF turns
    upright, and tools do both. Only the width and height in the JSON can tell.
    """
    upright = width, height = images.sizes[row, 1:].tolist()
    stated = photo.width or width, photo.height or height
    turn = None
    if listed and images.names[row] != photo.file_name:  # The scan converted it.
        with Image.open(coco.root / photo.file_name) as image:
            turn = turn_of(image)
    as_upright, as_stored = _same_shape(stated, upright), _same_shape(stated, upright[::-1])
    if turn is not None and not (
        turn in MIRRORED and photo.width and photo.height and as_upright != as_stored
    ):
        raise Unusable(
            "EXIF turns it, and its size does not show whether its boxes were drawn before or "
            "after the turn: save it, without the EXIF orientation, as it was annotated"
        )
    if listed and turn is None and not as_upright:
        raise Unusable(f"it is {width}×{height}, but annotated as {stated[0]:g}×{stated[1]:g}")

    rows = np.array([(*o.bbox, o.category_id, bool(o.iscrowd)) for o in listed], np.float64)
    rows = rows.reshape(-1, 6)
    start, end = rows[:, :2] / stated, (rows[:, :2] + rows[:, 2:4]) / stated
    if turn is not None and as_stored:
        start, end, mirrored = start[:, ::-1], end[:, ::-1], MIRRORED[turn]
        start, end = np.where(mirrored, 1 - end, start), np.where(mirrored, 1 - start, end)
    return np.hstack([start, end, rows[:, 4:]])


def _same_shape(size: Any, other: Any) -> bool:
    """Images that were scaled since they were annotated still have the same fractions."""
    return math.isclose(size[0] * other[1], size[1] * other[0], rel_tol=0.01)


def _training(images: Images, objects: list[NDArray[np.float64]], notes: list[str]) -> Dataset:
    """Without crowds, which are no one object, and with the boxes cut to the image."""
    boxes, labels, empty, beyond, largest = [], [], 0, 0, 0.0
    for rows, size in zip(objects, images.sizes[:, 1:], strict=True):
        single = rows[rows[:, 5] == 0]
        inside = single[:, :4].clip(0, 1).astype(np.float32)
        whole = (inside[:, 2:] > inside[:, :2]).all(1)
        boxes.append(inside[whole])
        labels.append(single[whole, 4].astype(np.int64))
        empty += int((~whole).sum())
        beyond += int((abs(single[whole, :4] - inside[whole]) > 0.02).any(1).sum())
        largest = max(largest, ((boxes[-1][:, 2:] - boxes[-1][:, :2]) * size).max(initial=0))
    if largest < 1.01:
        raise UsageError(
            "No training image has a box larger than a pixel. A bbox is "
            "[left, top, width, height] in pixels, not in fractions."
        )
    if empty:
        notes.append(f"Not trained on: {units.counted(empty, 'box', 'boxes')} with no area.")
    if beyond:
        count = units.counted(beyond, "training box", "training boxes")
        notes.append(f"Cut {count} to the image. A bbox is [left, top, width, height].")
    ragged = {"boxes": Ragged.from_rows(boxes), "labels": Ragged.from_rows(labels)}
    return Dataset(images={"image": images}, ragged=ragged)


def _validation(images: Images, objects: list[NDArray[np.float64]]) -> Dataset:
    """With every object as it was annotated, as the standard evaluator takes them."""
    if all(rows[:, 5].all() for rows in objects):
        raise UsageError("No validation image has an object, so nothing can be scored. Add some.")
    ragged = {
        "boxes": Ragged.from_rows(rows[:, :4] for rows in objects),
        "labels": Ragged.from_rows(rows[:, 4].astype(np.int64) for rows in objects),
        "crowds": Ragged.from_rows(rows[:, 5].astype(np.uint8) for rows in objects),
    }
    return Dataset(images={"image": images}, arrays={"sides": images.sizes[:, 1:]}, ragged=ragged)

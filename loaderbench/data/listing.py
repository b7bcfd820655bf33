"""The files of a source with their labels, before any is read; and splitting or sampling them."""

import os
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from loaderbench.dataset import Integers, Names
from loaderbench.errors import UsageError

# HEIC is here so that such photos are named as unreadable, not passed over in silence.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".avif", ".heic", ".heif"),
)
TRAIN_NAMES = ("train", "training")
VAL_SPELLINGS = ("val", "valid", "validation")
VALIDATION_NAMES = (*VAL_SPELLINGS, "dev", "test", "testing", "eval", "evaluation")  # first found
VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Listing:
    """`train` and `validation` index `names` and `labels`, in class order."""

    root: Path
    names: Names
    labels: Integers
    classes: list[str]
    train: Integers
    validation: Integers
    notes: list[str] = field(default_factory=list)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def split_words(name: str) -> list[str]:
    """The names of splits within a longer name, such as `seg_train` or `TestSet`."""
    words = (word.lower().removesuffix("set") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name))
    return [word for word in words if word in (*TRAIN_NAMES, *VALIDATION_NAMES)]


def class_key(name: str) -> str:
    """Equal for spellings that differ in case, or in how the accents are encoded."""
    name = unicodedata.normalize("NFC", name)
    return name.casefold() if len(name) > 1 else name  # In handwriting, A and a are two classes.


def printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def split_by_seed(listing: Listing, seed: int) -> Listing:
    """Hold out a fifth of each class, but never its last image."""
    spare = len(listing.train) - len(listing.classes)
    if not spare:
        raise UsageError("Each class has one image, so none can be held out for validation.")
    count = min(spare, max(1, round(len(listing.train) * VALIDATION_SHARE)))
    held_out = _across_classes(listing.train, listing.labels, count, seed, keep_one=False)
    train = listing.train[~np.isin(listing.train, held_out)]
    note = f"No validation split: a fifth of each class was held out, by seed {seed}."
    return replace(listing, train=train, validation=held_out, notes=[*listing.notes, note])


def limited(listing: Listing, limit: int, seed: int) -> Listing:
    """`limit` training samples, and a quarter as many validation samples but at least 200."""
    if limit < len(listing.classes):
        raise UsageError(f"--limit {limit} is fewer than the {len(listing.classes)} classes.")
    train, validation = (
        _across_classes(indices, listing.labels, count, seed, keep_one=True)
        for indices, count in ((listing.train, limit), (listing.validation, max(200, limit // 4)))
    )
    return replace(listing, train=train, validation=validation)


def _across_classes(
    indices: Integers, labels: Integers, count: int, seed: int, *, keep_one: bool
) -> Integers:
    """A random `count` of `indices`, in order, with each class in proportion.

    With `keep_one`, every class is drawn from before any is drawn from twice. Without it, no class
    is emptied while another has two left.
    """
    rng = np.random.default_rng(seed)
    sizes = np.bincount(labels[indices])
    # A sample's turn is its random rank in its class, as a share of that class.
    turns = [(rng.permutation(size) + (not keep_one)) / size for size in sizes[sizes > 0]]
    chosen: Integers = indices[np.sort(np.argsort(np.concatenate(turns), kind="stable")[:count])]
    return chosen

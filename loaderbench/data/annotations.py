"""What the readers of JSON annotations share: finding the files, sampling, and leaving out."""

import codecs
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data.download import fetch_named
from loaderbench.data.generated import Generated
from loaderbench.data.listing import (
    TRAIN_NAMES,
    VALIDATION_NAMES,
    Listing,
    limited,
    printable,
    split_by_seed,
    split_words,
)
from loaderbench.data.origin import find_data
from loaderbench.data.scan import state_of
from loaderbench.dataset import Dataset, Integers, Names
from loaderbench.errors import UsageError

T = TypeVar("T")


def find_source(
    source: Source, generated: type[Generated], named: Sequence[str] = ()
) -> tuple[str, Path, bool]:
    """The data's name, its file or folder, and whether it is synthetic."""

    def fetch(name: str) -> Path:
        if name not in named:
            raise UsageError(f"{name} lacks the annotations that this workload needs.")
        return fetch_named(name, source)

    found, synthetic = find_data(source, generated, fetch)
    if found.matches or found.options:
        raise UsageError(f"Give one JSON file or folder, with no pattern or option: {found.name}")
    return printable(found.name), found.path, synthetic


def state_of_files(files: Sequence[Path]) -> str:
    """A digest that changes whenever one of the files does."""
    return state_of(replace(_one_class(len(files), 0), names=Names(map(str, files))))


def json_files(folder: Path) -> list[Path]:
    """Those in a folder and directly in its subfolders, less the hidden ones."""
    found = (f for depth in ("*", "*/*") for f in folder.glob(f"{depth}.[jJ][sS][oO][nN]"))
    return sorted(f for f in found if "/." not in f"/{f.relative_to(folder)}" and f.is_file())


def train_and_validation(folder: Path, files: list[Path], expected: str) -> list[Path]:
    """The training file and then, if there is one, the validation file, told apart by name."""
    if not files:
        raise UsageError(f"There is no JSON file in {folder}. {expected}")
    if len(files) == 1:
        return files
    names = {file: str(file.relative_to(folder)) for file in files}

    def named(*words: str) -> list[Path]:
        return [file for file in files if set(words) & set(split_words(names[file]))]

    train = named(*TRAIN_NAMES)
    others = ([file for file in named(word) if file not in train] for word in VALIDATION_NAMES)
    validation: list[Path] = next(filter(None, others), [])
    if len(train) != 1 or len(validation) > 1:
        shown = units.listed(list(names.values())[:8])
        raise UsageError(
            f"Cannot tell which of {shown} to train and validate on. Give one file, or a folder "
            'with one file (or link) that has "train" in its name and one that has "val" or "dev".'
        )
    return [*train, *validation]


def read_json(file: Path, type: type[T], expected: str) -> T:
    try:
        text = file.read_bytes().removeprefix(codecs.BOM_UTF8)
        return msgspec.json.decode(text, type=type, strict=False)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{file} has the wrong form: {error}. {expected}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{file} is not one JSON object in UTF-8: {error}. {expected}") from None


def held_out(count: int, seed: int) -> tuple[Integers, Integers]:
    """Two or more items as training and validation indices, by the rule for images."""
    listing = split_by_seed(_one_class(count, 0), seed)
    return listing.train, listing.validation


def sampled(train: int, validation: int, source: Source) -> tuple[Integers, Integers]:
    """The indices into each split that `--limit` keeps, by the rule for images."""
    listing = _one_class(train, validation)
    if source.limit and source.limit < train:
        listing = limited(listing, source.limit, source.seed)
    return listing.train, listing.validation - train


def _one_class(train: int, validation: int) -> Listing:
    every = np.arange(train + validation)
    return Listing(Path(), Names(), np.zeros_like(every), [""], every[:train], every[train:])


def save_splits(folder: Path, train: Dataset, validation: Dataset, images: str = "") -> str:
    """Save both, and return their fingerprint."""
    train.save(folder / "train")
    validation.save(folder / "validation")
    return fingerprint_of(train, validation, images)


def fingerprint_of(train: Dataset, validation: Dataset, images: str = "") -> str:
    """Of their numbers, and of the `images`' fingerprint."""
    fingerprint = hashlib.blake2b(images.encode(), digest_size=8)
    for data in (train, validation):
        fingerprint.update(repr((len(data), data.schema)).encode())
        parts = (part for rows in data.ragged.values() for part in (rows.ends, rows.values))
        for numbers in (*data.integers.values(), *data.arrays.values(), *parts):
            fingerprint.update(numbers.tobytes())
    return fingerprint.hexdigest()

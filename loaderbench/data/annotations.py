"""What the readers of JSON annotations share: finding the files, sampling, and leaving out."""

import codecs
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np

from loaderbench import specs, units
from loaderbench.contracts import Source
from loaderbench.data.download import fetch_named, is_named
from loaderbench.data.listing import (
    TRAIN_NAMES,
    VALIDATION_NAMES,
    Listing,
    limited,
    printable,
    split_by_seed,
    split_words,
)
from loaderbench.data.location import locate
from loaderbench.data.scan import state_of
from loaderbench.dataset import Dataset, Integers, Names
from loaderbench.errors import UsageError
from loaderbench.options import Configurable, configure, option, values_of
from loaderbench.plugins import code_digest, digest

T = TypeVar("T")


class Generated(Configurable, ABC):
    """What `--data synthetic` means to a reader: ordinary files, written once into the cache."""

    samples: Annotated[
        int, option("training samples; validation adds a quarter", ge=2, le=10**6)
    ] = 1200
    seed: Annotated[int, option("another seed gives other data", ge=0)] = 0

    @property
    def validation_samples(self) -> int:
        return max(2, min(self.samples // 4, 2000))

    @abstractmethod
    def write(self, folder: Path, source: Source) -> None: ...

    def folder(self, source: Source) -> Path:
        def make(folder: Path) -> int:
            self.write(folder, source)
            return self.samples

        key = f"synthetic-{digest(values_of(self), code_digest(type(self)))}"
        source.cache.get(key, f"synthetic data, {self.samples:,} samples", int, make)
        return source.cache.folder(key)


def find_source(
    source: Source, generated: type[Generated], named: Sequence[str] = ()
) -> tuple[str, Path, bool]:
    """The data's name, its file or folder, and whether it is synthetic."""
    location = source.location
    if location.partition("[")[0].strip() == "synthetic":
        spec = specs.parse(location)
        return spec.text, configure(generated, spec.name, spec.options).folder(source), True
    if is_named(location):
        if location not in named:
            raise UsageError(f"{location} lacks the annotations that this workload needs.")
        return location, fetch_named(location, source), False
    found = locate(location)
    if found.matches or found.options:
        raise UsageError(f"Give one JSON file or one folder, with no pattern or option: {location}")
    return printable(found.name), found.path, False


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
    """Save both, and return a fingerprint of their numbers and of the `images`' fingerprint."""
    fingerprint = hashlib.blake2b(images.encode(), digest_size=8)
    for split, data in (("train", train), ("validation", validation)):
        data.save(folder / split)
        fingerprint.update(repr((len(data), data.schema)).encode())
        parts = (part for rows in data.ragged.values() for part in (rows.ends, rows.values))
        for numbers in (*data.integers.values(), *data.arrays.values(), *parts):
            fingerprint.update(numbers.tobytes())
    return fingerprint.hexdigest()

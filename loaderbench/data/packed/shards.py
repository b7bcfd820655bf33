"""WebDataset shards: tar files in which a sample's files share a name, up to its first dot."""

import json
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from loaderbench.data.listing import is_image
from loaderbench.data.normalise import MAX_FILE_BYTES
from loaderbench.data.packed.reader import Fields, Reader, Rows, names_labels
from loaderbench.dataset import Integers
from loaderbench.errors import UsageError

MAX_LABEL_BYTES = 10_000_000
FILES_TO_CHOOSE_BY = 1000
UNPACK = "If it is an archive of a folder, unpack it first."

Sample = dict[str, tarfile.TarInfo]  # by extension


class Shards(Reader):
    errors = (OSError, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError)

    def __init__(self, first: Path, asked: Fields) -> None:
        super().__init__(first, asked)
        with tarfile.open(first) as tar:
            samples = [s for s in _samples(islice(tar, FILES_TO_CHOOSE_BY)) if _images(s)]
            if not samples:
                raise UsageError(
                    "it holds no images, as 1.jpg beside 1.cls in a WebDataset. " + UNPACK
                )
            sample = max(samples, key=len)
            fields = [name for name in sample if not is_image(f".{name}")]
            if "json" in sample and isinstance(keys := _json(tar, sample["json"]), dict):
                fields = [
                    *(name for name in fields if name != "json"),
                    *map("json.{}".format, keys),
                ]
        if not fields:
            raise UsageError(
                "its images have no .cls, .json or .txt files beside them, as a WebDataset's do. "
                + UNPACK
            )
        self.choose("image", _images(sample), _images(sample))
        likely = (
            [name for name in fields if name == "cls"]
            or [name for name in fields if name == "json.label"]
            or [name for name in fields if names_labels(name.removeprefix("json."))]
            or [name for name in fields if name in ("json", "txt")]
        )
        self._label = self.choose("label", likely, fields)

    def rows(self, file: Path) -> Rows:
        images, labels = [], {}
        with tarfile.open(file) as tar:
            # Read in passing, since a compressed file starts again to go back.
            for member in tar:
                if member.isfile() and _parts(member)[1] == self._label_extension:
                    labels[member] = self._read_label(tar, member)
            check_end(tar)
            samples = _samples(iter(tar))
        for sample in samples:
            # Chosen for each sample, since one may be a JPEG and the next a PNG.
            if found := _images(sample):
                label = sample.get(self._label_extension)
                extension = self.choose("image", found, found)
                images.append((sample[extension], label and labels[label]))
        places = np.array([(image.offset_data, image.size) for image, _ in images], np.int64)
        names = [image.name for image, _ in images]
        return Rows(names, [label for _, label in images], places.reshape(-1, 2))

    def images(self, file: Path, places: Integers) -> Iterator[bytes]:
        with tarfile.open(file) as tar:
            content = cast(IO[bytes], tar.fileobj)
            for offset, size in places:
                content.seek(offset)
                yield content.read(min(size, MAX_FILE_BYTES + 1))  # The scan leaves that out.

    @property
    def _label_extension(self) -> str:
        return "json" if self._label.startswith("json.") else self._label

    def _read_label(self, tar: tarfile.TarFile, member: tarfile.TarInfo) -> Any:
        if self._label_extension != "json":
            return _text(tar, member)
        value = _json(tar, member)
        return value.get(self._label.removeprefix("json.")) if isinstance(value, dict) else value


def is_shard(file: Path) -> bool:
    """Whether its images have labels beside them, which those in an archive of folders lack."""
    try:
        with tarfile.open(file) as tar:
            samples = _samples(islice(tar, FILES_TO_CHOOSE_BY))
    except Shards.errors:
        return False
    return any(0 < len(_images(sample)) < len(sample) for sample in samples)


def _parts(member: tarfile.TarInfo) -> tuple[str, str]:
    """A file's key and extension. A hidden file, such as macOS's `._1.jpg`, has neither."""
    folder, _, name = member.name.rpartition("/")
    stem, _, extension = name.partition(".")
    return (f"{folder}/{stem}", extension.lower()) if stem else ("", "")


def _samples(members: Iterator[tarfile.TarInfo]) -> list[Sample]:
    samples: list[Sample] = []
    latest: dict[str, Sample] = {}
    for member in members:
        key, extension = _parts(member)
        if member.isfile() and extension:
            if key not in latest or extension in latest[key]:  # A key may be used again.
                latest[key] = {}
                samples.append(latest[key])
            latest[key][extension] = member
    return samples


def _images(sample: Sample) -> list[str]:
    return [extension for extension in sample if is_image(f".{extension}")]


def _text(tar: tarfile.TarFile, member: tarfile.TarInfo) -> str:
    if member.size > MAX_LABEL_BYTES:
        raise UsageError(f"{member.name!r} is too large to be a label.")
    try:
        return cast(IO[bytes], tar.extractfile(member)).read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"the label {member.name!r} is not UTF-8 text.") from None


def _json(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Any:
    try:
        return json.loads(_text(tar, member))  # Python writes NaN, which msgspec refuses.
    except ValueError as error:
        raise UsageError(f"{member.name!r} is not JSON: {error}.") from None


def check_end(tar: tarfile.TarFile) -> None:
    """tarfile takes a damaged or missing header for the end, and would lose the rest in silence."""
    content = cast(IO[bytes], tar.fileobj)
    content.seek(tar.offset)
    if content.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it has no end marker")

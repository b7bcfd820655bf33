"""Reading every listed file once, so that all loaders get the same ids, labels and bytes."""

import hashlib
import os
import re
from array import array
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data.listing import Listing, printable
from loaderbench.data.normalise import Unusable, read_picture
from loaderbench.dataset import Dataset, Images, Integers, Names
from loaderbench.errors import UsageError
from loaderbench.host import chunks, map_over_cores
from loaderbench.records import DataFacts, LeftOut

MOST_LEFT_OUT = 0.1

# The name to read it by, its bytes, width and height, and a digest; or why it is unusable.
_Finding = tuple[str, tuple[int, int, int], bytes] | str


def state_of(listing: Listing) -> str:
    """A digest that changes whenever a listed file does. It reads no file."""
    state = hashlib.blake2b(repr((listing.root, listing.classes)).encode(), digest_size=16)
    for indices in (listing.train, listing.validation):
        state.update(listing.labels[indices].tobytes() + b"split")
        for name in map(listing.names.__getitem__, indices):
            try:
                stat = os.stat(os.path.join(listing.root, name))  # noqa: PTH116, PTH118
                # The change time gives away a new file that kept the old one's size and date.
                state.update(
                    f"{name!a} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}".encode()
                )
            except (OSError, ValueError):  # The latter for a NUL in a listed name.
                state.update(f"{name!a} missing".encode())
    return state.hexdigest()


def require_most(left_out: Sequence[LeftOut], total: int, noun: str) -> None:
    if len(left_out) > MOST_LEFT_OUT * total:
        examples = "".join(f"\n  {item.name}: {item.reason}" for item in left_out[:5])
        raise UsageError(
            f"Over a tenth of the {units.counted(total, noun)} cannot be used, so a result would "
            f"not stand for this data. Repair or remove them, starting with:{examples}"
        )


class Scan:
    """Writes the Datasets `train` and `validation`, and any converted files, into a folder."""

    def __init__(self, listing: Listing, source: Source, folder: Path) -> None:
        self._listing, self._source, self._folder = listing, source, folder
        self._fingerprint = hashlib.blake2b(digest_size=8)
        self._left_out: list[LeftOut] = []
        self._converted = 0
        self._total = len(listing.train) + len(listing.validation)
        self._done = 0

    def run(self, name: str, synthetic: bool, source_train: int) -> DataFacts:
        train = self._split("train", self._listing.train)
        notes = self._lost_classes(train)
        validation = self._split("validation", self._listing.validation)
        return DataFacts(
            name=name,
            synthetic=synthetic,
            fingerprint=self._fingerprint.hexdigest(),
            train=len(train),
            validation=len(validation),
            classes=self._listing.classes,
            size_bytes=train.size_bytes,
            source_train=source_train - (len(self._listing.train) - len(train)),
            converted=self._converted,
            left_out=self._left_out,
            notes=[*self._listing.notes, *notes],
        )

    def _split(self, split: str, indices: Integers) -> Dataset:
        names, sizes, labels = Names(), array("q"), array("q")
        self._fingerprint.update(split.encode())
        # Closed at once on an error, or the workers would read on through the whole source.
        with closing(self._findings(indices)) as findings:
            for index, finding in zip(indices, findings, strict=True):
                if isinstance(finding, str):
                    self._leave_out(self._listing.names[index], finding)
                    continue
                name, size, digest = finding
                names.append(name)
                sizes.extend(size)
                labels.append(self._listing.labels[index])
                self._converted += name != self._listing.names[index]
                self._fingerprint.update(digest + labels[-1:].tobytes())
        if not labels:
            raise UsageError(f"No {split} image is left: the source needs more readable images.")
        images = Images(str(self._listing.root), names, np.asarray(sizes).reshape(-1, 3))
        data = Dataset({"image": images}, {"label": np.asarray(labels)})
        data.save(self._folder / split)
        return data

    def _lost_classes(self, train: Dataset) -> list[str]:
        """A note on any class whose training images were all left out."""
        classes = self._listing.classes
        counts = np.bincount(train.integers["label"], minlength=len(classes))
        lost = [classes[label] for label in np.flatnonzero(counts == 0)]
        if not lost:
            return []
        note = f"No training image of {units.listed(lost)} can be used."
        if len(classes) - len(lost) < 2:
            raise UsageError(f"{note} That leaves one class. Repair them, or add others.")
        return [note]

    def _findings(self, indices: Integers) -> Generator[_Finding, None, None]:
        runs = chunks(len(indices))
        for found in map_over_cores(
            lambda run: [self._read(indices[i]) for i in runs[run]], len(runs)
        ):
            self._done += len(found)
            self._source.progress(f"{self._done:,} of {self._total:,} images")
            yield from found

    def _read(self, index: int) -> _Finding:
        name = self._listing.names[index]
        try:
            picture = read_picture(self._listing.root / name)
        except Unusable as error:
            return str(error)
        if picture.converted:
            self._source.cache.require_space(len(picture.encoded), f"Converting {name}")
            name = str(self._folder / f"converted-{index}")
            Path(name).write_bytes(picture.encoded)
        size = (len(picture.encoded), picture.width, picture.height)
        return name, size, hashlib.sha256(picture.encoded).digest()

    def _leave_out(self, name: str, reason: str) -> None:
        # A list may give absolute paths, which must not reach a published result.
        shown = ".../" + Path(name).name if re.match(r"([A-Za-z]:)?/", name) else name
        self._left_out.append(LeftOut(name=printable(shown), reason=reason))
        require_most(self._left_out, self._total, "image")

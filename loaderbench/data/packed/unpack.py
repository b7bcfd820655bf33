"""Listing packed files once, and unpacking the images that a run needs into the cache."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import msgspec
import numpy as np

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data.listing import Listing, printable
from loaderbench.data.location import Location
from loaderbench.data.packed import labels
from loaderbench.data.packed.files import reader_of, refuse_pickles, splits_of
from loaderbench.data.packed.reader import Fields, Reader, Rows
from loaderbench.dataset import Integers, Names
from loaderbench.errors import UsageError
from loaderbench.host import map_over_cores
from loaderbench.options import configure
from loaderbench.plugins import digest

BLOCK_BYTES = 4096  # what a file may take on disk beyond its size


class _Index(msgspec.Struct, frozen=True):
    classes: list[str]
    notes: list[str]


class Packed:
    """`listing` names every image, at the place where `unpacked` would put it."""

    def __init__(self, location: Location, files: list[Path], source: Source) -> None:
        self._location, self._files, self._source = location, files, source
        self._splits = splits_of(files)
        self._kind = _reader_class(files)
        asked = configure(Fields, "--data", location.options)
        self._first = min(
            files, key=lambda file: (self._splits[file] != "train", self._splits[file])
        )
        with self._reading(self._first):
            self._reader = self._kind(self._first, asked)

        # Not `code_digest`: an edit to the user's own files must not unpack everything again.
        code = [file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
        self._key = f"index-{digest(list(map(self._state, files)), location.options, code)}"
        label = f"index of {printable(location.name)}"
        index = source.cache.get(self._key, label, _Index, self._index)
        folder = source.cache.folder(self._key)
        with np.load(folder / "rows.npz") as rows:
            self._file_of, self._places = rows["file_of"], rows["places"]
            split = rows["train"], rows["validation"]
            names = Names.load(folder / "names")
            self.listing = Listing(
                folder, names, rows["labels"], index.classes, *split, index.notes
            )

    def unpacked(self, chosen: Listing) -> Listing:
        """The same listing, once its images are files."""
        cache = self._source.cache
        key, rows = self._item(self.listing)
        if cache.find(key, int) is None:  # All the images serve any sample of them.
            key, rows = self._item(chosen)
            label = f"{units.counted(len(rows), 'image')} from {printable(self._location.name)}"
            cache.get(key, label, int, lambda folder: self._unpack(rows, folder))
        return replace(chosen, root=cache.folder(key))

    def _item(self, listing: Listing) -> tuple[str, Integers]:
        rows = np.union1d(listing.train, listing.validation)
        return f"unpacked-{digest(self._key, hashlib.blake2b(rows.tobytes()).digest())}", rows

    def _state(self, file: Path) -> tuple[Path, int, int, int]:
        with self._reading(file):
            stat = file.stat()
        return file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    def _index(self, folder: Path) -> _Index:
        files = self._files

        def read(number: int) -> tuple[Rows, list[str]]:
            with self._reading(files[number]):
                rows = self._reader.rows(files[number])
                return rows, labels.label_texts(rows)

        texts, splits, originals, places = [], [], [], []
        declared: list[str] = []
        names = Names()
        for number, (rows, own_texts) in enumerate(map_over_cores(read, len(files))):
            file = files[number]
            self._source.progress(f"listed {number + 1:,} of {len(files):,} files")
            texts += own_texts
            splits += labels.row_splits(rows, self._splits[file])
            originals += rows.names
            places.append(rows.places)
            declared = rows.classes if file == self._first else declared
            # These name any image that is left out. Nothing from within a file leads elsewhere.
            prefix = f"{number}-{_plain(file.name)}"
            for row, name in enumerate(rows.names):
                names.append(f"{prefix}/{row}-{_plain(name)}" if name else f"{prefix}/{row}")
        with self._reading(self._location.path):
            labelled = labels.number(texts, splits, originals, declared)
        names.save(folder / "names")
        np.savez(
            folder / "rows.npz",
            file_of=np.repeat(np.arange(len(files)), list(map(len, places))),
            places=np.concatenate(places),
            labels=labelled.labels,
            train=labelled.train,
            validation=labelled.validation,
        )
        return _Index(labelled.classes, [*self._reader.notes, *labelled.notes])

    def _unpack(self, rows: Integers, folder: Path) -> int:
        needed = int(self._places[rows, 1].sum()) + BLOCK_BYTES * len(rows)
        purpose = f"Unpacking {len(rows):,} images (--limit takes fewer)"
        self._source.cache.require_space(needed, purpose)
        by_file = np.split(rows, np.flatnonzero(np.diff(self._file_of[rows])) + 1)

        def write(number: int) -> int:
            own = by_file[number]
            own = own[np.argsort(self._places[own, 0])]
            (folder / self.listing.names[own[0]]).parent.mkdir()
            for row, image in zip(own, self._images(own), strict=True):
                _save(image, folder / self.listing.names[row])
            return len(own)

        done = 0
        self._source.progress(f"unpacking {len(rows):,} images")
        for count in map_over_cores(write, len(by_file)):
            done += count
            self._source.progress(f"unpacked {done:,} of {len(rows):,} images")
        return done

    def _images(self, rows: Integers) -> Iterator[bytes | Path]:
        file = self._files[self._file_of[rows[0]]]
        with self._reading(file):
            yield from self._reader.images(file, self._places[rows])

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        except self._kind.errors as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":.")
            raise UsageError(f"Cannot read {path}: {cause}. Replace or remove it.") from None


def _reader_class(files: list[Path]) -> type[Reader]:
    refuse_pickles(files)
    name = reader_of(files[0].name)
    if odd := [file for file in files if not name or reader_of(file.name) != name]:
        raise UsageError(f"A pattern must match only tables or only tar files, not {odd[0]}.")
    try:
        reader: type[Reader] = resolve_name(str(name))
    except ModuleNotFoundError as error:
        raise UsageError(f'To read {files[0].name}, run "pip install {error.name}".') from None
    return reader


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name[-80:], flags=re.ASCII)


def _save(image: bytes | Path, file: Path) -> None:
    if isinstance(image, Path):
        with suppress(OSError, ValueError):  # The scan then names it as missing.
            file.symlink_to(image)
        return
    try:
        file.write_bytes(image)
    except OSError as error:
        raise UsageError(f"Cannot unpack: {error.strerror}. Use another --cache-dir.") from None

"""A list of samples with a schema, held in flat arrays so that forked workers share it."""

import math
import os
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from loaderbench.errors import UsageError

Kind = Literal["image", "integer", "array", "ragged"]
Integers = NDArray[np.int64]
QUICK_PIXELS = 100e6


class Field(NamedTuple):
    """`shape` is that of a sample's array or, for a ragged field, of each item in a sample."""

    kind: Kind
    dtype: str = "int64"
    shape: tuple[int, ...] = ()

    @property
    def item_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize * math.prod(self.shape)


Schema = dict[str, Field]


class Names(Sequence[str]):
    """File names packed end to end: 8 bytes a name on top of its text, against 57 in a list."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._text: Any = bytearray()
        self._ends: Any = array("q", [0])
        for name in names:
            self.append(name)

    def append(self, name: str) -> None:
        self._text += os.fsencode(name)
        self._ends.append(len(self._text))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[i] for i in at]
        return os.fsdecode(bytes(self._text[self._ends[at] : self._ends[at + 1]]))

    def save(self, stem: Path) -> None:
        np.save(f"{stem}.text.npy", np.frombuffer(self._text, np.uint8))
        np.save(f"{stem}.ends.npy", np.frombuffer(self._ends, np.int64))

    @classmethod
    def load(cls, stem: Path) -> Self:
        names = cls()
        names._text, names._ends = _mapped(f"{stem}.text.npy"), _mapped(f"{stem}.ends.npy")
        return names


@dataclass(frozen=True)
class Images:
    """A column of upright JPEG or PNG files, grey or RGB. An item is a file's bytes."""

    root: str
    names: Names
    sizes: Integers  # a row an image: bytes, width, height

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> bytes:
        return self.path(index).read_bytes()

    def path(self, index: int) -> Path:
        return Path(self.root, self.names[index])

    @property
    def pixels(self) -> Integers:
        return self.sizes[:, 1] * self.sizes[:, 2]

    def take(self, indices: Integers) -> "Images":
        return Images(self.root, Names(self.names[i] for i in indices), self.sizes[indices])


@dataclass(frozen=True)
class Ragged:
    """A column of arrays whose first dimensions differ, end to end. A row may be empty."""

    values: NDArray[Any]
    ends: Integers  # Row i is values[ends[i] : ends[i + 1]].

    @classmethod
    def from_rows(cls, rows: Iterable[NDArray[Any]]) -> Self:
        arrays = [np.asarray(row) for row in rows]
        # An empty row has no say in the type or shape: `np.array([])` is a flat float64.
        filled = [row for row in arrays if len(row)] or arrays[:1] or [np.empty(0, np.int64)]
        if len(forms := {f"{row.dtype} of shape {row.shape[1:]}" for row in filled}) > 1:
            found = " and ".join(sorted(forms))
            raise UsageError(f"The items of a ragged field must be alike, but there are {found}.")
        return cls(np.concatenate(filled), np.cumsum([0, *map(len, arrays)], dtype=np.int64))

    def __len__(self) -> int:
        return len(self.ends) - 1

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(len(self))[index]
        return self.values[self.ends[index] : self.ends[index + 1]]

    @property
    def lengths(self) -> Integers:
        return np.diff(self.ends)

    def take(self, indices: Integers) -> "Ragged":
        starts = self.ends[:-1][indices]
        lengths = self.ends[1:][indices] - starts
        ends = np.concatenate([[0], np.cumsum(lengths)])
        places = np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])
        return Ragged(self.values[places], ends)

    def padded(self) -> NDArray[Any]:
        """As in a batch: filled with zeros to the longest row, and at least one item wide."""
        lengths = self.lengths
        width = int(lengths.max(initial=1))
        rows = np.zeros((len(self), width, *self.values.shape[1:]), self.values.dtype)
        rows[np.arange(width) < lengths[:, None]] = self.values
        return rows

    def save(self, stem: Path) -> None:
        np.save(f"{stem}.values.npy", self.values)
        np.save(f"{stem}.ends.npy", self.ends)

    @classmethod
    def load(cls, stem: Path) -> Self:
        return cls(_mapped(f"{stem}.values.npy"), _mapped(f"{stem}.ends.npy"))


@dataclass(frozen=True)
class Dataset:
    """`data[i]` is a dict of `id` (which is `i`) and each field: int, array or file bytes."""

    images: Mapping[str, Images] = field(default_factory=dict)
    integers: Mapping[str, Integers] = field(default_factory=dict)
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    ragged: Mapping[str, Ragged] = field(default_factory=dict)

    def __post_init__(self) -> None:
        lengths = (f"{name}_length" for name in (*self.arrays, *self.ragged, *self.images))
        _check_names(["id", *(name for name, _ in self._columns), *lengths])
        if len({len(column) for _, column in self._columns}) != 1:
            counts = ", ".join(f"{name} has {len(column):,}" for name, column in self._columns)
            raise UsageError(
                f"A Dataset needs fields with equally many samples: {counts or 'none'}."
            )
        for name, column in self.integers.items():
            if column.ndim != 1 or column.dtype.kind not in "biu":
                raise UsageError(f'"{name}" is not one integer a sample. Put it in `arrays`.')
        for name, found in self.schema.items():
            if not re.fullmatch(r"bool|u?int\d+|float(16|32|64)", found.dtype):
                raise UsageError(f'"{name}" holds {found.dtype}. Convert it to plain numbers.')
            if 0 in found.shape:
                raise UsageError(f'"{name}" has the shape {found.shape}, which holds nothing.')

    @cached_property
    def _columns(self) -> list[tuple[str, Any]]:
        kinds = (self.integers, self.arrays, self.ragged, self.images)
        return [column for kind in kinds for column in kind.items()]

    @property
    def schema(self) -> Schema:
        """Each field, `id` included, in the order of a sample's."""
        schema = dict.fromkeys(["id", *self.integers], Field("integer"))
        for name, rows in self.arrays.items():
            schema[name] = Field("array", str(rows.dtype), rows.shape[1:])
        for name, column in self.ragged.items():
            schema[name] = Field("ragged", str(column.values.dtype), column.values.shape[1:])
        return schema | dict.fromkeys(self.images, Field("image", "uint8"))

    @property
    def size_bytes(self) -> int:
        """Of the image files and of the numbers."""
        numbers = [*self.integers.values(), *self.arrays.values()]
        numbers += [column.values for column in self.ragged.values()]
        files = sum(int(column.sizes[:, 0].sum()) for column in self.images.values())
        return files + sum(column.nbytes for column in numbers)

    @property
    def counts(self) -> dict[str, Integers]:
        """The integers that a batch holds beside `id`: the fields, and each ragged one's length."""
        return {**self.integers, **{f"{n}_length": rows.lengths for n, rows in self.ragged.items()}}

    def __len__(self) -> int:
        return len(self._columns[0][1])

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = range(len(self))[index]
        sample = {"id": index, **{name: column[index] for name, column in self._columns}}
        return sample | {name: int(sample[name]) for name in self.integers}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    def columns(self, indices: Iterable[int]) -> dict[str, list[Any]]:
        """Some samples as a list a field."""
        samples = [self[index] for index in indices]
        return {name: [sample[name] for sample in samples] for name in self.schema}

    def affordable(self, indices: Integers, fewest: int) -> Integers:
        """As many of these as are quick to decode, but no fewer than `fewest`."""
        pixels = sum((c.pixels[indices] for c in self.images.values()), np.zeros(len(indices)))
        return indices[: max(fewest, int((np.cumsum(pixels) <= QUICK_PIXELS).sum()))]

    def take(self, indices: Iterable[int]) -> "Dataset":
        """These samples, numbered anew."""
        rows = np.fromiter(indices, np.int64)
        return Dataset(
            {name: column.take(rows) for name, column in self.images.items()},
            {name: column[rows] for name, column in self.integers.items()},
            {name: column[rows] for name, column in self.arrays.items()},
            {name: column.take(rows) for name, column in self.ragged.items()},
        )

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name, column in self.images.items():
            column.names.save(folder / name)
            np.save(folder / f"{name}.npy", column.sizes)
        for name, numbers in {**self.integers, **self.arrays}.items():
            np.save(folder / f"{name}.npy", numbers)
        for name, rows in self.ragged.items():
            rows.save(folder / name)
        roots = {name: os.fsencode(column.root) for name, column in self.images.items()}
        fields = [roots, list(self.integers), list(self.arrays), list(self.ragged)]
        (folder / "fields").write_bytes(msgspec.msgpack.encode(fields))

    @classmethod
    def load(cls, location: str | Path) -> Self:
        folder = Path(location)
        roots, integers, arrays, ragged = msgspec.msgpack.decode((folder / "fields").read_bytes())
        images = {
            name: Images(
                os.fsdecode(root), Names.load(folder / name), _mapped(folder / f"{name}.npy")
            )
            for name, root in roots.items()
        }
        return cls(
            images,
            {name: _mapped(folder / f"{name}.npy") for name in integers},
            {name: _mapped(folder / f"{name}.npy") for name in arrays},
            {name: Ragged.load(folder / name) for name in ragged},
        )


def _check_names(names: list[str]) -> None:
    """They become file names, and keys in formats that ignore case or split at a dot."""
    for number, name in enumerate(names):
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise UsageError(f'Name the field "{name}" with a letter, then letters, digits or _.')
        if name.lower() in map(str.lower, names[:number]):
            raise UsageError(f'The name "{name}" is taken, or means a length. Rename that field.')


def _mapped(file: str | Path) -> NDArray[Any]:
    # A plain view: indexing a np.memmap costs ten times as much.
    return np.asarray(np.load(file, mmap_mode="r"))

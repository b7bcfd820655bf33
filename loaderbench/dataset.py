"""A list of samples with a schema, held in flat arrays so that forked workers share it."""

import os
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

Kind = Literal["image", "integer"]
Schema = dict[str, Kind]
Integers = NDArray[np.int64]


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


@dataclass(frozen=True)
class Dataset:
    """`data[i]` is a dict of `id` (which is `i`) and each field: bytes for an image, or an int."""

    images: Mapping[str, Images]
    integers: Mapping[str, Integers]

    @property
    def schema(self) -> Schema:
        """Each field's kind, `id` included."""
        schema: Schema = dict.fromkeys(["id", *self.integers], "integer")
        schema.update(dict.fromkeys(self.images, "image"))
        return schema

    @property
    def size_bytes(self) -> int:
        return sum(int(column.sizes[:, 0].sum()) for column in self.images.values())

    def __len__(self) -> int:
        columns: list[Sized] = [*self.images.values(), *self.integers.values()]
        return len(columns[0])

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = range(len(self))[index]
        numbers = {name: int(column[index]) for name, column in self.integers.items()}
        return {"id": index, **numbers, **{name: c[index] for name, c in self.images.items()}}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    def columns(self, indices: Iterable[int]) -> dict[str, list[Any]]:
        """Some samples as a list a field."""
        samples = [self[index] for index in indices]
        return {name: [sample[name] for sample in samples] for name in self.schema}

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name, column in self.images.items():
            column.names.save(folder / name)
            np.save(folder / f"{name}.npy", column.sizes)
        for name, numbers in self.integers.items():
            np.save(folder / f"{name}.npy", numbers)
        roots = {name: os.fsencode(column.root) for name, column in self.images.items()}
        (folder / "fields").write_bytes(msgspec.msgpack.encode([roots, list(self.integers)]))

    @classmethod
    def load(cls, location: str | Path) -> Self:
        folder = Path(location)
        roots, integers = msgspec.msgpack.decode((folder / "fields").read_bytes())
        images = {
            name: Images(
                os.fsdecode(root), Names.load(folder / name), _mapped(folder / f"{name}.npy")
            )
            for name, root in roots.items()
        }
        return cls(images, {name: _mapped(folder / f"{name}.npy") for name in integers})


def _mapped(file: str | Path) -> NDArray[Any]:
    # A plain view: indexing a np.memmap costs ten times as much.
    return np.asarray(np.load(file, mmap_mode="r"))

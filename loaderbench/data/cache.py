"""Folders that are costly to make and safe to lose, shared between runs."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

import msgspec
import platformdirs
from filelock import FileLock

from loaderbench import units
from loaderbench.errors import UsageError

T = TypeVar("T")

# Written first. Only a folder that holds this file is ever deleted.
LABEL = "loaderbench-label.txt"
# Written last. Only a folder that holds this file is ever trusted.
DONE = "done.json"


class _Done(msgspec.Struct):
    size_bytes: int
    value: msgspec.Raw


class Item(msgspec.Struct, frozen=True):
    folder: Path
    label: str
    size_bytes: int
    complete: bool


class Cache(msgspec.Struct, frozen=True):
    root: str

    @classmethod
    def at(cls, folder: str | None) -> Self:
        chosen = folder or os.environ.get("LOADERBENCH_CACHE")
        return cls(
            str(Path(chosen or platformdirs.user_cache_dir("loaderbench")).expanduser().resolve())
        )

    def folder(self, key: str) -> Path:
        """Where the files of an item are, or will be."""
        return Path(self.root, key, "files")

    def find(self, key: str, type: type[T]) -> T | None:
        """The item's value, unless it is absent, unfinished or has lost or gained bytes."""
        try:
            done = msgspec.json.decode(Path(self.root, key, DONE).read_bytes(), type=_Done)
            value = msgspec.json.decode(done.value, type=type)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return value if done.size_bytes == folder_bytes(self.folder(key)) else None

    def get(self, key: str, label: str, type: type[T], make: Callable[[Path], T]) -> T:
        """The item's value, after `make` has filled its folder if no run has done so yet."""
        item = Path(self.root, key)
        item.mkdir(parents=True, exist_ok=True)
        with FileLock(item / "lock"):
            if (found := self.find(key, type)) is not None:
                return found
            (item / LABEL).write_text(label, "utf-8", errors="replace")
            (item / DONE).unlink(missing_ok=True)
            self._discard_unfinished(key)
            self.folder(key).mkdir()
            try:
                value = make(self.folder(key))
            except BaseException:
                self._discard_unfinished(key)  # It may be what filled the disk.
                raise
            # On disk before it is trusted. Unwritten pages would also disturb the first trials.
            os.sync()
            done = _Done(folder_bytes(self.folder(key)), msgspec.Raw(msgspec.json.encode(value)))
            (item / DONE).write_bytes(msgspec.json.encode(done))
            return value

    def _discard_unfinished(self, key: str) -> None:
        if not Path(self.root, key, DONE).exists():
            shutil.rmtree(self.folder(key), ignore_errors=True)

    def release(self, key: str) -> None:
        """Free the space of a build that failed, unless another run has taken it up."""
        if not Path(self.root, key, LABEL).exists():
            return
        lock = FileLock(Path(self.root, key, "lock"))
        try:
            with lock.acquire(blocking=False):
                self._discard_unfinished(key)
        except TimeoutError:
            return

    def require_space(self, needed_bytes: float, purpose: str) -> None:
        free = shutil.disk_usage(self.root).free
        if needed_bytes > free:
            raise UsageError(
                f"{purpose} needs about {units.size(needed_bytes)} of disk, and the cache has "
                f'{units.size(free)} free. Use --cache-dir, or run "loaderbench cache clear".'
            )

    @contextmanager
    def in_use(self, *, exclusive: bool = False) -> Iterator[None]:
        """Any number of runs may hold the cache at once; clearing it needs it alone."""
        try:
            Path(self.root).mkdir(parents=True, exist_ok=True)
            lock = Path(self.root, "loaderbench.lock").open("a+")  # noqa: SIM115
        except OSError as error:
            raise UsageError(f"Cannot use {self.root} as the cache: {error.strerror}.") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
            except BlockingIOError:
                raise UsageError("A run is using the cache. Clear it when that ends.") from None
            yield

    def items(self) -> list[Item]:
        labels = sorted(Path(self.root).glob(f"*/{LABEL}"))
        return [
            Item(folder, label.read_text("utf-8"), _own_bytes(folder), (folder / DONE).exists())
            for label in labels
            if not (folder := label.parent).is_symlink()
        ]

    def clear(self) -> list[Item]:
        with self.in_use(exclusive=True):
            items = self.items()
            for item in items:
                (item.folder / DONE).unlink(missing_ok=True)
                self._discard_unfinished(item.folder.name)
                shutil.rmtree(item.folder)
        return items


def files_in(folder: str | Path) -> Iterator[str]:
    """Every file below a folder, by name within each subfolder."""
    for parent, subfolders, names in os.walk(folder):
        subfolders.sort()
        yield from (f"{parent}/{name}" for name in sorted(names))


def folder_bytes(folder: Path) -> int:
    """A link counts as the file that it leads to."""
    return _total_bytes(folder, os.stat)


def _own_bytes(folder: Path) -> int:
    """What deleting the folder would free: not the source's files, which a copy may link to."""
    return _total_bytes(folder, os.lstat)


def _total_bytes(folder: Path, stat: Callable[[str], os.stat_result]) -> int:
    total = 0
    for file in files_in(folder):
        try:
            total += stat(file).st_size
        except OSError:  # Its writer is still at work, or it is a link that leads nowhere.
            continue
    return total

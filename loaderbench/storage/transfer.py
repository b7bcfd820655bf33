"""Many objects at once: listing them, spreading work over threads, and downloading."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import S3Store

T = TypeVar("T")
Progress = Callable[[], None]

THREADS = 32
PART_BYTES = 8 * 2**20
PIECE_BYTES = 2**18


class Stored(NamedTuple):
    name: str
    size_bytes: int
    etag: str

    @classmethod
    def of(cls, meta: ObjectMeta) -> Self:
        return cls(meta["path"], meta["size"], (meta["e_tag"] or "").strip('"'))


def list_objects(store: S3Store, folder: str, progress: Progress) -> dict[str, Stored]:
    """By their names within `folder`."""
    found: dict[str, Stored] = {}
    prefix = f"{folder}/".lstrip("/")
    for page in store.list(folder or None, chunk_size=1000):
        inside = (Stored.of(meta) for meta in page if meta["path"].startswith(prefix))
        found |= {stored.name.removeprefix(prefix): stored for stored in inside}
        progress()
    return found


def in_threads(
    work: Callable[[T, Progress], None],
    items: Iterable[T],
    progress: Progress,
    threads: int = THREADS,
) -> None:
    """`work` calls its second argument as it gets on, which stops it once another has failed."""
    lock, stopped, waiting = threading.Lock(), threading.Event(), iter(items)

    def beat() -> None:
        if stopped.is_set():
            raise CancelledError
        with lock:
            progress()

    def take() -> T | None:
        with lock:
            return next(waiting, None)

    def serve() -> None:
        while (item := take()) is not None:
            work(item, beat)
            beat()

    with ThreadPoolExecutor(threads) as pool:
        try:
            served = [pool.submit(serve) for _ in range(threads)]
            for ended in wait(served, return_when=FIRST_EXCEPTION).done:
                ended.result()
        finally:
            stopped.set()


def fetch_objects(store: S3Store, files: Mapping[Path, Stored], progress: Progress) -> None:
    def parts() -> Iterator[tuple[Path, int]]:
        for file, stored in files.items():
            yield from ((file, start) for start in range(0, stored.size_bytes or 1, PART_BYTES))

    def fetch(part: tuple[Path, int], beat: Progress) -> None:
        file, start = part
        name, size, etag = files[file]
        file.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as target:
            if size:
                target.seek(start)
                span = (start, min(size, start + PART_BYTES))
                found = store.get(name, options={"range": span, "if_match": f'"{etag}"'})
                for piece in found.stream(PIECE_BYTES):
                    target.write(piece)
                    beat()

    in_threads(fetch, parts(), progress)

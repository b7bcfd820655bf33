"""Many objects at once: listing them, spreading work over threads, and downloading."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from loaderbench.storage.session import PIECE_BYTES, Session

T = TypeVar("T")
Progress = Callable[[], None]

THREADS = 32
PART_BYTES = 8 * 2**20


class Stored(NamedTuple):
    name: str
    size_bytes: int
    etag: str


def parsed(document: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(document)
    except ElementTree.ParseError:
        raise ConnectionError("the answer is not that of an S3 server") from None


def list_objects(session: Session, prefix: str, progress: Progress) -> dict[str, Stored]:
    """By the rest of their names after `prefix`."""
    query = {"list-type": "2", "prefix": prefix, "encoding-type": "url"}
    found = {}
    while True:
        page = parsed(session.send("GET", "", query).check().document)
        encoded = page.findtext("{*}EncodingType") == "url"
        for entry in page.iterfind("{*}Contents"):
            name, size, etag = (
                entry.findtext(f"{{*}}{tag}", "") for tag in ("Key", "Size", "ETag")
            )
            name = unquote_plus(name) if encoded else name
            found[name.removeprefix(prefix)] = Stored(name, int(size), etag.strip('"'))
        progress()
        if page.findtext("{*}IsTruncated") != "true":
            return found
        if not (token := page.findtext("{*}NextContinuationToken")):
            raise ConnectionError("the server cut a listing short")
        query["continuation-token"] = token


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


def fetch_objects(session: Session, files: Mapping[Path, Stored], progress: Progress) -> None:
    def parts() -> Iterator[tuple[Path, int]]:
        for file, stored in files.items():
            yield from ((file, start) for start in range(0, stored.size_bytes or 1, PART_BYTES))

    def fetch(part: tuple[Path, int], beat: Progress) -> None:
        file, start = part
        name, size, etag = files[file]
        end = min(size, start + PART_BYTES)
        file.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as target:
            if not size:
                return
            target.seek(start)
            headers = {"range": f"bytes={start}-{end - 1}", "if-match": f'"{etag}"'}
            piece = memoryview(bytearray(min(size, PIECE_BYTES)))
            with session.send("GET", name, headers=headers) as reply:
                if reply.check().left != end - start:
                    raise ConnectionError(f"the server sent another part of {name} than was asked")
                while count := reply.readinto(piece):
                    target.write(piece[:count])
                    beat()

    in_threads(fetch, parts(), progress)

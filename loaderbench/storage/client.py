"""Plain reads of `s3://` addresses through obstore, for libraries that have no S3 client.

A read is retried and resumed, and gives every byte or raises. The endpoint and the keys come from
the AWS variables. Any thread may read, but obstore cannot run in a fork of a process that has.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from loaderbench.contracts import Copy
from loaderbench.storage.transfer import Progress, fetch_objects, list_objects

if TYPE_CHECKING:
    from obstore.store import ClientConfig, S3Store

IN_FLIGHT = 64  # reads that one caller should have under way
THREAD = "loaderbench-s3"

_starting = threading.Lock()


def import_client() -> None:
    """Before the clock starts. It is safe to fork after this."""
    import_module("obstore.store")


def begin(url: str, span: range | None = None) -> Callable[[], bytes]:
    """Start to read an object, or a span of it. The function waits for the bytes.

    A span may reach past the object's end, but must start within it.
    """
    with _starting:
        loop, (store, name) = _loop(), _locate(url)
    return asyncio.run_coroutine_threadsafe(_get(store, name, span), loop).result


def download(copy: Copy, folder: Path, progress: Progress) -> None:
    store, prefix = _locate(copy.location)
    stored = list_objects(store, prefix, progress)
    if missing := next((file for file in copy.files if file not in stored), None):
        raise FileNotFoundError(f"{copy.location} has lost {missing}. Run again to upload it.")
    fetch_objects(store, {folder / file: stored[file] for file in copy.files}, progress)


async def _get(store: S3Store, name: str, span: range | None) -> bytes:
    if span is None:
        return (await (await store.get_async(name)).bytes_async()).to_bytes()
    return (await store.get_range_async(name, start=span.start, end=span.stop)).to_bytes()


def _locate(url: str) -> tuple[S3Store, str]:
    if _first_reader() != os.getpid():  # It would wait for ever on its parent's threads.
        raise RuntimeError("obstore cannot read in a fork of a process that has already used it")
    bucket, _, name = url.removeprefix("s3://").partition("/")
    return _store(bucket), name


@cache
def _first_reader() -> int:
    return os.getpid()


@cache
def _store(bucket: str) -> S3Store:
    from obstore.store import S3Store

    # Its default gives a whole read 30 s, which a capped line may not allow.
    options: ClientConfig = {"allow_http": True, "timeout": "1h", "read_timeout": "2m"}
    return S3Store(bucket, client_options=options)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    # Or each of a loader's workers would start a thread for every core.
    os.environ.setdefault("TOKIO_WORKER_THREADS", "1")
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=THREAD, daemon=True).start()
    return loop

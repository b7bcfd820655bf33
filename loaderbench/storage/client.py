"""Plain reads of `s3://` addresses, for libraries that have no S3 client of their own.

Safe in any thread and after a fork, and leaves no thread behind. A read is retried and resumed,
and gives every byte or raises OSError. The endpoint and the keys come from the AWS variables.
"""

import io
import os
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from loaderbench.contracts import Copy
from loaderbench.storage.session import PIECE_BYTES, Reply, Session
from loaderbench.storage.signing import Keys, endpoint_of
from loaderbench.storage.transfer import Progress, fetch_objects, list_objects

IN_FLIGHT = 64  # requests of one call


def import_client() -> None:
    """Import what the first read would, before the clock starts."""
    import_module("encodings.idna")


def read(url: str) -> bytes:
    return read_many([url])[0]


def read_many(urls: Iterable[str]) -> list[bytes]:
    """Requests go out ahead, each on its own connection, so that their waits overlap."""
    under_way: deque[Reply] = deque()
    contents = []
    for url in urls:
        if len(under_way) == IN_FLIGHT:
            contents.append(under_way.popleft().readall())
        under_way.append(_get(url))
    return contents + [reply.readall() for reply in under_way]


def open_stream(url: str) -> io.BufferedReader:
    """Returns at once. The kernel reads ahead, so opening the next file early hides its wait."""
    return io.BufferedReader(_get(url), PIECE_BYTES)


def download(copy: Copy, folder: Path, progress: Progress) -> None:
    session, prefix = _locate(copy.location)
    stored = list_objects(session, f"{prefix}/", progress)
    if missing := next((file for file in copy.files if file not in stored), None):
        raise FileNotFoundError(f"{copy.location} has lost {missing}. Run again to upload it.")
    fetch_objects(session, {folder / file: stored[file] for file in copy.files}, progress)


def _get(url: str) -> Reply:
    session, name = _locate(url)
    return session.send("GET", name)


def _locate(url: str) -> tuple[Session, str]:
    bucket, _, name = url.removeprefix("s3://").partition("/")
    if not url.startswith("s3://") or not name:
        raise ValueError(f"{url} is not of the form s3://bucket/name")
    server = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return _session(os.getpid(), server, bucket), name


@lru_cache(maxsize=8)
def _session(pid: int, server: str | None, bucket: str) -> Session:
    """One a process, since a forked worker must not use its parent's connections."""
    variables = os.environ
    keys = Keys(
        variables["AWS_ACCESS_KEY_ID"],
        variables["AWS_SECRET_ACCESS_KEY"],
        variables.get("AWS_SESSION_TOKEN"),
    )
    region = variables.get("AWS_REGION", "us-east-1")
    return Session(endpoint_of(bucket, server, region), lambda: keys)

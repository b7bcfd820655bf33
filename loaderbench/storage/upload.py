"""Putting a copy into the bucket, under a name that its contents decide."""

from __future__ import annotations

import contextlib
import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from loaderbench.data.cache import files_in
from loaderbench.storage.account import explained, open_bucket
from loaderbench.storage.address import Bucket
from loaderbench.storage.names import is_plain
from loaderbench.storage.transfer import PART_BYTES, Progress, Stored, in_threads, list_objects

if TYPE_CHECKING:
    from obstore.store import S3Store

MAX_PARTS = 10_000  # S3's limit
PARTS_AT_ONCE = 8  # of one file


@dataclass
class _File:
    path: Path
    name: str
    size_bytes: int
    digests: list[bytes] = field(default_factory=list)  # MD5, of each part

    @property
    def part_bytes(self) -> int:
        return max(PART_BYTES, math.ceil(self.size_bytes / MAX_PARTS))

    @property
    def etag(self) -> str:
        """As S3 works it out."""
        if len(self.digests) == 1:
            return self.digests[0].hex()
        return f"{_md5(b''.join(self.digests)).hex()}-{len(self.digests)}"

    def part(self, index: int) -> bytes:
        start = index * self.part_bytes
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(min(self.part_bytes, self.size_bytes - start))


def check_bucket(bucket: Bucket) -> None:
    open_bucket(bucket.name, bucket.own_prefix)


def upload(bucket: Bucket, folder: Path, key: str, progress: Progress) -> str:
    """Send what the bucket lacks of `folder`, and return its location there.

    Copies that differ never share a location, so machines that upload at once either write the
    same bytes or keep apart.
    """
    if not is_plain(key):
        raise ValueError(f"{key!r} cannot name an upload")
    account = open_bucket(bucket.name, bucket.own_prefix)
    with explained(f"Cannot upload to {bucket.url}"):
        files = _summed(folder, progress)
        contents = msgspec.json.encode([(ascii(file.name), file.etag) for file in files])
        place = f"{bucket.own_prefix}{key}-{hashlib.sha256(contents).hexdigest()[:16]}"
        _mirror(account.store(), files, place, progress)
    return f"s3://{bucket.name}/{place}"


def _summed(folder: Path, progress: Progress) -> list[_File]:
    def sum_part(part: tuple[_File, int], beat: Progress) -> None:
        file, index = part
        file.digests[index] = _md5(file.part(index))

    def parts() -> Iterator[tuple[_File, int]]:
        for path in map(Path, files_in(folder)):
            files.append(file := _File(path, str(path.relative_to(folder)), path.stat().st_size))
            file.digests = [b""] * (math.ceil(file.size_bytes / file.part_bytes) or 1)
            yield from ((file, index) for index in range(len(file.digests)))

    files: list[_File] = []
    in_threads(sum_part, parts(), progress, PARTS_AT_ONCE)
    return files


def _mirror(store: S3Store, files: list[_File], place: str, progress: Progress) -> None:
    # An encrypted bucket's ETags are not checksums, so those are noted beside the upload.
    notes = f"{place}.etags.json"
    stored = list_objects(store, place, progress)
    noted = _noted_etags(store, notes) if stored else {}

    def send(file: _File, beat: Progress) -> None:
        if (etag := _send(store, file, f"{place}/{file.name}", beat)) != file.etag:
            noted[file.name] = etag

    def intact(file: _File) -> bool:
        found = stored.get(file.name, Stored("", -1, ""))
        expected = (file.etag, noted.get(file.name))
        return found.size_bytes == file.size_bytes and found.etag in expected

    # A library that lists its folder would read these too.
    for stray in stored.keys() - {file.name for file in files}:
        if is_plain(stray):
            store.delete(f"{place}/{stray}")
    lacking = [file for file in files if not intact(file)]
    in_threads(send, (file for file in lacking if len(file.digests) == 1), progress)
    in_threads(send, (file for file in lacking if len(file.digests) > 1), progress, 3)
    if lacking and noted:
        store.put(notes, msgspec.json.encode(noted))


def _noted_etags(store: S3Store, name: str) -> dict[str, str]:
    from obstore.exceptions import PermissionDeniedError

    # To keys that may list only a prefix, AWS can call a missing object forbidden.
    with contextlib.suppress(FileNotFoundError, PermissionDeniedError, msgspec.DecodeError):
        return msgspec.json.decode(store.get(name).bytes().to_bytes(), type=dict[str, str])
    return {}


def _send(store: S3Store, file: _File, name: str, progress: Progress) -> str:
    """Returns the object's ETag. It appears whole or not at all."""

    def parts() -> Iterator[bytes]:
        for index in range(len(file.digests)):
            progress()
            yield file.part(index)

    whole = len(file.digests) == 1
    done = store.put(
        name,
        file.part(0) if whole else parts(),
        use_multipart=not whole,
        chunk_size=file.part_bytes,
        max_concurrency=PARTS_AT_ONCE,
    )
    return (done["e_tag"] or "").strip('"')


def _md5(data: bytes) -> bytes:
    return hashlib.md5(data, usedforsecurity=False).digest()

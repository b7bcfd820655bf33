"""Unpacking tar and zip files that came from elsewhere: plain files only, and only in place."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data.packed.shards import check_end
from loaderbench.errors import UsageError

# zipfile raises RuntimeError for a password, and for a compression that it lacks.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class _Member(NamedTuple):
    name: str
    size_bytes: int
    content: IO[bytes] | None  # None for a link or a device


def is_archive(file: Path) -> bool:
    named = file.name.lower().endswith((".zip", ".tar", ".tgz", ".tar.gz"))
    return named or _is_tar(file) or zipfile.is_zipfile(file)


def unpack(archive: Path, folder: Path, source: Source) -> None:
    members = _of_tar if _is_tar(archive) else _of_zip
    try:
        for count, member in enumerate(members(archive), 1):
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts or not member.content:
                raise UsageError(
                    f"{archive.name} holds {member.name!r}, which is a link, a device or a path "
                    "out of its folder. It was not unpacked."
                )
            source.cache.require_space(member.size_bytes, f"Unpacking {archive.name}")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                shutil.copyfileobj(member.content, file)
            source.progress(f"unpacking {archive.name}: {units.counted(count, 'file')}")
    except OSError as error:
        raise UsageError(f"Cannot unpack {archive.name}: {error.strerror or error}.") from None
    except _DAMAGE:
        raise UsageError(
            f"Cannot unpack {archive.name}: it is damaged, encrypted or no tar or zip file."
        ) from None


def unwrapped(folder: Path) -> Path:
    """The one folder that an archive's files often lie in."""
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _is_tar(file: Path) -> bool:
    try:
        return tarfile.is_tarfile(file)
    except _DAMAGE:
        return False


def _of_tar(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        for member in tar:
            if not member.isdir():
                content = tar.extractfile(member) if member.isfile() else None
                yield _Member(member.name, member.size, content)
        check_end(tar)


def _of_zip(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            if not member.is_dir():
                with members.open(member) as content:
                    is_link = stat.S_ISLNK(member.external_attr >> 16)
                    yield _Member(member.filename, member.file_size, None if is_link else content)

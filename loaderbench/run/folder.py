"""A result's folder: choosing one that overwrites nothing, and what is needed to resume in it."""

import contextlib
import fcntl
import itertools
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
import platformdirs

from loaderbench.data.location import without_options
from loaderbench.errors import UsageError
from loaderbench.records import Result
from loaderbench.run.request import Request
from loaderbench.store import FILE, result_file

POINT = "workload-"  # and a number: the folder of one point of a grid of workloads
WRITTEN = (FILE, "report.html", "report.md", "charts", "logs", f"{POINT}01")


def check_source_is_apart(request: Request, flag: str, folder: str | Path) -> None:
    source = Path(without_options(request.data)[0]).expanduser().resolve()
    if source.is_dir() and Path(folder).resolve().is_relative_to(source):
        raise UsageError(f"{folder} is inside the data, which is never written to. Use {flag}.")


def check_destinations(request: Request, cache: str) -> None:
    """Before any work: nothing will be overwritten, and nothing written inside the source."""
    out = Path(request.out or "results").expanduser()
    check_source_is_apart(request, "--out", out)
    check_source_is_apart(request, "--cache-dir", cache)
    if request.out and (taken := [name for name in WRITTEN if (out / name).exists()]):
        raise UsageError(
            f"{out / taken[0]} exists, and a result is never overwritten. Choose another --out, "
            "or use --resume if that run was interrupted."
        )
    existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UsageError(f"Cannot write a result under {existing}. Choose another --out.")


def new_folder(request: Request, workload: str) -> Path:
    if request.out:
        Path(request.out).expanduser().mkdir(parents=True, exist_ok=True)
        return Path(request.out).expanduser()
    name = re.sub(r"\W+", "-", workload.rpartition(":")[2])
    stem = f"results/{datetime.now():%Y-%m-%dT%H-%M-%S}-{name}"
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            folder = Path(stem if number == 1 else f"{stem}-{number}")
            folder.mkdir(parents=True)
            break
    return folder


def results_at(path: str) -> list[Path]:
    """The file of a result, or those of a grid's points."""
    return sorted(Path(path).glob(f"{POINT}*/{FILE}")) or [result_file(path)]


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UsageError(f"Another run is writing to {folder}.") from None
    except OSError:  # NFS cannot lock a folder.
        pass
    try:
        yield
    finally:
        os.close(descriptor)


class Bookmark(msgspec.Struct, frozen=True):
    """The call as it was typed. It holds paths, so it is kept apart from the result."""

    request: Request
    working_folder: str


def bookmark_file(result: Result) -> Path:
    name = re.sub(r"\W", "", result.id)
    return Path(platformdirs.user_state_dir("loaderbench"), f"{name}.json")


def save_bookmark(result: Result, request: Request) -> None:
    file = bookmark_file(result)
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    file.write_bytes(msgspec.json.encode(Bookmark(request, str(Path.cwd()))))


def read_bookmark(result: Result) -> Bookmark:
    try:
        return msgspec.json.decode(bookmark_file(result).read_bytes(), type=Bookmark)
    except (OSError, msgspec.DecodeError):
        raise UsageError(
            "A run can be resumed only by the user who started it, on the same machine. "
            f"Start it again with: {result.command}"
        ) from None

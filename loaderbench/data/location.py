"""What a local `--data` stands for: a path or a pattern, and the options in its brackets."""

import glob
import math
import os
import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

from loaderbench import specs
from loaderbench.data.download import NAMED
from loaderbench.errors import UsageError, suggestion

MAX_PATTERN_NAMES = 100_000


class Location(NamedTuple):
    """A folder or a file; or the files that a pattern matches, and the folder that holds them."""

    path: Path
    name: str
    matches: list[Path]
    options: dict[str, str]


def without_options(location: str) -> tuple[str, dict[str, str]]:
    """Brackets with no `=` in them are part of a pattern, and a real name may hold any."""
    found = re.fullmatch(r"(.+?)\s*(\[[^\[\]]*=[^\[\]]*\])", location)
    if not found or os.path.lexists(os.path.expanduser(location)):  # noqa: PTH111
        return location, {}
    return found[1], specs.parse(f"--data {found[2]}").options


def is_url(location: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]*://", location))


def locate(location: str) -> Location:
    text, options = without_options(location)
    # Unlike Path's methods, these do not raise on an unknown ~user or a forbidden folder.
    path = Path(os.path.expanduser(text))  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        # A file may be a link into a store, as with DVC. Its paths start from where the link is.
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        return Location(path, path.name, [], options)
    if matches := _matches(str(path)):
        folder = Path(os.path.commonpath([match.parent for match in matches]))
        return Location(folder, path.name, matches, options)
    near = os.listdir(path.parent) if os.access(f"{path.parent}/", os.R_OK) else []  # noqa: PTH208
    hint = suggestion(path.name.partition("[")[0], ["synthetic", *NAMED, *near])
    raise UsageError(f'There is no folder or file "{text}". {hint}'.strip())


def _matches(pattern: str) -> list[Path]:
    """The files of a pattern such as `train-{000..146}.tar` or `data/*.parquet`."""
    names = _expanded(pattern)
    found = {name: glob.glob(name, recursive=True) for name in names}  # noqa: PTH207
    files = {Path(file) for files in found.values() for file in files}
    if files and (missing := [name for name in names if not found[name]]):
        raise UsageError(f"{pattern} includes {missing[0]}, which does not exist.")
    return sorted(file.parent.resolve() / file.name for file in files if not file.is_dir())


def _expanded(pattern: str) -> list[str]:
    """The names that braces stand for. They are counted first, or a slip could fill the memory."""
    parts = re.split(r"\{([^{}]*)\}", pattern)  # Every second part was in braces.
    choices = [_choices(part) if at % 2 else [part] for at, part in enumerate(parts)]
    if math.prod(map(len, choices)) > MAX_PATTERN_NAMES:
        raise UsageError(f"{pattern} stands for over {MAX_PATTERN_NAMES:,} names. Use * instead.")
    return list(map("".join, product(*choices)))


def _choices(braced: str) -> list[str]:
    if not (ends := re.fullmatch(r"(\d{1,18})\.\.(\d{1,18})", braced)):
        return braced.split(",")
    numbers = range(int(ends[1]), int(ends[2]) + 1)[: MAX_PATTERN_NAMES + 1]
    return [str(number).zfill(len(ends[1])) for number in numbers]

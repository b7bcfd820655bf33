"""Reading and writing `result.json`."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from loaderbench import units
from loaderbench.errors import UsageError
from loaderbench.records import FORMAT, Result

FILE = "result.json"
MAX_RESULT_BYTES = 200_000_000


class _Header(msgspec.Struct):
    format: int


def save_result(result: Result, folder: Path) -> None:
    """The file is whole at every moment: the old one, or the new one."""
    draft = folder / f".{FILE}.draft"
    with draft.open("wb") as file:
        file.write(msgspec.json.encode(result) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / FILE)


def result_file(path: str | os.PathLike[str]) -> Path:
    """A result is named by its folder, or by the file itself."""
    return Path(path, FILE) if Path(path).is_dir() else Path(path)


def read_result(path: str | os.PathLike[str]) -> Result:
    file = Path(path)
    try:
        file = result_file(path)
        text = _read_text(file)
        if (found := msgspec.json.decode(text, type=_Header).format) > FORMAT:
            raise UsageError(
                f"{file} is in format {found}, and this loaderbench reads up to format {FORMAT}. "
                "Upgrade loaderbench."
            )
        return msgspec.json.decode(text, type=Result)
    except OSError as error:
        raise UsageError(f"Cannot read the result {file}: {error.strerror}.") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{file} is damaged, or is not a loaderbench result: {error}.") from None


def _read_text(file: Path) -> str:
    with file.open("rb") as stream:  # A pipe has no size to ask for, so the read is bounded too.
        too_large = file.stat().st_size > MAX_RESULT_BYTES
        content = b"" if too_large else stream.read(MAX_RESULT_BYTES + 1)
    if too_large or len(content) > MAX_RESULT_BYTES:
        raise UsageError(f"{file} is over {units.size(MAX_RESULT_BYTES)}, a result's limit.")
    if not content or content.isspace():
        raise UsageError(f"{file} is empty, so it is not a loaderbench result.")
    return content.decode("utf-8-sig")


def find_results(paths: Iterable[Path]) -> list[Path]:
    """The files of the results named, and of those in any folder of results, each once."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [result_file(path)]
        if path.is_dir() and not found[0].exists():
            found = sorted(path.rglob(FILE)) or sorted(path.glob("*.json"))
        if not found:
            raise UsageError(f"There is no {FILE} in or below {path}.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())

"""Another Python environment, in which jobs run this copy of loaderbench on its libraries."""

import functools
import os
import shutil
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

from loaderbench.errors import UsageError

_PACKAGE = Path(__file__).parents[1]


def find_python(path: str) -> str:
    """The interpreter that a path or a command names. It may name an environment's folder."""
    given = Path(path).expanduser()
    found = shutil.which(given / "bin/python" if given.is_dir() else given)
    if not found:
        raise UsageError(f"python={path} is neither a Python interpreter nor an environment.")
    python = str(Path(found).absolute())  # Resolving its link would leave the environment.
    _check(python, path)
    return python


@functools.cache  # `tune` asks for every setting that it tries.
def _check(python: str, path: str) -> None:
    with tempfile.TemporaryDirectory(prefix="loaderbench-") as folder:
        tried = subprocess.run(
            [python, "-P", "-c", "import loaderbench.run.describe; print('ready')"],
            env=os.environ | lent_code(Path(folder)),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if "ready" not in tried.stdout:
        cause = (tried.stderr.strip().splitlines() or ["no answer"])[-1]
        raise UsageError(
            f"python={path} cannot run loaderbench ({cause}). It needs Python 3.11 or newer, "
            "with loaderbench's dependencies installed."
        )


def environment_name(path: str) -> str:
    """What a result calls it: enough of its path to tell it from others, and no more."""
    given = Path(path)
    if not (given.is_absolute() or path.startswith("~") or ".." in given.parts):
        return path
    folder = given.parents[1] if given.parent.name == "bin" else given
    generic = folder.name.strip(".") in ("venv", "env")
    return "/".join(part for part in folder.parts[-1 - generic :] if part != "/") or given.name


def lent_code(folder: Path) -> dict[str, str]:
    """Variables under which any Python finds this package and its plug-ins, and no more of ours."""
    (folder / "loaderbench").symlink_to(_PACKAGE)
    ours = metadata.distribution("loaderbench")
    info = folder / f"loaderbench-{ours.version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: loaderbench\nVersion: {ours.version}\n")
    (info / "entry_points.txt").write_text(ours.read_text("entry_points.txt") or "")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}

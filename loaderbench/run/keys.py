"""What, besides its options and its data, makes a cached item out of date."""

import functools
import os
from pathlib import Path
from typing import Any

from loaderbench import plugins
from loaderbench.data.cache import files_in


@functools.cache
def own_code() -> str:
    """A digest of the parts of loaderbench that run inside a trial or the audit."""
    package = Path(plugins.__file__).parent
    folders = (".", "audit", "images", "loaders", "trial", "workloads")
    files = (file for folder in folders for file in sorted((package / folder).glob("*.py")))
    return plugins.digest([file.read_bytes() for file in files])


def state_of_named_files(options: dict[str, Any]) -> list[tuple[str, int]]:
    """An option may name a file, or a folder of weights, whose content can change."""
    texts = (value for value in options.values() if isinstance(value, str))
    paths = (text for text in texts if os.access(text, os.F_OK))
    files = (file for path in paths for file in [path, *files_in(path)])
    return [(file, os.lstat(file).st_mtime_ns) for file in files]

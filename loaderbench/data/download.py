"""Named data sets: downloading them from their makers, once, and checking them."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.errors import UsageError
from loaderbench.plugins import digest

MIRROR = "LOADERBENCH_MIRROR"
BY_HAND = "downloads"  # In the cache, but the user's own: never written to, and never cleared.


class Remote(NamedTuple):
    url: str
    size_bytes: int
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Named(NamedTuple):
    summary: str
    files: list[Remote]


NAMED = {
    "cifar10": Named(
        "CIFAR-10 (Krizhevsky): 60,000 images of 32×32 pixels in 10 classes",
        [
            Remote(
                "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
                170_052_171,
                "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
            )
        ],
    ),
    "imagenette": Named(
        "Imagenette (fast.ai): 13,394 full-size photos in 10 of ImageNet's classes",
        [
            Remote(
                "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2.tgz",
                1_557_161_267,
                "6cbfac238434d89fe99e651496f0812ebc7a10fa62bd42d6874042bf01de4efd",
            )
        ],
    ),
    "squad": Named(
        "SQuAD 1.1 (Rajpurkar et al.): questions on Wikipedia, for the squad workload",
        [
            Remote(
                "https://rajpurkar.github.io/SQuAD-explorer/dataset/train-v1.1.json",
                30_288_272,
                "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
            ),
            Remote(
                "https://rajpurkar.github.io/SQuAD-explorer/dataset/dev-v1.1.json",
                4_854_279,
                "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
            ),
        ],
    ),
}


def is_named(location: str) -> bool:
    """Whether `--data` asks for a download. A local folder or file of the same name wins."""
    return location in NAMED and not os.path.lexists(location)


def fetch_named(name: str, source: Source) -> Path:
    """The folder of a data set, downloaded and unpacked into the cache on first use."""
    from loaderbench.data.archives import unpack, unwrapped  # which imports the image decoders

    files = NAMED[name].files

    def fill(folder: Path) -> int:
        # An archive and its contents are on disk together for a moment.
        source.cache.require_space(2.1 * sum(file.size_bytes for file in files), name)
        for file in files:
            found = _placed_by_hand(file, source) or _download(file, folder, source)
            if file.name.endswith((".tar.gz", ".tgz")):
                unpack(found, folder, source)
                (folder / file.name).unlink(missing_ok=True)
            elif found.parent != folder:
                shutil.copyfile(found, folder / file.name)
        return len(files)

    key = f"download-{digest([file.sha256 for file in files])}"
    source.cache.get(key, f"download of {name}", int, fill)
    return unwrapped(source.cache.folder(key))


def _placed_by_hand(file: Remote, source: Source) -> Path | None:
    import pooch

    path = Path(source.cache.root, BY_HAND, file.name)
    if not path.is_file():
        return None
    source.progress(f"checking {file.name}")
    if pooch.file_hash(path) != file.sha256:
        raise UsageError(
            f"{path} has the wrong checksum, so it is incomplete or another file. "
            f"Delete it, or replace it with {file.url}"
        )
    return path


def _download(file: Remote, folder: Path, source: Source) -> Path:
    import pooch
    import requests

    mirror = os.environ.get(MIRROR)
    url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
    downloader = pooch.HTTPDownloader(_Progress(file, source.progress), chunk_size=2**16)
    try:
        return Path(pooch.retrieve(url, file.sha256, file.name, folder, downloader=downloader))
    except requests.RequestException as error:
        cause = cause_of(error)
    except ValueError:
        cause = "what arrived has the wrong checksum, and was deleted"
    raise UsageError(
        f"Cannot download {file.name}{f' from ${MIRROR}' if mirror else ''}: {cause}. "
        f"Try again, or fetch {file.url} yourself and save it as "
        f"{Path(source.cache.root, BY_HAND, file.name)}"
    )


def cause_of(error: OSError) -> str:
    """An error of requests in our own words, since its own repeat an address and its secrets."""
    import requests

    match error:
        case requests.HTTPError():
            return f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
        case requests.exceptions.SSLError():
            return "the server's certificate could not be verified"
        case requests.ConnectionError() | requests.Timeout():
            return "the server cannot be reached, or stopped answering"
        case requests.exceptions.ChunkedEncodingError():
            return "the connection was lost"
    return f"the address cannot be used ({type(error).__name__})"


@dataclass
class _Progress:
    """What pooch needs of a progress bar."""

    file: Remote
    say: Callable[[str], None]
    done: int = 0

    def update(self, count: int) -> None:
        self.done = min(self.done + count, self.file.size_bytes)
        done, total = units.size(self.done), units.size(self.file.size_bytes)
        self.say(f"downloading {self.file.name}: {done} of {total}")

    def reset(self) -> None:
        """Called after the last byte, as is `close`."""

    close = reset

"""`--data` as a URL: fetched into the cache, under a key that changes when the source does."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data.archives import is_archive, unpack, unwrapped
from loaderbench.data.download import cause_of
from loaderbench.data.listing import printable
from loaderbench.data.location import Location, without_options
from loaderbench.data.packed.files import reader_of
from loaderbench.data.packed.shards import is_shard
from loaderbench.errors import UsageError
from loaderbench.plugins import digest
from loaderbench.storage.account import explained, open_bucket
from loaderbench.storage.address import split_url
from loaderbench.storage.names import is_plain
from loaderbench.storage.transfer import PIECE_BYTES, Stored, fetch_objects, list_objects

if TYPE_CHECKING:
    from obstore.store import S3Store

RETRIES = 5
BACKOFF_S = 0.2

# What signs an address at AWS, Google and Azure. It changes while the file stays the same.
_SIGNING = re.compile(
    r"(?i)x-(amz|goog)-.+|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid"
    r"|sig|s[etpvr]|spr|sk[a-z]+"
)
_VERSION = ("etag", "last-modified", "content-length")


def fetch_url(source: Source) -> Location:
    url, options = without_options(source.location)
    scheme = url.partition("://")[0]
    if scheme not in ("s3", "http", "https"):
        raise UsageError(f"--data cannot read {scheme}://. Give s3://, https:// or a local path.")
    name, path = _from_bucket(url, source) if scheme == "s3" else _from_web(url, source)
    return Location(path, name, [], options)


def _cached(name: str, state: object, fetch: Callable[[Path], Path], source: Source) -> Path:
    """`fetch` fills a folder, and returns that or the one file in it."""

    def fill(folder: Path) -> str:
        (fetched := folder / "fetched").mkdir()
        path = fetch(fetched)
        if path.is_file() and is_archive(path) and not (reader_of(name) and is_shard(path)):
            (unpacked := folder / "unpacked").mkdir()
            unpack(path, unpacked, source)
            path.unlink()
            path = unpacked
        return str(path.relative_to(folder))

    key = f"download-{digest(state)}"
    inside = source.cache.get(key, f"download of {name}", str, fill)
    path = source.cache.folder(key) / inside
    return unwrapped(path) if inside == "unpacked" else path


def _from_bucket(url: str, source: Source) -> tuple[str, Path]:
    bucket, path = split_url(url, "--data")
    name, prefix = printable(path.rpartition("/")[2] or bucket), f"{path}/".lstrip("/")
    account = open_bucket(bucket, prefix, public=True)
    with explained(f"Cannot fetch {url}"):
        store = account.store()
        listed = list_objects(store, path, lambda: source.progress(f"listing {name}"))
        tree = _files_among(listed)
        objects = tree or {name: _one_object(store, path, url)}
        size_bytes = sum(stored.size_bytes for stored in objects.values())
        doing = f"downloading {name}: {units.size(size_bytes)}"

        def fetch(folder: Path) -> Path:
            source.cache.require_space(size_bytes + 4096 * len(objects), name)
            files = {folder / file: stored for file, stored in objects.items()}
            fetch_objects(store, files, lambda: source.progress(doing))
            return folder if tree else folder / name

        state = (account.endpoint, bucket, list(objects.values()))
        return name, _cached(name, state, fetch, source)


def _files_among(listed: dict[str, Stored]) -> dict[str, Stored]:
    """Without the empty objects by which consoles and Hadoop mark folders."""
    parents = {Path(name).parent for name in listed}
    folders = {str(folder) for parent in parents for folder in (parent, *parent.parents)}
    files = {
        name: stored
        for name, stored in listed.items()
        if stored.size_bytes or not (name in folders or name.endswith("_$folder$"))
    }
    for name, stored in files.items():
        if not is_plain(name):
            raise UsageError(f"The object {stored.name!r} cannot be a file in a folder. Rename it.")
    return files


def _one_object(store: "S3Store", path: str, url: str) -> Stored:
    with contextlib.suppress(FileNotFoundError):
        if path:
            return Stored.of(store.head(path))
    raise UsageError(f"There is no folder or file {url}. An address takes no pattern.")


def _from_web(url: str, source: Source) -> tuple[str, Path]:
    """No error or label repeats the address, whose query or password may be a secret."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError("--data is not a valid address.") from None
    name = printable(unquote(parts.path).rpartition("/")[2])
    if not is_plain(name):
        raise UsageError("--data over HTTP must name one file or archive, not a folder.")
    query = [pair for pair in parse_qsl(parts.query, True) if not _SIGNING.fullmatch(pair[0])]
    try:
        with _get(url, {}) as answer:  # A signed address allows no HEAD.
            version = {key: answer.headers.get(key, "") for key in _VERSION}
            if answer.headers.get("content-type", "").startswith("text/html"):
                raise UsageError(f"The address of {name} gives a web page. Give the file's own.")

        def fetch(folder: Path) -> Path:
            _download(url, folder / name, version, source)
            return folder / name

        state = (parts.netloc.rpartition("@")[2], parts.path, query, version)
        return name, _cached(name, state, fetch, source)
    except requests.RequestException as error:
        raise UsageError(f"Cannot download {name}: {cause_of(error)}.") from None


def _get(url: str, headers: dict[str, str]) -> requests.Response:
    busy = (429, 500, 502, 503, 504)
    retry = Retry(RETRIES, backoff_factor=BACKOFF_S, status_forcelist=busy, raise_on_status=False)
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    headers = headers | {"accept-encoding": "identity"}
    answer = session.get(url, headers=headers, stream=True, timeout=30)
    answer.raise_for_status()
    return answer


def _download(url: str, path: Path, version: dict[str, str], source: Source) -> None:
    """Goes on from where a connection was lost, if the server allows it."""
    size = version["content-length"]
    source.cache.require_space(int(size) if size.isdecimal() else 0, path.name)
    resumable = False
    with path.open("wb") as file:
        for attempts_left in range(RETRIES, -1, -1):
            try:
                with _get(url, {"range": f"bytes={file.tell()}-"} if resumable else {}) as answer:
                    if any(answer.headers.get(key, "") != version[key] for key in _VERSION[:2]):
                        raise UsageError(f"{path.name} changed while it was fetched. Run again.")
                    if answer.status_code != 206:
                        file.truncate(file.seek(0))
                    resumable = "content-encoding" not in answer.headers
                    for piece in answer.iter_content(PIECE_BYTES):
                        file.write(piece)
                        source.progress(f"downloading {path.name}: {units.size(file.tell())}")
                if resumable and size.isdecimal() and file.tell() != int(size):
                    raise requests.exceptions.ChunkedEncodingError
                return
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                if not attempts_left:
                    raise

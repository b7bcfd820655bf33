"""From `--data` to scanned, labelled images."""

import os
from pathlib import Path

from loaderbench import specs
from loaderbench.contracts import Source
from loaderbench.data import normalise
from loaderbench.data.folders import EXPECTED, list_folder
from loaderbench.data.listing import limited, printable, split_by_seed
from loaderbench.data.lists import LIST_SUFFIXES, list_file
from loaderbench.data.scan import Scan, state_of
from loaderbench.data.synthetic import Synthetic
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError, suggestion
from loaderbench.options import configure
from loaderbench.plugins import code_digest, digest
from loaderbench.records import DataFacts


def read_labelled_images(source: Source) -> tuple[Path, DataFacts]:
    synthetic = source.location.partition("[")[0].strip() == "synthetic"
    if synthetic:
        spec = specs.parse(source.location)
        name, path = spec.text, configure(Synthetic, spec.name, spec.options).folder(source)
    else:
        path = _existing(source.location)
        name = printable(path.name)

    listing = list_folder(path) if path.is_dir() else list_file(path)
    if not len(listing.validation):
        listing = split_by_seed(listing, source.seed)
    source_train = len(listing.train)
    if source.limit and source.limit < source_train:
        listing = limited(listing, source.limit, source.seed)

    code = [code_digest(part) for part in (Scan, normalise.read_picture, Dataset)]
    key = "scan-" + digest(state_of(listing), name, source_train, listing.notes, source.cache, code)
    facts = source.cache.get(
        key,
        f"scan of {name}",
        DataFacts,
        lambda folder: Scan(listing, source, folder).run(name, synthetic, source_train),
    )
    return source.cache.folder(key), facts


def _existing(location: str) -> Path:
    if "://" in location:
        raise UsageError("--data takes a local folder or list. Download the data first.")
    # Unlike Path's methods, these do not raise on an unknown ~user or a forbidden folder.
    path = Path(os.path.expanduser(location))  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        near = os.listdir(path.parent) if os.access(f"{path.parent}/", os.R_OK) else []  # noqa: PTH208
        hint = suggestion(path.name.partition("[")[0], ["synthetic", *near])
        raise UsageError(f'There is no folder or file "{location}". {hint}'.strip())
    if path.is_dir():
        return path.resolve()
    if not path.is_file() or path.suffix.lower() not in LIST_SUFFIXES:
        raise UsageError(f"{location} is neither a folder nor a list. {EXPECTED}")
    # A list may be a link into a store, as with DVC. Its paths start from where the link is.
    return path.parent.resolve() / path.name

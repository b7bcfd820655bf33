"""From `--data` to scanned, labelled images."""

from dataclasses import replace
from pathlib import Path

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data import normalise
from loaderbench.data.download import NAMED, fetch_named, is_named
from loaderbench.data.folders import EXPECTED, NoClasses, entries, list_folder
from loaderbench.data.listing import Listing, limited, printable, split_by_seed
from loaderbench.data.lists import LIST_SUFFIXES, list_file
from loaderbench.data.location import Location
from loaderbench.data.origin import find_data
from loaderbench.data.packed.files import packed_files, reader_of
from loaderbench.data.packed.unpack import Packed
from loaderbench.data.scan import Scan, state_of
from loaderbench.data.synthetic import Synthetic
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.plugins import code_digest, digest
from loaderbench.records import DataFacts


def read_labelled_images(source: Source) -> tuple[Path, DataFacts]:
    def fetch(name: str) -> Path:
        if name == "squad":
            raise UsageError("squad is text, not images. Add --workload squad.")
        return fetch_named(name, source)

    name = source.location
    location, synthetic = find_data(source, Synthetic, fetch)
    if name not in NAMED or is_named(name):
        return _read(location, source, [], synthetic=synthetic)
    note = f"The local {name} was read in place of the download of that name."
    try:
        return _read(location, source, [note])
    except UsageError as error:
        raise UsageError(f"{error}\n{note} To download, run from another folder.") from None


def _read(
    location: Location, source: Source, notes: list[str], *, synthetic: bool = False
) -> tuple[Path, DataFacts]:
    found = _open(location, source)
    listing = found.listing if isinstance(found, Packed) else found
    listing = replace(listing, notes=[*notes, *listing.notes])
    if not len(listing.validation):
        listing = split_by_seed(listing, source.seed)
    source_train = len(listing.train)
    if source.limit and source.limit < source_train:
        listing = limited(listing, source.limit, source.seed)
    if isinstance(found, Packed):
        listing = found.unpacked(listing)

    name = printable(location.name)
    code = [code_digest(part) for part in (Scan, normalise.read_picture, Dataset)]
    key = "scan-" + digest(state_of(listing), name, source_train, listing.notes, source.cache, code)
    facts = source.cache.get(
        key,
        f"scan of {name}",
        DataFacts,
        lambda folder: Scan(listing, source, folder).run(name, synthetic, source_train),
    )
    return source.cache.folder(key), facts


def _open(location: Location, source: Source) -> Listing | Packed:
    path = location.path
    if location.matches or (path.is_file() and reader_of(path.name)):
        return Packed(location, location.matches or [path], source)
    if path.is_dir():
        try:
            listing = _with_unused_files(list_folder(path))
        except NoClasses:
            if files := packed_files(path):
                return Packed(location, files, source)
            raise
    elif path.is_file() and path.suffix.lower() in LIST_SUFFIXES:
        listing = list_file(path)
    else:
        raise UsageError(f"{path} is neither a folder nor a list. {EXPECTED}")
    if location.options:
        raise UsageError(f"{path} takes no options: they are for Parquet, Arrow and tar files.")
    return listing


def _with_unused_files(listing: Listing) -> Listing:
    """Class folders win, since they often lie beside the archive that they came from."""
    folders, names = entries(listing.root)
    if "data" in folders:  # as in a Hugging Face repository, whose figures may look like classes
        names += [f"data/{name}" for name in entries(listing.root / "data")[1]]
    if not (unused := [name for name in names if reader_of(name)]):
        return listing
    count = units.counted(len(unused), "packed file")
    note = f"Read the class folders, not the {count} beside them, such as {printable(unused[0])}."
    return replace(listing, notes=[*listing.notes, note])

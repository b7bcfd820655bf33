"""Finding a source's packed files, their format, and the split that each belongs to."""

import functools
import operator
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import msgspec

from loaderbench import units
from loaderbench.data.folders import walk
from loaderbench.data.listing import split_words
from loaderbench.data.lists import SPLIT_SPELLINGS
from loaderbench.errors import UsageError

# By name, since the reader of tables needs pyarrow, which may not be installed.
READERS = {
    r"(data_batch_\d+|test_batch)\.bin": "cifar:Cifar",
    r".+\.(parquet|pq|arrow)": "tables:Tables",
    r".+\.(tar|tgz|tar\.gz|tar\.bz2|tar\.xz)": "shards:Shards",
}
PICKLED_CIFAR = re.compile(r"data_batch_\d|cifar-10-python\.tar\.gz")


class _DataFile(msgspec.Struct):
    filename: str


class _SavedDataset(msgspec.Struct):
    files: list[_DataFile] = msgspec.field(name="_data_files")


class _SavedSplits(msgspec.Struct):
    splits: list[str]


def reader_of(name: str) -> str | None:
    found = (reader for form, reader in READERS.items() if re.fullmatch(form, name.lower()))
    return next((f"{__package__}.{reader}" for reader in found), None)


def packed_files(folder: Path) -> list[Path]:
    """The files of the first of the formats that the folder holds."""
    files = [Path(file) for file in walk(str(folder), ()) if _may_be_data(os.path.basename(file))]  # noqa: PTH119
    for form in READERS:
        if found := [file for file in files if re.fullmatch(form, file.name.lower())]:
            return _one_data_set(folder, _still_saved(found))
    refuse_pickles(files)
    return []


def _may_be_data(name: str) -> bool:
    return bool(reader_of(name) or PICKLED_CIFAR.fullmatch(name))


def refuse_pickles(files: list[Path]) -> None:
    if pickled := [file for file in files if PICKLED_CIFAR.fullmatch(file.name)]:
        raise UsageError(
            f"{pickled[0]} is CIFAR-10's Python version. It is not read, since a pickle can run "
            "any code. Use --data cifar10, or get the binary version, cifar-10-binary.tar.gz."
        )


def _still_saved(files: list[Path]) -> list[Path]:
    """Beside a saved dataset's files lie the caches of `map`, and what earlier saves left."""
    kept = []
    for folder in dict.fromkeys(file.parent for file in files):
        state, splits = folder / "state.json", folder.parent / "dataset_dict.json"
        own = [file for file in files if file.parent == folder]
        if own[0].suffix == ".arrow" and state.exists():
            try:
                saved = msgspec.json.decode(state.read_bytes(), type=_SavedDataset)
                own = [folder / Path(file.filename).name for file in saved.files]
                if splits.exists() and len({file.parent for file in files}) > 1:
                    names = msgspec.json.decode(splits.read_bytes(), type=_SavedSplits).splits
                    own = own if folder.name in names else []
            except (OSError, msgspec.DecodeError) as error:
                raise UsageError(f"Cannot read the dataset saved in {folder}: {error}.") from None
        kept += [file for file in own if not re.fullmatch(r"cache-\w+\.arrow", file.name)]
    return kept


def _one_data_set(folder: Path, files: list[Path]) -> list[Path]:
    """A repository often holds several versions of its data, which must not be merged."""
    series: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for file, split in splits_of(files).items():
        parts = [part for part in file.parent.relative_to(folder).parts if "=" not in part]
        numbered = re.match(r"(.+)-\d{5}-of-\d{5}", file.name)
        series[split]["/".join([*parts, f"{numbered[1]}-*" if numbered else "*"])] = None
    for names in series.values():
        if len(names) > 1:
            raise UsageError(
                f"{folder} may hold several data sets: {units.listed(list(names)[:4])}. Give "
                "--data the folder of one, or a pattern in quotes that matches the files to read."
            )
    return files


def splits_of(files: list[Path]) -> dict[Path, str]:
    """Each file's split, from the outermost name that gives one; or nothing."""
    words = {file: [split_words(part) for part in file.parts] for file in files}
    # What all the files share, as under my-test-data/, tells nothing.
    counts = (Counter(word for part in parts for word in part) for parts in words.values())
    shared = functools.reduce(operator.and_, counts) if files else Counter()
    splits = dict.fromkeys(files, "")
    for file, parts in words.items():
        passed: Counter[str] = Counter()
        for name, part in zip(file.parts, parts, strict=True):
            own = Counter(part) - (shared - passed)
            passed.update(part)
            if len(own) > 1:
                raise UsageError(f"{name} is named after {units.listed(list(own))}. Rename it.")
            if own:
                (word,) = own
                splits[file] = SPLIT_SPELLINGS.get(word, word)
                break
    return splits

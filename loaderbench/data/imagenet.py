"""ImageNet's flat validation folder: finding its labels, and proving what their numbers mean."""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from loaderbench import units
from loaderbench.data.listing import VAL_SPELLINGS, class_key, is_image, printable, split_words
from loaderbench.data.lists import list_text, read_rows, reading
from loaderbench.errors import UsageError

KAGGLE_FOLDERS = ("ILSVRC", "Data", "CLS-LOC")
KAGGLE = "LOC_val_solution.csv"
DEVKIT = "ILSVRC2012_devkit_t12"
GROUND_TRUTH = "ILSVRC2012_validation_ground_truth.txt"
LIST = r"val(id|idation)?(_list|_map|_labels?)?\.(txt|csv|tsv)"
TRAINING_LIST = r"train(_list|_labels?)?\.txt"
CLASS_LIST = r"(synsets|synset_words|loc_synset_mapping|classes)\.txt"
GET_LABELS = f"Put {KAGGLE} from Kaggle, or {DEVKIT}.tar.gz, beside the folder."

OFFICIAL_NAME = re.compile(r"ilsvrc2012_val_(\d{8})")
WORDNET_ID = re.compile(r"n\d{8}")
# The classes of the first four official images. Lists number them 65, 970, 230 and 809 in the
# order of the WordNet ids, but the devkit's own numbers are others: the first is 490.
KNOWN = {
    "ilsvrc2012_val_00000001": "n01751748",
    "ilsvrc2012_val_00000002": "n09193705",
    "ilsvrc2012_val_00000003": "n02105855",
    "ilsvrc2012_val_00000004": "n04263257",
}

Pairs = list[tuple[str, str]]  # an image's `_key` and its class


class Flat(NamedTuple):
    images: list[tuple[int, str]]  # labels and file names, in class order
    notes: list[str]


def flat_validation(folder: Path, names: list[str], classes: list[str], root: Path) -> Flat | None:
    """The images of a validation folder that has no class folders, if it is one and has labels."""
    names = list(filter(is_image, names))
    if not names or not set(split_words(folder.name)) & set(VAL_SPELLINGS):
        return None
    near = list(_files_near(folder, root))
    if found := _labels(near, classes):
        file, pairs = found
        with reading(file):
            flat = _matched(names, pairs, classes)
        note = f"The labels of {printable(folder.name)}/ are from {printable(file.name)}."
        return Flat(flat.images, [note, *flat.notes])
    if OFFICIAL_NAME.fullmatch(_key(names[0])):
        raise UsageError(
            f"{folder} has no labels. {GET_LABELS} To validate on a fifth of the training images "
            "instead, give --data their folder."
        )
    return None


def _files_near(folder: Path, root: Path) -> Iterator[Path]:
    """What lies in the folder and above it, as far as `--data` or the top of Kaggle's download."""
    kaggle = folder.parts[-4:-1] == KAGGLE_FOLDERS
    for place in (folder, *folder.parents):
        if place.is_relative_to(root) or (kaggle and place.is_relative_to(folder.parents[3])):
            for within in ("", "meta", "data", "devkit/data", f"{DEVKIT}/data"):
                yield from sorted(f for f in (place / within).glob("*") if not is_image(f.name))


def _named(files: list[Path], pattern: str) -> Path | None:
    return next((file for file in files if re.fullmatch(pattern, file.name, re.IGNORECASE)), None)


def _labels(near: list[Path], classes: list[str]) -> tuple[Path, Pairs] | None:
    """Files that name the classes come before those that only number them."""
    if file := _named(near, KAGGLE):
        with reading(file):
            return file, _kaggle(file)
    truth = _named(near, GROUND_TRUTH)
    if truth and (meta := _named(near, r"meta\.mat")):
        with reading(truth):
            return truth, _devkit(list_text(truth), meta.read_bytes())
    if file := _named(near, rf"{DEVKIT}\.tar(\.gz)?"):
        with reading(file):
            return file, _packed_devkit(file)
    if file := _named(near, LIST):
        with reading(file):
            pairs = [(_key(row.path), row.label) for row in read_rows(file)[0]]
            return file, _by_name(pairs, classes, near)
    if truth:
        raise UsageError(
            f"{truth} numbers the classes in an order of its own, which only the devkit's "
            f"meta.mat gives. Put that beside it."
        )
    return None


def _kaggle(file: Path) -> Pairs:
    """A row is an image's name, then a WordNet id and four corners for each of its boxes."""
    pairs = []
    for line in list_text(file).splitlines():
        if image := OFFICIAL_NAME.search(line.lower()):
            pairs += [(image[0], name) for name in WORDNET_ID.findall(line)]
    return pairs


def _packed_devkit(file: Path) -> Pairs:
    try:
        with tarfile.open(file) as tar:
            truth, meta = (
                tar.extractfile(f"{DEVKIT}/data/{n}") for n in (GROUND_TRUTH, "meta.mat")
            )
            if truth and meta:
                return _devkit(truth.read().decode("utf-8-sig"), meta.read())
    except (tarfile.TarError, EOFError, KeyError, zlib.error):
        pass
    raise UsageError(f"it is damaged, or lacks meta.mat and {GROUND_TRUTH}. Download it again.")


def _devkit(truth: str, meta: bytes) -> Pairs:
    """Line n of the ground truth is the id of image n's class, and meta.mat names each id."""
    from scipy.io import loadmat

    try:
        synsets = loadmat(io.BytesIO(meta), simplify_cells=True)["synsets"]
        names = {str(int(synset["ILSVRC2012_ID"])): str(synset["WNID"]) for synset in synsets}
    except Exception:  # SciPy raises errors of many types on a damaged file.
        raise UsageError("the meta.mat with it is damaged, or not of the 2012 devkit.") from None
    ids = truth.split()
    if unknown := [id for id in ids if id not in names]:
        raise UsageError(f'it has "{unknown[0][:60]}", which is no class of meta.mat.')
    return [(f"ilsvrc2012_val_{line:08}", names[id]) for line, id in enumerate(ids, 1)]


def _by_name(pairs: Pairs, classes: list[str], near: list[Path]) -> Pairs:
    """A list's labels as the names of classes, where it gives numbers."""
    labels = {label for _, label in pairs}
    if not all(map(str.isdecimal, labels)):
        return pairs
    if all(map(str.isdecimal, classes)):  # The folders are named by those numbers.
        folders = {int(name): name for name in classes}
        return [(image, folders.get(int(label), label)) for image, label in pairs]
    stated = _stated_order(near)
    order = stated or dict(enumerate(classes))
    numbers = {image: int(label) for image, label in pairs}
    known = [image for image in KNOWN if image in numbers] if len(order) == 1000 else []
    if known and set(KNOWN.values()) <= set(order.values()):
        proved = all(order.get(numbers[image]) == KNOWN[image] for image in known)
    else:
        # Only ImageNet's ids are by custom numbered in sorted order. The devkit's numbers, and any
        # others that start at 1, cannot be exactly these.
        customary = all(re.fullmatch(r"n\d{8}", name) for name in classes)
        proved = bool(stated) or (customary and set(numbers.values()) == set(order))
    if not proved or not set(map(int, labels)) <= set(order):
        raise UsageError(
            f"which of the {len(order):,} classes its numbers stand for is unknown. Write the name "
            "of each image's class folder in place of its number, or list the classes in order in "
            f"classes.txt. For ImageNet itself: {GET_LABELS}"
        )
    return [(image, order[int(label)]) for image, label in pairs]


def _stated_order(near: list[Path]) -> dict[int, str]:
    """The class of each number, if a list of the training images or of the classes gives it."""
    if file := _named(near, TRAINING_LIST):
        row = re.compile(r"([^/\n]+)/[^/\n]+\.[A-Za-z]+[ \t,;]+(\d{1,9})[ \t]*$", re.MULTILINE)
        with reading(file):
            pairs = {(int(found[2]), found[1]) for found in row.finditer(list_text(file))}
            if len(dict(pairs)) != len(pairs):
                raise UsageError("it gives one number to several class folders.")
        if pairs:
            return dict(pairs)
    if file := _named(near, CLASS_LIST):
        with reading(file):
            lines = filter(None, map(str.strip, list_text(file).splitlines()))
            ids = ((line, WORDNET_ID.search(line)) for line in lines)
            return dict(enumerate(found[0] if found else line for line, found in ids))
    return {}


def _matched(names: list[str], pairs: Pairs, classes: list[str]) -> Flat:
    class_of: dict[str, str] = {}
    for image, name in pairs:
        if class_key(class_of.setdefault(image, name)) != class_key(name):
            raise UsageError(f"it gives {image} two labels, {class_of[image]} and {name}.")
    labels = {class_key(name): label for label, name in enumerate(classes)}
    images = []
    for name in names:
        if not (own := class_of.get(_key(name))):
            raise UsageError(f"it has no label for {name}. Add one, or move the image away.")
        if class_key(own) in labels:
            images.append((labels[class_key(own)], name))
        elif not WORDNET_ID.fullmatch(own):  # A subset of ImageNet keeps only some class folders.
            raise UsageError(f'it has the label "{own}" for {name}, as no class folder is named.')
    if not images:
        raise UsageError(f"none of its classes, such as {own}, is the name of a class folder.")
    notes = []
    if others := len(names) - len(images):
        count = units.counted(others, "validation image")
        notes.append(f"Not used: {count} of classes that have no training folder.")
    if absent := len(class_of.keys() - set(map(_key, names))):
        notes.append(f"The validation folder lacks {units.counted(absent, 'labelled image')}.")
    return Flat(sorted(images), notes)


def _key(path: str) -> str:
    """Lists differ in the folder, the extension and the letter case that they give an image."""
    return PurePosixPath(path).stem.lower()

"""Listing an image folder: class subfolders, with or without `train/` and `val/`."""

import os
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from loaderbench import units
from loaderbench.data.imagenet import flat_validation
from loaderbench.data.listing import (
    TRAIN_NAMES,
    VAL_SPELLINGS,
    VALIDATION_NAMES,
    Listing,
    class_key,
    is_image,
    printable,
    split_words,
)
from loaderbench.dataset import Names
from loaderbench.errors import UsageError

CLUTTER = {
    *("__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__"),
    *("$recycle.bin", "system volume information", "lost+found"),
}

EXPECTED = """Expected a folder for each of at least two classes, in one of these layouts:

    photos/train/cat/1.jpg        photos/cat/1.jpg
    photos/train/dog/2.jpg        photos/dog/2.jpg
    photos/val/cat/3.jpg          (a fifth is held out for validation)

or a CSV, TSV or JSON Lines file of paths and labels, Parquet files, a saved Hugging Face dataset,
WebDataset shards or CIFAR-10's binary batches."""


class NoClasses(UsageError):
    """The folder is not an image folder at all, so it may hold data of another kind."""


def list_folder(root: Path) -> Listing:
    train_folder, validation_folder, unused = _layout(root)
    classes = _image_folders(train_folder)
    if len(classes) < 2:
        found = units.counted(len(classes), "folder")
        raise NoClasses(f"Found {found} of images in {train_folder}. {EXPECTED}")

    names, labels, others = Names(), array("q"), 0
    sizes = []
    for split in filter(None, (train_folder, validation_folder)):
        others += sum(map(is_image, entries(split)[1]))
        above = (os.path.realpath(split),)
        for label, folder in _labelled(_image_folders(split), classes):
            for name in walk(str(folder), above):
                if is_image(name):
                    names.append(name.removeprefix(f"{root}/"))
                    labels.append(label)
                else:
                    others += 1
        sizes.append(len(names))
    class_names = [printable(folder.name) for folder in classes]
    notes = []
    for folder in unused if validation_folder is None else ():
        if flat := flat_validation(folder, entries(folder)[1], class_names, root):
            for label, name in flat.images:
                names.append(f"{folder}/{name}".removeprefix(f"{root}/"))
                labels.append(label)
            sizes.append(len(names))
            notes += flat.notes
            unused.remove(folder)
            break
    if unused:
        notes.append(f"Not used: {units.listed([printable(f.name) + '/' for f in unused])}.")
    if others:
        count = units.counted(others, "file")
        notes.append(f"Ignored {count} without an image's extension or outside a class folder.")
    train, validation = np.arange(sizes[0]), np.arange(sizes[0], sizes[-1])
    return Listing(root, names, np.array(labels), class_names, train, validation, notes)


def _layout(root: Path) -> tuple[Path, Path | None, list[Path]]:
    """The folder of training classes, that of validation classes, and the others beside them."""
    folders = _image_folders(root)
    named = _decorated_splits(folders) | {folder.name.lower(): folder for folder in folders}
    train = next((named[name] for name in TRAIN_NAMES if name in named), None)
    held_out = [named[name] for name in VALIDATION_NAMES if name in named]
    labelled = [folder for folder in held_out if _image_folders(folder)]
    # Without class folders of its own, `train` is a class, as in car/, plane/ and train/.
    if train and (_image_folders(train) or len(folders) == 1 + len(held_out)):
        validation = labelled[0] if labelled else None
        unused = [folder for folder in folders if folder not in (train, validation)]
        return _unwrapped(train), validation and _unwrapped(validation, train), unused
    if labelled:
        raise UsageError(f"{root} has {labelled[0].name}/ but no train/. {EXPECTED}")
    if len(folders) == 1 and _image_folders(folders[0]):
        return _layout(folders[0])  # an archive unpacked into a folder of its own
    return root, None, []


def _decorated_splits(folders: list[Path]) -> dict[str, Path]:
    """Such as `seg_train/` and `seg_test/`, which would otherwise pass for two classes."""
    splits: dict[str, Path] = {}
    for folder in folders:
        for word in split_words(folder.name):
            # A validation folder may be flat, as ILSVRC2012_img_val/ is.
            if word in VAL_SPELLINGS or _image_folders(folder):
                splits.setdefault(word, folder)
    # Alone, or among many other folders, they are classes: bullet_train/ and test_tube/.
    paired = splits.keys() & TRAIN_NAMES and splits.keys() & VALIDATION_NAMES
    return splits if paired and len(set(splits.values())) >= max(2, len(folders) / 2) else {}


def _unwrapped(split: Path, train: Path | None = None) -> Path:
    """`train/train/`, as archives often unpack, is `train/`."""
    inner = split / split.name
    is_class = train is not None and (train / split.name).is_dir()
    return inner if _image_folders(split) == [inner] and not is_class else split


def _labelled(folders: list[Path], classes: list[Path]) -> list[tuple[int, Path]]:
    """Each folder with the number of its class, in class order."""
    exact = {known.name: label for label, known in enumerate(classes)}
    alike = {class_key(name): label for name, label in exact.items()}
    labelled = []
    for folder in folders:
        label = exact.get(folder.name, alike.get(class_key(folder.name)))
        if label is None:
            raise UsageError(
                f"{folder} is a class that {classes[0].parent} lacks. "
                "Add it there, or move it away."
            )
        labelled.append((label, folder))
    return sorted(labelled)


def _image_folders(parent: Path) -> list[Path]:
    above = (os.path.realpath(parent),)
    folders = (parent / name for name in entries(parent)[0])
    return [folder for folder in folders if any(map(is_image, walk(str(folder), above)))]


def entries(folder: str | Path) -> tuple[list[str], list[str]]:
    """The names of the subfolders and of the files, sorted, less the hidden ones."""
    folders: list[str] = []
    files: list[str] = []
    try:
        with os.scandir(folder) as found:
            for entry in found:
                if not entry.name.startswith(".") and entry.name.lower() not in CLUTTER:
                    (folders if _is_folder(entry) else files).append(entry.name)
    except OSError as error:
        raise UsageError(f"Cannot list {folder}: {error.strerror}.") from None
    return sorted(folders), sorted(files)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself. The scan names it, if it looks like an image.
        return False


def walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    """Every file below, through links, except those that lead back up."""
    real = os.path.realpath(folder)
    if any(f"{ancestor}/".startswith(f"{real}/") for ancestor in above):
        return
    folders, files = entries(folder)
    yield from (f"{folder}/{name}" for name in files)
    for name in folders:
        yield from walk(f"{folder}/{name}", (*above, real))

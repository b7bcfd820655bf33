"""From the rows of packed files to splits and numbered classes."""

import functools
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from loaderbench import units
from loaderbench.data.listing import VALIDATION_NAMES, class_key
from loaderbench.data.lists import NOT_A_LABEL, SPLIT_SPELLINGS, tidy
from loaderbench.data.packed.reader import Rows
from loaderbench.dataset import Integers
from loaderbench.errors import UsageError

UNLABELLED = "-1"  # as in the test splits of Hugging Face and TensorFlow
CHOOSE = "Choose another field, as in --data 'PATH[label=NAME]'."


@dataclass(frozen=True)
class Labelled:
    """A label for each row, and the rows of the two splits, in class order."""

    classes: list[str]
    labels: Integers
    train: Integers
    validation: Integers
    notes: list[str]


def label_texts(rows: Rows) -> list[str]:
    """The name of each row's class, or nothing where it has none."""
    classes = _distinct(rows.classes)

    @functools.cache
    def text(value: Any) -> str:
        label = "" if value is None else tidy(str(value))
        if NOT_A_LABEL.fullmatch(label):
            if label.startswith(("[", "{")):
                raise UsageError(f"{label[:60]} is not one label. {CHOOSE}")
            return ""
        if not classes or isinstance(value, str):
            return label
        if label != UNLABELLED and not (label.isdigit() and int(label) < len(classes)):
            raise UsageError(f"it has the label {label}, but only {len(classes)} classes.")
        return "" if label == UNLABELLED else classes[int(label)]

    if odd := [value for value in rows.labels if isinstance(value, list | dict | bytes)]:
        raise UsageError(f"{str(odd[0])[:60]} is not one label. {CHOOSE}")
    return [text(value) for value in rows.labels]


def row_splits(rows: Rows, split: str) -> list[str]:
    """A column of splits outranks the file's name, which Hugging Face makes `train` by default."""
    spelt = {value: value.strip().lower() for value in set(rows.splits)}
    names = {value: SPLIT_SPELLINGS.get(name, name) for value, name in spelt.items()}
    if split in ("", "train") and {"train", *VALIDATION_NAMES} & set(names.values()):
        return [names[value] for value in rows.splits]
    return [split] * len(rows.labels)


def number(texts: list[str], splits: list[str], names: list[str], declared: list[str]) -> Labelled:
    if set(texts) - {""} != {UNLABELLED, "1"}:  # Two classes are often numbered -1 and 1.
        texts = ["" if text == UNLABELLED and text not in declared else text for text in texts]
    train, held_out, notes = _splits(texts, splits)
    used = [row for row, text in enumerate(texts) if text and splits[row] in (train, held_out)]
    sizes = Counter(texts[row] for row in used if splits[row] == train)
    classes = _classes(sizes, _distinct(declared))
    if declared and (empty := len(declared) - len(classes)) > 0:
        notes.append(f"Not used: {units.counted(empty, 'class', 'classes')} with no image.")

    numbers = {class_key(name): label for label, name in enumerate(classes)}
    label_of = {}
    for text in dict.fromkeys(texts[row] for row in used):
        if class_key(text) not in numbers:
            raise UsageError(f'{held_out} has the label "{text}", as no training image does.')
        label_of[text] = numbers[class_key(text)]
    labels = [label_of.get(text, -1) for text in texts]
    # By name within a class, as in a folder, however the rows were shuffled.
    order = np.array(sorted(used, key=lambda row: (labels[row], names[row])))
    is_train = np.array([splits[row] == train for row in order])
    return Labelled(classes, np.array(labels), order[is_train], order[~is_train], notes)


def _splits(texts: list[str], splits: list[str]) -> tuple[str, str | None, list[str]]:
    """The names of the training and validation splits, and notes on the rows that are left."""
    sizes = Counter(splits)
    labelled = Counter(split for split, text in zip(splits, texts, strict=True) if text)
    train = next((name for name in ("train", "") if name in sizes), None)
    if train is None and len(sizes) == 1:
        (train,) = sizes
    if train is None or not labelled[train]:
        raise UsageError("found no labelled training images.")
    held_out = next((name for name in VALIDATION_NAMES if labelled[name] and name != train), None)
    notes = []
    for split, size in sizes.items():
        unused = size - labelled[split] if split in (train, held_out) else size
        if unused:
            kind = "image" if unused > size - labelled[split] else "unlabelled image"
            notes.append(f"Not used: {units.counted(unused, kind)} of {split or 'no named split'}.")
    return train, held_out, notes


def _classes(sizes: Counter[str], declared: list[str]) -> list[str]:
    """In the order that the files declare; or else that of their numbers, or their names."""
    if len(sizes) > max(20, 0.9 * sizes.total()):
        raise UsageError(
            f'nearly every image has a label of its own, such as "{next(iter(sizes))[:60]}", so '
            f"these are captions or measures, not classes. {CHOOSE}"
        )
    names = sorted({class_key(name): name for name in sorted(sizes, reverse=True)}.values())
    if len(names) < 2:
        raise UsageError("the training images must have at least two different labels.")
    if all(re.fullmatch(r"-?\d{1,18}", name) for name in names):
        names.sort(key=int)
    places = {name: place for place, name in enumerate(declared)}
    return sorted(names, key=lambda name: places.get(name, len(places)))


def _distinct(declared: list[str]) -> list[str]:
    """Two classes may share a name, as ImageNet's bird and machine called crane do."""
    counts = Counter(map(class_key, declared))
    return [
        name if name and counts[class_key(name)] == 1 else f"{name} ({label})".strip()
        for label, name in enumerate(declared)
    ]

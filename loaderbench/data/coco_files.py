"""Listing COCO JSON: its images, where they are, and the objects in each."""

import os
from collections import Counter
from pathlib import Path

import msgspec

from loaderbench import units
from loaderbench.data.annotations import held_out, json_files, read_json, train_and_validation
from loaderbench.data.listing import printable, split_words
from loaderbench.errors import UsageError

EXPECTED = """Expected COCO JSON with images, annotations (each with a bbox) and categories:

    coco/annotations/instances_train2017.json    photos/labels.json
    coco/annotations/instances_val2017.json      photos/1.jpg
    coco/train2017/1.jpg                         (a fifth is held out for validation)
    coco/val2017/2.jpg"""

NAMES_TRIED = 50


class Object(msgspec.Struct, gc=False):
    """Once listed, `category_id` is an index into the class names."""

    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]  # left, top, width and height, in pixels
    iscrowd: bool | None = False


class Photo(msgspec.Struct):
    """Once listed, `file_name` starts from the listing's root."""

    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct, frozen=True):
    id: int | str
    name: str


class _File(msgspec.Struct):
    images: list[Photo]
    annotations: list[Object]
    categories: list[_Category]


Annotated = tuple[Photo, list[Object]]


class CocoListing(msgspec.Struct):
    root: Path
    files: list[Path]
    train: list[Annotated]
    validation: list[Annotated]
    classes: list[str]
    notes: list[str]


def list_coco(path: Path, seed: int) -> CocoListing:
    root, files = path.parent, [path]
    if path.is_dir():
        found = json_files(path)  # The official folder also holds captions and keypoints.
        instances = [file for file in found if file.name.lower().startswith("instances")]
        root, files = path, train_and_validation(path, instances or found, EXPECTED)
    contents = [read_json(file, _File, EXPECTED) for file in files]
    categories = contents[0].categories
    notes: list[str] = []
    splits = [
        _annotated(file, content, categories, root, notes)
        for file, content in zip(files, contents, strict=True)
    ]
    if len(splits) == 2:
        names = [printable(str(file.relative_to(root))) for file in files]
        notes.append(f"Training on {names[0]}, and validating on {names[1]}.")
        trained, scored = ({photo.file_name for photo, _ in split} for split in splits)
        if both := len(trained & scored):
            notes.append(f"The score is flattered: both list {units.counted(both, 'image')}.")
    elif len(whole := splits[0]) < 2:
        raise UsageError(f"{files[0]} has one image, so none can be held out for validation.")
    else:
        splits = [[whole[index] for index in part] for part in held_out(len(whole), seed)]
        notes.append(f"No validation file: a fifth of the images was held out, by seed {seed}.")
    return CocoListing(root, files, splits[0], splits[1], [c.name for c in categories], notes)


def _annotated(
    file: Path, content: _File, classes: list[_Category], root: Path, notes: list[str]
) -> list[Annotated]:
    if not (content.images and content.categories):
        raise UsageError(f"{file} lists no image or no category. {EXPECTED}")
    for kind, items in (("images", content.images), ("categories", content.categories)):
        id, count = Counter(str(item.id) for item in items).most_common(1)[0]
        if count > 1:
            raise UsageError(f"{count} {kind} in {file} have the id {id}. Give each its own.")
    # Splits that were exported apart may number their categories differently.
    by_name = {category.name: label for label, category in enumerate(classes)}
    same = {category: label for label, category in enumerate(classes)}
    categories = {str(category.id): category for category in content.categories}
    objects: dict[str, list[Object]] = {str(photo.id): [] for photo in content.images}
    for each in content.annotations:
        category = categories.get(str(each.category_id))
        if category is None:
            raise UsageError(f"{file} uses category_id {each.category_id}, but does not list it.")
        if category.name not in by_name:
            raise UsageError(
                f'{file} has the category "{category.name}", which the training file lacks. '
                "Add it there, or remove its annotations."
            )
        each.category_id = same.get(category, by_name[category.name])
        objects.get(str(each.image_id), []).append(each)
    if strays := len(content.annotations) - sum(map(len, objects.values())):
        count_text = units.counted(strays, "annotation")
        notes.append(f"Ignored {count_text} of images that {printable(file.name)} does not list.")

    names = [photo.file_name.replace("\\", "/") for photo in content.images]
    folder = os.path.relpath(_image_folder(file, names[:: 1 + len(names) // NAMES_TRIED]), root)
    for photo, name in zip(content.images, names, strict=True):
        photo.file_name = os.path.join(folder, name).removeprefix("./")  # noqa: PTH118
    return [(photo, objects[str(photo.id)]) for photo in content.images]


def _image_folder(file: Path, names: list[str]) -> Path:
    """Of the places where tools put the images, the first that holds the most of these."""
    split = file.stem.rpartition("_")[2]
    bases = (file.parent, file.parent.parent)
    own = (split, *split_words(file.stem))
    folders = [base / up / name for name in own for up in ("", "images") for base in bases]
    folders += [base / inner for base in bases for inner in ("", "images", "data")]
    counts = [sum(os.path.isfile(f / name) for name in names) for f in folders]  # noqa: PTH113
    if not any(counts):
        raise UsageError(
            f"Cannot find the images of {file}, such as {names[0]}: they are not beside it, nor "
            f"in {split}/, images/ or data/, there or one folder up. {EXPECTED}"
        )
    return folders[counts.index(max(counts))]

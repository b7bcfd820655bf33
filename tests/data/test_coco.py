"""Reading COCO JSON: layouts, odd annotations, and boxes that stay on their objects."""

import io

import numpy as np
import pytest
from annotated import read, write_json
from driving import require_shared
from PIL import ExifTags, Image

from loaderbench.errors import UsageError
from loaderbench.workloads.coco import Coco

BOX = [8, 4, 16, 12]  # in an image of 64×32
FRACTIONS = [0.125, 0.125, 0.375, 0.5]
CATEGORIES = [{"id": 90, "name": "cat"}, {"id": 7, "name": "dog"}]


def coco(location, **options):
    return read(Coco(weights="none"), location, **options)


def photo(file, orientation=1, shade=0):
    """Dark, with a white object at BOX in its stored pixels."""
    pixels = np.full((32, 64, 3), shade, np.uint8)
    pixels[4:16, 8:24] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file, exif=exif)


def split(folder, ids):
    for id in ids:
        photo(folder / f"{id}.jpg", shade=id)
    return {
        "images": [{"id": i, "file_name": f"{i}.jpg", "width": 64, "height": 32} for i in ids],
        "annotations": [{"image_id": i, "category_id": 7, "bbox": BOX} for i in ids],
        "categories": CATEGORIES,
    }


def edited(root, edit=None, edit_validation=None, count=10):
    for name, ids, change in (("train", range(count), edit), ("val", [50, 51], edit_validation)):
        content = split(root / name, ids)
        if change:
            change(content)
        write_json(root / f"{name}.json", content)
    return coco(root)


def test_the_official_layout_keeps_crowds_for_scoring_only_and_images_without_objects():
    data = coco(require_shared("coco"))
    assert (data.facts.train, data.facts.validation, len(data.facts.classes)) == (24, 8, 80)
    assert data.facts.classes[-1] == "toothbrush"
    assert data.validation.ragged["boxes"].lengths.sum() == 116
    assert data.validation.ragged["crowds"].values.any()
    lengths = data.train.ragged["boxes"].lengths
    assert lengths.min() == 0 and 290 < lengths.sum() < 302


@pytest.mark.parametrize(
    ("file", "images"),
    [
        ("annotations/instances_{}2017.json", "{}2017"),
        ("annotations/instances_{}.json", "images/{}"),
        ("annotations/{}.json", "images"),
        ("{}/_annotations.coco.json", "{}"),
        ("{}/labels.json", "{}/data"),
        ("{}_boxes.JSON", "{}"),
    ],
)
def test_the_layouts_that_tools_export_give_the_same_data(file, images, tmp_path):
    for name, ids in (("train", range(10)), ("val", [50, 51])):
        content = split(tmp_path / "odd" / images.format(name), ids)
        write_json(tmp_path / "odd" / file.format(name), content, "utf-8-sig")
        if "instances" in file:
            write_json(tmp_path / f"odd/annotations/captions_{name}.json", {})
    data = coco(tmp_path / "odd")
    assert data.facts.fingerprint == edited(tmp_path / "plain").facts.fingerprint
    assert data.train[0]["boxes"].tolist() == [FRACTIONS]
    assert data.facts.classes[data.train[0]["labels"][0]] == "dog"


def test_one_file_is_split_and_limited_by_the_seed(tmp_path):
    file = write_json(tmp_path / "labels.json", split(tmp_path, range(20)))
    whole, few, other = coco(file), coco(file, limit=5), coco(file, seed=1)
    names = [set(data.images["image"].names) for data in (whole.train, whole.validation)]
    assert (len(names[0]), len(names[1]), names[0] & names[1]) == (16, 4, set())
    assert (few.facts.train, few.facts.source_train) == (5, 16)
    assert len({each.facts.fingerprint for each in (whole, few, other)}) == 3
    assert coco(file).folder == whole.folder


def test_an_edited_box_changes_the_fingerprint(tmp_path):
    content = split(tmp_path, range(5))
    before = coco(write_json(tmp_path / "labels.json", content))
    content["annotations"][0]["bbox"] = [8, 4, 16, 13]
    after = coco(write_json(tmp_path / "labels.json", content))
    assert before.facts.fingerprint != after.facts.fingerprint


def test_categories_are_matched_by_name_across_files(tmp_path):
    def renumber(content):
        content["categories"] = [{"id": "7", "name": "cat"}]

    data = edited(tmp_path, edit_validation=renumber)
    assert data.facts.classes[data.validation[0]["labels"][0]] == "cat"


def test_odd_annotations_are_cut_or_dropped_and_counted(tmp_path):
    def spoil(content):
        first, second, crowd, stray, *_ = content["annotations"]
        first["bbox"], second["bbox"] = [32, -8, 64, 24], [5, 5, 0, 9]
        crowd["iscrowd"], stray["image_id"] = 1, 999

    data = edited(tmp_path, spoil)
    assert data.train[0]["boxes"].tolist() == [[0.5, 0, 1, 0.5]]
    assert data.train.ragged["labels"].lengths.tolist()[:5] == [1, 0, 0, 0, 1]
    notes = " ".join(data.facts.notes)
    assert all(part in notes for part in ("Ignored 1 annotation", "1 box with no", "Cut 1 train"))


def test_images_that_are_missing_or_of_another_shape_are_left_out_with_their_boxes(tmp_path):
    def spoil(content):
        content["images"][0]["file_name"] = "gone.jpg"
        content["images"][1] |= {"width": 32, "height": 64}
        content["images"][2] |= {"width": 128, "height": 64}  # annotated at twice the size

    data = edited(tmp_path, spoil, count=20)
    assert [item.name for item in data.facts.left_out] == ["train/gone.jpg", "1.jpg"]
    assert (data.facts.train, data.facts.source_train) == (18, 18)
    assert (2 * data.train[0]["boxes"]).tolist() == data.train[1]["boxes"].tolist() == [FRACTIONS]


def white_box(encoded):
    image = Image.open(io.BytesIO(encoded)).convert("L").point(lambda value: 255 * (value > 128))
    return np.divide(image.getbbox(), image.size * 2)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
def test_a_box_stays_on_its_object_when_exif_turns_the_image(orientation, drawn_on, tmp_path):
    def turn(content):
        photo(tmp_path / "train/0.jpg", orientation)
        if drawn_on == "upright":
            content["images"][0] |= {"width": 32, "height": 64}
            x, y = 4 if orientation in (5, 8) else 16, 8 if orientation in (5, 6) else 40
            content["annotations"][0]["bbox"] = [x, y, 12, 16]

    sample = edited(tmp_path, turn, count=2).train[0]
    assert Image.open(io.BytesIO(sample["image"])).size == (32, 64)
    np.testing.assert_allclose(sample["boxes"][0], white_box(sample["image"]))


@pytest.mark.parametrize(("orientation", "changes"), [(2, {}), (3, {}), (6, {"width": None})])
def test_a_turned_image_is_left_out_if_its_size_cannot_place_its_boxes(
    orientation, changes, tmp_path
):
    def turn(content):
        photo(tmp_path / "train/0.jpg", orientation)
        content["images"][0] |= changes

    (item,) = edited(tmp_path, turn).facts.left_out
    assert item.name == "0.jpg" and "EXIF" in item.reason


def test_images_in_both_splits_are_pointed_out(tmp_path):
    for name in ("train", "val"):
        write_json(tmp_path / f"{name}.json", split(tmp_path, range(3)))
    assert "The score is flattered: both list 3 images." in coco(tmp_path).facts.notes


def every(key, **changes):
    return lambda content: content.update({key: [item | changes for item in content[key]]})


@pytest.mark.parametrize(
    ("in_train", "in_validation", "message"),
    [
        (every("annotations", bbox=[0.1, 0.1, 0.5, 0.5]), None, "not in fractions"),
        (every("annotations", bbox=[]), None, r"wrong form.*annotations\[0\]\.bbox"),
        (every("annotations", category_id=1), None, "category_id 1, but does not list it"),
        (every("images", id=1), None, "10 images in .* have the id 1"),
        (every("images", file_name="gone.jpg"), None, "Cannot find the images"),
        (every("images", width=32), None, "Over a tenth of the 12 images"),
        (None, every("categories", name="cow"), '"cow", which the training file lacks'),
        (None, every("annotations", iscrowd=True), "No validation image has an object"),
    ],
)
def test_unusable_annotations_are_refused_with_their_cause(
    in_train, in_validation, message, tmp_path
):
    with pytest.raises(UsageError, match=message):
        edited(tmp_path, in_train, in_validation)

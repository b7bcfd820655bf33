"""Image folders as people really have them."""

import os
import unicodedata

import pytest

from loaderbench.data.folders import list_folder
from loaderbench.errors import UsageError

PLAIN = ("train/cat/1.jpg", "train/dog/2.jpg", "val/cat/3.jpg", "val/dog/4.jpg")


def listed(root, split="train"):
    listing = list_folder(root)
    return {listing.names[i]: listing.classes[listing.labels[i]] for i in getattr(listing, split)}


def test_odd_names_and_nested_folders_are_read_under_their_class(photos, read):
    train = {
        "train/cat/UPPER.JPG": "cat",
        "train/cat/a.b c.d.jpeg": "cat",
        "train/cat/same.jpg": "cat",
        "train/cat/2020/june/deep.jpg": "cat",
        "train/cat/folder.jpg/inside.jpg": "cat",
        os.fsdecode(b"train/cat/latin\xe9.jpg"): "cat",
        "train/St. Bernard é/same.jpg": "St. Bernard é",
        "train/St. Bernard é/crème 猫.jpg": "St. Bernard é",
    }
    photos(*train, "val/cat/1.jpg")
    root = photos("train/cat/png.JPEG", form="PNG")
    scanned = read(root)
    assert scanned.classes_by_name("train") == train | {"train/cat/png.JPEG": "cat"}
    assert (scanned.facts.converted, scanned.facts.left_out, scanned.facts.notes) == (0, [], [])


def test_hidden_files_and_system_clutter_are_passed_over_in_silence(photos):
    root = photos(
        *PLAIN,
        *("train/cat/._1.jpg", "train/cat/Thumbs.db", "train/.ipynb_checkpoints/1.jpg"),
        *("__MACOSX/train/cat/1.jpg", "train/cat/@eaDir/1.jpg", "train/lost+found/1.jpg"),
    )
    assert listed(root) == {"train/cat/1.jpg": "cat", "train/dog/2.jpg": "dog"}
    assert list_folder(root).notes == []


def test_other_files_are_counted_in_a_note(photos):
    listing = list_folder(photos(*PLAIN, "train/cat/1.xml", "train/stray.jpg"))
    assert len(listing.train) == 2
    assert listing.notes[0].startswith("Ignored 2 files")


def test_links_are_followed_except_in_circles(photos):
    root = photos("set/cat/1.jpg", "store/dogs/2.jpg", "store/3.jpg")
    (root / "set/dog").symlink_to(root / "store/dogs")
    (root / "set/cat/3.jpg").symlink_to("../../store/3.jpg")
    (root / "set/cat/up").symlink_to("..")
    (root / "set/cat/itself").symlink_to("itself")
    (root / "store/dogs/back").symlink_to(root / "set")
    assert listed(root / "set") == {"cat/1.jpg": "cat", "cat/3.jpg": "cat", "dog/2.jpg": "dog"}


@pytest.mark.parametrize(
    ("train", "val"),
    [
        *(("train", val) for val in ("val", "valid", "validation", "test", "eval")),
        ("Training", "Testing"),
        ("train/train", "test/test"),
        ("archive/train", "archive/val"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Training Set", "Test Set"),
        ("train2017", "val2017"),
        ("trainset", "testset"),
        ("TrainImages", "ValImages"),
    ],
)
def test_splits_are_found_under_their_usual_names(photos, train, val):
    root = photos(f"{train}/cat/1.jpg", f"{train}/dog/2.jpg", f"{val}/cat/3.jpg")
    assert listed(root) == {f"{train}/cat/1.jpg": "cat", f"{train}/dog/2.jpg": "dog"}
    assert listed(root, "validation") == {f"{val}/cat/3.jpg": "cat"}


def test_val_is_preferred_to_test_and_the_user_is_told(photos):
    root = photos(*PLAIN, "test/cat/5.jpg")
    assert list(listed(root, "validation")) == ["val/cat/3.jpg", "val/dog/4.jpg"]
    assert list_folder(root).notes == ["Not used: test/."]


def test_a_validation_split_that_lacks_a_class_keeps_the_training_labels(photos, read):
    root = photos("train/ant/1.jpg", "train/bee/1.jpg", "train/cat/1.jpg", "val/cat/2.jpg")
    assert read(root).data("validation").integers["label"].tolist() == [2]


def test_a_validation_class_may_differ_in_case_and_in_the_coding_of_accents(photos):
    name = f"val/{unicodedata.normalize('NFD', 'Éclair')}/1.jpg"
    root = photos("train/bun/1.jpg", "train/éclair/1.jpg", name)
    assert listed(root, "validation") == {name: "éclair"}


@pytest.mark.parametrize("name", ["train/1.jpg", "bullet_train/japan/1.jpg"])
def test_a_train_may_be_a_class(photos, name):
    root = photos("car/1.jpg", "plane/1.jpg", name)
    assert listed(root) == {"car/1.jpg": "car", "plane/1.jpg": "plane", name: name.split("/")[0]}


def test_classes_that_sound_like_splits_stay_classes_among_others(photos):
    classes = ["ant", "bee", "bullet_train", "cat", "test_tube"]
    assert list_folder(photos(*(f"{name}/images/1.jpg" for name in classes))).classes == classes


@pytest.mark.parametrize(
    "names",
    [
        ["1.jpg", "2.jpg"],
        ["cat/1.jpg"],
        ["train/1.jpg", "test/2.jpg"],
        ["val/cat/1.jpg", "val/dog/1.jpg"],
        ["cat/1.txt", "dog/1.txt"],
    ],
)
def test_a_layout_that_cannot_be_understood_shows_the_expected_one(photos, names):
    with pytest.raises(UsageError, match=r"photos/train/cat/1\.jpg"):
        list_folder(photos(*names))


def test_a_class_only_in_validation_is_named(photos):
    with pytest.raises(UsageError, match="val/fox is a class that"):
        list_folder(photos(*PLAIN, "val/fox/1.jpg"))


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("{}/trian", 'Did you mean "train"'),
        ("syntetic", 'Did you mean "synthetic"'),
        ("~no-such-user/photos", "There is no folder or file"),
        ("{}/train/cat/1.jpg/below", "There is no folder or file"),
        ("{}/train/cat/1.jpg", "neither a folder nor a list"),
        ("gs://bucket/photos", "cannot read gs://"),
    ],
)
def test_a_wrong_location_is_explained(photos, read, location, message):
    with pytest.raises(UsageError, match=message):
        read(location.format(photos(*PLAIN)))

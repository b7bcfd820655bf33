"""A flat validation folder, with look-alikes of ImageNet's files of labels."""

import shutil
import tarfile

import numpy as np
import pytest
from scipy.io import savemat

from loaderbench.data.folders import list_folder
from loaderbench.data.imagenet import DEVKIT, GROUND_TRUTH, KNOWN, flat_validation
from loaderbench.errors import UsageError

TENCH, SNAKE, FOX = CLASSES = ["n01440764", "n01751748", "n02119789"]
DEVKIT_ORDER = [FOX, TENCH, SNAKE]
TRUTH = [SNAKE, FOX, TENCH, FOX]
NAMES = [f"ILSVRC2012_val_{number:08}.JPEG" for number in range(1, 5)]
EXPECTED = dict(zip(NAMES, TRUTH, strict=True))


@pytest.fixture
def imagenet(photos):
    def write(train="train", val="val"):
        training = (f"{train}/{name}/{name}_{n}.JPEG" for name in CLASSES for n in range(2))
        return photos(*training, *(f"{val}/{name}" for name in NAMES))

    return write


def write_kaggle(folder):
    rows = [f"{name[:-5]},{own} 85 1 499 272 {own} 1 2 30 40 " for name, own in EXPECTED.items()]
    (folder / "LOC_val_solution.csv").write_text(
        "\n".join(["ImageId,PredictionString", *rows[::-1]])
    )


def write_devkit(folder):
    data = folder / DEVKIT / "data"
    data.mkdir(parents=True)
    fields = [
        (name, object) for name in ("ILSVRC2012_ID", "WNID", "words", "gloss", "num_children")
    ]
    rows = [(id, name, "a, b", "c", 0) for id, name in enumerate(DEVKIT_ORDER, 1)]
    synsets = np.array([*rows, (1001, "n00001740", "entity", "all", 3)], fields)
    savemat(data / "meta.mat", {"synsets": synsets.reshape(-1, 1)})
    (data / GROUND_TRUTH).write_text("".join(f"{DEVKIT_ORDER.index(own) + 1}\n" for own in TRUTH))


def write_packed_devkit(folder):
    write_devkit(folder)
    with tarfile.open(folder / f"{DEVKIT}.tar.gz", "w:gz") as archive:
        archive.add(folder / DEVKIT, DEVKIT)
    shutil.rmtree(folder / DEVKIT)


def write_list(file, labels, row="{} {}\n", head=""):
    file.parent.mkdir(exist_ok=True)
    file.write_text(head + "".join(map(row.format, NAMES, labels)))


def write_own_order(folder, stated_in):
    write_list(folder / "val.txt", map(DEVKIT_ORDER.index, TRUTH))
    row = "{1}/{1}_0.JPEG {0}\n" if stated_in == "train.txt" else "{1} a, b\n"
    (folder / stated_in).write_text("".join(row.format(*pair) for pair in enumerate(DEVKIT_ORDER)))


def validation(root):
    listing = list_folder(root)
    return {
        listing.names[row].rpartition("/")[2]: listing.classes[listing.labels[row]]
        for row in listing.validation
    }


FORMS = {
    "kaggle": write_kaggle,
    "devkit": write_devkit,
    "packed devkit": write_packed_devkit,
    "sorted numbers": lambda root: write_list(root / "val.txt", map(CLASSES.index, TRUTH)),
    "names": lambda root: write_list(root / "meta/val.txt", TRUTH),
    "paths": lambda root: write_list(root / "val_list.txt", TRUTH, "val/{}\t{}\r\n\r\n"),
    "spreadsheet": lambda root: write_list(
        root / "Val.csv", TRUTH, "{};{}\n", "\ufeffFile;Label\n"
    ),
    "order in train.txt": lambda root: write_own_order(root, "train.txt"),
    "order in synset_words.txt": lambda root: write_own_order(root, "synset_words.txt"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_labels_gives_each_image_its_own_class(imagenet, form):
    FORMS[form](root := imagenet())
    assert validation(root) == EXPECTED
    (root / "val" / NAMES[0]).unlink()  # Labels go by name, not by position.
    assert validation(root) == {name: EXPECTED[name] for name in NAMES[1:]}
    assert list_folder(root).notes[1:] == ["The validation folder lacks 1 labelled image."]


def test_a_flat_folder_is_the_same_data_as_class_folders(imagenet, read):
    write_devkit(root := imagenet("ILSVRC2012_img_train", "ILSVRC2012_img_val"))
    flat = read(root).facts
    val = root / "ILSVRC2012_img_val"
    for name, own in EXPECTED.items():
        (val / own).mkdir(exist_ok=True)
        (val / name).rename(val / own / name)
    assert (flat.validation, flat.fingerprint) == (4, read(root).facts.fingerprint)


@pytest.mark.parametrize("given", ["", "ILSVRC", "ILSVRC/Data/CLS-LOC"])
def test_kaggles_download_is_read_from_any_level(imagenet, photos, given):
    write_kaggle(root := imagenet("ILSVRC/Data/CLS-LOC/train", "ILSVRC/Data/CLS-LOC/val"))
    photos("ILSVRC/Data/CLS-LOC/test/ILSVRC2012_test_00000001.JPEG")
    assert validation(root / given) == EXPECTED
    assert list_folder(root / given).notes[1:] == ["Not used: test/."]


def test_a_subset_of_the_classes_is_validated_on_its_own_images(imagenet):
    write_devkit(root := imagenet())
    shutil.rmtree(root / "train" / TENCH)
    assert validation(root) == {name: own for name, own in EXPECTED.items() if own != TENCH}
    assert "1 validation image of classes" in list_folder(root).notes[1]


def test_numbers_name_the_folders_that_are_named_by_numbers(photos):
    root = photos(*(f"train/{n}/1.jpg" for n in (0, 1, 10, 2)), *(f"val/{name}" for name in NAMES))
    write_list(root / "val.txt", [2, 10, 0, 1])
    assert list(map(validation(root).get, NAMES)) == ["2", "10", "0", "1"]


def test_numbers_are_not_matched_to_other_folders_by_guessing_their_order(photos):
    root = photos(*(f"train/c{n}/1.jpg" for n in (0, 1, 10, 2)), *(f"val/{name}" for name in NAMES))
    write_list(root / "val.txt", [2, 3, 0, 1])
    with pytest.raises(UsageError, match="is unknown"):
        validation(root)


def test_with_all_classes_numbers_must_fit_the_known_first_images(tmp_path):
    places = dict(zip((65, 970, 230, 809), KNOWN.values(), strict=True))
    classes = [places.get(number, f"n{number:08}") for number in range(1000)]
    write_list(tmp_path / "val.txt", places)
    flat = flat_validation(tmp_path / "val", NAMES, classes, tmp_path)
    assert flat.images == sorted(zip(places, NAMES, strict=True))
    # Another order of exactly 0 to 999, which nothing but the known images can expose.
    rows = (f"ILSVRC2012_val_{n + 1:08}.JPEG {(489 + n) % 1000}\n" for n in range(1000))
    (tmp_path / "val.txt").write_text("".join(rows))
    with pytest.raises(UsageError, match="stand for is unknown"):
        flat_validation(tmp_path / "val", NAMES, classes, tmp_path)


@pytest.mark.parametrize(
    ("labels", "row", "message"),
    [
        ([3, 1, 2, 1], "{} {}\n", "stand for is unknown"),  # the devkit's ids
        ([1, 2, 1, 2], "{} {}\n", "stand for is unknown"),  # from 0, or from 1?
        ([1, 2, 3, 4], "{:.23} {}\n", "no row names an image"),  # Kaggle's val.txt counts lines.
        (TRUTH[:3], "{} {}\n", f"no label for {NAMES[3]}"),
        (["snake", *TRUTH[1:]], "{} {}\n", 'the label "snake"'),
        (TRUTH, f"{{0}} {{1}}\n{{0}} {TENCH}\n", "two labels"),
    ],
)
def test_a_list_whose_meaning_is_in_doubt_is_refused(imagenet, labels, row, message):
    write_list((root := imagenet()) / "val.txt", labels, row)
    with pytest.raises(UsageError, match=f"val.txt: .*{message}"):
        list_folder(root)


def test_the_devkits_ids_are_never_used_without_their_key(imagenet):
    write_devkit(root := imagenet())
    (root / DEVKIT / "data/meta.mat").write_bytes(b"cut")
    with pytest.raises(UsageError, match=r"meta\.mat with it is damaged"):
        list_folder(root)
    (root / DEVKIT / "data/meta.mat").unlink()
    with pytest.raises(UsageError, match=r"only the devkit's meta\.mat gives"):
        list_folder(root)


def test_the_official_images_without_labels_are_not_passed_over(imagenet):
    with pytest.raises(UsageError, match=r"val has no labels\. Put LOC_val_solution"):
        list_folder(imagenet())

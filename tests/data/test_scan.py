"""The scan: what it leaves out, its splits and samples, and when it reads again."""

import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.data.listing import Listing, limited, split_by_seed
from loaderbench.dataset import Names
from loaderbench.errors import UsageError


def names(**sizes):
    return [f"{label}/{i:03}.jpg" for label, size in sizes.items() for i in range(size)]


def test_unusable_files_are_named_and_the_rest_keep_their_labels(photos, read):
    root = photos(*names(cat=23, dog=23))
    (root / "cat/empty.jpg").touch()
    (root / "cat/cut.jpg").write_bytes((root / "cat/000.jpg").read_bytes()[:-20])
    (root / "dog/page.jpg").write_text("<html>")
    (root / "dog/dangling.jpg").symlink_to("nowhere")
    os.mkfifo(root / "dog/pipe.jpg")
    scanned = read(root)
    assert {file.name: file.reason for file in scanned.facts.left_out} == {
        "cat/empty.jpg": "empty",
        "cat/cut.jpg": "truncated or damaged: the JPEG has no end marker",
        "dog/page.jpg": "not an image that Pillow can read",
        "dog/dangling.jpg": "missing, or not a plain file",
        "dog/pipe.jpg": "missing, or not a plain file",
    }
    kept = scanned.classes_by_name("train") | scanned.classes_by_name("validation")
    assert kept == {name: name[:3] for name in names(cat=23, dog=23)}
    assert scanned.facts.source_train == scanned.facts.train


def test_a_forbidden_file_is_left_out(photos, read, monkeypatch):
    read_bytes = Path.read_bytes

    def guarded(path):  # Permissions would not stop a test run by root.
        if path.match("cat/003.jpg"):
            raise PermissionError(13, "Permission denied", str(path))
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", guarded)
    (file,) = read(photos(*names(cat=5, dog=5))).facts.left_out
    assert (file.name, file.reason) == ("cat/003.jpg", "Permission denied")


def test_a_tenth_may_be_unusable_but_no_more(photos, read):
    root = photos(*names(cat=10, dog=10))
    for name in names(cat=2):
        (root / name).write_bytes(b"")
    assert len(read(root).facts.left_out) == 2
    (root / "dog/000.jpg").write_bytes(b"")
    with pytest.raises(UsageError, match=r"(?s)Over a tenth of the 20 images.*cat/000.jpg: empty"):
        read(root)


def test_a_class_with_no_usable_image_is_reported(photos, read):
    root = photos(*names(cat=10, fox=1))
    (root / "fox/000.jpg").write_bytes(b"")
    with pytest.raises(UsageError, match="That leaves one class"):
        read(root)
    assert read(photos(*names(dog=10))).facts.notes[-1] == "No training image of fox can be used."


def test_conversions_go_to_the_cache_and_the_source_is_untouched(photos, read, cache):
    photos(*names(cat=5, dog=5))
    root = photos("cat/a.bmp", "dog/b.bmp", form="BMP")

    def state():
        return {path: path.stat().st_ctime_ns for path in (root, *root.rglob("*"))}

    before = state()
    scanned = read(root)
    paths = [*scanned.classes_by_name("train"), *scanned.classes_by_name("validation")]
    assert scanned.facts.converted == sum(path.startswith(cache.root) for path in paths) == 2
    cache.clear()
    assert state() == before


def test_a_full_disk_stops_a_conversion(photos, read, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(UsageError, match=r"Converting cat/00\d.jpg needs about .* 10 B free"):
        read(photos(*names(cat=5, dog=5), form="BMP"))


def test_a_second_run_reads_no_image(photos, read, opened):
    root = photos(*names(cat=5, dog=5))
    first = read(root)
    assert sorted(opened()) == sorted(root.glob("*/*"))
    assert read(root) == first
    assert opened() == []


def edit_keeping_size_and_date(root):
    file = root / "cat/000.jpg"
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"JFIF\0\1\1", b"JFIF\0\1\2"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        edit_keeping_size_and_date,
        lambda root: (root / "cat/000.jpg").unlink(),
        lambda root: shutil.copy(root / "cat/000.jpg", root / "cat/new.jpg"),
        lambda root: (root / "cat/004.jpg").rename(root / "dog/0.jpg"),
    ],
    ids=["edited", "removed", "added", "relabelled"],
)
def test_a_changed_source_is_noticed(photos, read, change):
    root = photos(*names(cat=5, dog=5))
    before = read(root).facts.fingerprint
    change(root)
    assert read(root).facts.fingerprint != before


def test_a_copy_elsewhere_has_the_same_fingerprint(photos, read, tmp_path):
    photos("cat/converted.bmp", form="BMP")
    root = photos(*names(cat=5, dog=5))
    first, second = read(root), read(shutil.copytree(root, tmp_path / "else/photos"))
    assert first.folder != second.folder
    assert first.facts == second.facts


def test_a_fifth_of_each_class_is_held_out_by_seed(photos, read):
    root = photos(*names(cat=20, dog=10))
    first, other = (read(root, seed=seed).classes_by_name("validation") for seed in (0, 1))
    assert Counter(first.values()) == Counter(other.values()) == {"cat": 4, "dog": 2}
    assert first != other


def test_one_image_a_class_cannot_be_split(photos, read):
    with pytest.raises(UsageError, match="none can be held out"):
        read(photos(*names(cat=1, dog=1)))


def test_a_limit_takes_a_seeded_sample_across_classes_and_reads_no_more(
    photos, read, cache, opened
):
    root = photos(*(f"train/{name}" for name in names(ant=40, bee=20, cat=1)), "val/cat/1.jpg")
    scanned = read(root, limit=10)
    sample = scanned.classes_by_name("train")
    assert Counter(sample.values()) == {"ant": 6, "bee": 3, "cat": 1}
    assert (scanned.facts.train, scanned.facts.source_train) == (10, 61)
    assert sorted(opened()) == [root / name for name in (*sample, "val/cat/1.jpg")]
    cache.clear()
    assert read(root, limit=10).classes_by_name("train") == sample
    assert read(root, limit=10, seed=1).classes_by_name("train") != sample
    assert read(root, limit=1000).facts.train == 61
    with pytest.raises(UsageError, match="--limit 2 is fewer than the 3 classes"):
        read(root, limit=2)


@given(st.lists(st.sampled_from([1, 1, 1, 2, 5, 30]), min_size=1, max_size=30), st.integers(0, 99))
def test_splitting_and_sampling_keep_every_class_in_training(sizes, seed):
    sizes = [*sizes, 2]
    labels = np.repeat(np.arange(len(sizes)), sizes)
    everything = np.arange(len(labels))
    classes = [str(label) for label in range(len(sizes))]
    split = split_by_seed(Listing(Path(), Names(), labels, classes, everything, labels[:0]), seed)
    assert len(split.validation) > 0
    assert sorted([*split.train, *split.validation]) == everything.tolist()
    sample = limited(split, len(sizes), seed)
    assert labels[sample.train].tolist() == list(range(len(sizes)))
    assert set(sample.train) <= set(split.train)

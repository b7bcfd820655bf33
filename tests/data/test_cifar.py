"""CIFAR-10's binary batches."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image

from loaderbench.data.packed.cifar import BATCHES, CLASSES
from loaderbench.errors import UsageError


@pytest.fixture
def batches(tmp_path):
    folder = tmp_path / "sets" / "cifar-10-batches-bin"
    folder.mkdir(parents=True)
    for seed, name in enumerate(BATCHES):
        rng = np.random.default_rng(seed)
        records = rng.integers(0, 256, (10, 3073), np.uint8)
        records[:, 0] = rng.permutation(10)
        records.tofile(folder / name)
    (folder / "batches.meta.txt").write_text("\n".join(CLASSES) + "\n\n")
    return folder


def records_of(data):
    """Each sample as CIFAR-10 stores it: the label, then all red, all green and all blue."""
    planes = (Image.open(io.BytesIO(sample["image"])).split() for sample in data)
    return sorted(
        bytes([sample["label"]]) + b"".join(plane.tobytes() for plane in own)
        for sample, own in zip(data, planes, strict=True)
    )


def test_every_pixel_and_label_is_kept_in_its_own_split(batches, read):
    scanned = read(batches)
    for split, names in (("train", BATCHES[:5]), ("validation", BATCHES[5:])):
        content = b"".join((batches / name).read_bytes() for name in names)
        expected = sorted(content[at : at + 3073] for at in range(0, len(content), 3073))
        assert records_of(scanned.data(split)) == expected
    facts = scanned.facts
    assert (facts.classes, facts.converted, facts.notes) == (CLASSES, 0, [])


def test_the_parent_folder_is_the_same_data_whatever_lies_beside_it(batches, read):
    (batches.parent / "cifar-10-binary.tar.gz").touch()
    (batches.parent / "cifar-10-python.tar.gz").touch()
    expected = read(batches).facts
    (batches / "batches.meta.txt").unlink()
    facts = read(batches.parent).facts
    assert (facts.fingerprint, facts.classes) == (expected.fingerprint, CLASSES)


def test_a_missing_batch_is_named(batches, read):
    (batches / "data_batch_3.bin").unlink()
    assert read(batches).facts.notes == ["This copy of CIFAR-10 lacks data_batch_3.bin."]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "not whole records"), (bytes(4000), "not whole records"), (b"\n" * 3073, "label 10")],
    ids=["empty", "cut", "label"],
)
def test_a_damaged_batch_is_named(batches, read, content, message):
    (batches / "data_batch_2.bin").write_bytes(content)
    with pytest.raises(UsageError, match=f"data_batch_2.bin: .*{message}"):
        read(batches)


@pytest.mark.parametrize("name", ["cifar-10-batches-py/data_batch_1", "cifar-10-python.tar.gz"])
def test_the_python_version_is_refused_with_what_to_get(tmp_path, read, name):
    file = tmp_path / "data" / name
    file.parent.mkdir(parents=True)
    file.write_bytes(pickle.dumps({}))
    with pytest.raises(UsageError, match=r"Python version.*cifar-10-binary\.tar\.gz"):
        read(tmp_path / "data")

"""Parquet files, saved Hugging Face datasets and WebDataset shards, written by the libraries."""

import io
import os
import random
import shutil
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.data.packed import labels
from loaderbench.data.packed.files import splits_of
from loaderbench.errors import UsageError

datasets = pytest.importorskip("datasets")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
webdataset = pytest.importorskip("webdataset")

CLASSES = ["ant", "bee", "cat"]


@pytest.fixture
def samples(photos):
    """The images of a folder by split, shuffled, as a packed source would have them."""
    sizes = {"train": 12, "val": 6}
    root = photos(*(f"{s}/{CLASSES[n % 3]}/{n:02}.jpg" for s in sizes for n in range(sizes[s])))
    return {
        split: random.Random(0).sample(sorted(root.glob(f"{split}/*/*")), size)
        for split, size in sizes.items()
    }


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def number(file):
    return CLASSES.index(file.parent.name)


def hugging_face(files, names=CLASSES, embed=True):
    images = [
        {"bytes": file.read_bytes(), "path": file.name} if embed else {"path": str(file)}
        for file in files
    ]
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=names)}
    columns = {"image": images, "label": [names.index(file.parent.name) for file in files]}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def write_table(file, files, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    columns = {"img": [f.read_bytes() for f in files], **columns}
    pq.write_table(pa.table(columns), file, row_group_size=5)
    return file


def write_shards(pattern, files, fields=lambda file: {"cls": number(file)}):
    pattern.parent.mkdir(exist_ok=True)
    with webdataset.ShardWriter(str(pattern), maxcount=5, verbose=0) as writer:
        for file in files:
            writer.write({"__key__": file.stem, "jpg": file.read_bytes(), **fields(file)})


def as_repository(samples, out):
    (out / "data").mkdir()
    for name, files in (("train", samples["train"]), ("validation", samples["val"])):
        for part in range(2):
            file = out / f"data/{name}-0000{part}-of-00002.parquet"
            hugging_face(files[part::2]).to_parquet(file, batch_size=2)
    return out


def as_references(samples, out):
    for split, files in samples.items():
        hugging_face(files, embed=False).to_parquet(out / f"{split}.parquet")
    return out / "*.parquet"


def as_bytes(samples, out):
    for split, files in samples.items():
        files = sorted(files)
        write_table(out / split / "0.parquet", files, Class=[f.parent.name for f in files])
    return out


def as_one_table(samples, out):
    files = sorted(samples["train"] + samples["val"])
    splits = [file.parts[-3].title() for file in files]
    numbers = [float(number(file)) for file in files]
    return write_table(out / "train.parquet", files, target=numbers, split=splits)


def as_partitions(samples, out):
    files = sorted(samples["train"] + samples["val"])
    columns = {"split": [f.parts[-3] for f in files], "label": [f.parent.name for f in files]}
    table = pa.table({"img": [file.read_bytes() for file in files], **columns})
    pq.write_to_dataset(table, out, partition_cols=list(columns), use_threads=False)
    return out


def as_saved(samples, out):
    both = datasets.DatasetDict({split: hugging_face(files) for split, files in samples.items()})
    both.save_to_disk(out, num_shards={"train": 3, "val": 1})
    # What an earlier save and a later `map` leave behind.
    for stale in ("train/data-00000-of-00001.arrow", "train/cache-0a1b.arrow"):
        shutil.copy(out / "val/data-00000-of-00001.arrow", out / stale)
    return out


def as_shards(name, location="", **options):
    def write(samples, out):
        for split, files in samples.items():
            write_shards(out / name.format(split), files, **options)
        return out / location

    return write


def in_json(file):
    return {"json": {"label": file.parent.name, "width": 12}, "txt": f"photo {file.stem}"}


FORMS = {
    "repository": as_repository,
    "references": as_references,
    "bytes": as_bytes,
    "one table": as_one_table,
    "partitions": as_partitions,
    "saved": as_saved,
    "cls": as_shards("test-set-{}-%03d.tar"),
    "json": as_shards("{}/%03d.tar", fields=in_json),
    "txt": as_shards("{}-%d.tar.gz", fields=lambda file: {"txt": file.parent.name + "\n"}),
    "braces": as_shards("{}-%03d.tar", "{train,val}-{00..00}[0-2].tar"),
}


def state(folder):
    return {file: file.stat().st_mtime_ns for file in (folder, *folder.rglob("*"))}


def unpacked(cache):
    return {file: file.stat().st_mtime_ns for file in Path(cache.root).glob("unpacked-*/files/*/*")}


def classes_by_bytes(scanned, split):
    return {row["image"]: scanned.facts.classes[row["label"]] for row in scanned.data(split)}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_images_are_the_same_data_in_any_container(samples, out, photos, read, form):
    location = FORMS[form](samples, out)
    before = state(out)
    packed, plain = read(location), read(photos())
    assert packed.facts.fingerprint == plain.facts.fingerprint
    assert packed.facts.classes == (
        ["0", "1", "2"] if form in ("one table", "cls", "braces") else CLASSES
    )
    assert packed.facts.notes == []
    assert state(out) == before


@pytest.mark.parametrize("form", ["repository", "saved", "cls"])
def test_a_limit_unpacks_only_the_sample_that_a_folder_would_give(
    samples, out, photos, read, cache, form
):
    packed = read(FORMS[form](samples, out), limit=4, seed=3).facts
    assert packed.fingerprint == read(photos(), limit=4, seed=3).facts.fingerprint
    assert (packed.source_train, len(unpacked(cache))) == (12, 4 + 6)


def test_images_are_unpacked_once_until_the_source_changes(samples, out, read, cache):
    hugging_face(samples["train"]).save_to_disk(out)
    first = read(out).facts
    assert (first.train, first.validation) == (10, 2)
    before = unpacked(cache)
    assert read(out, seed=1).facts.fingerprint != first.fingerprint
    assert read(out, limit=3).facts.train == 3
    assert unpacked(cache) == before
    hugging_face(samples["val"]).save_to_disk(out)
    assert read(out).facts.train == 5


def test_declared_classes_keep_their_order_and_are_matched_by_name(samples, out, read):
    hugging_face(samples["train"], ["cat", "elk", "ant", "bee"]).to_parquet(out / "train.parquet")
    hugging_face(samples["val"]).to_parquet(out / "test.parquet")
    scanned = read(out)
    assert scanned.facts.classes == ["cat", "ant", "bee"]
    assert scanned.facts.notes == ["Not used: 1 class with no image."]
    expected = {file.read_bytes(): file.parent.name for file in samples["val"]}
    assert classes_by_bytes(scanned, "validation") == expected


@pytest.mark.parametrize("columns", [{"label": [-1] * 6}, {"label": [None] * 6}, {"id": [1] * 6}])
def test_an_unlabelled_split_is_not_validation(samples, out, read, columns):
    hugging_face(samples["train"]).rename_column("image", "img").to_parquet(out / "train.parquet")
    write_table(out / "test.parquet", samples["val"], **columns)
    facts = read(out).facts
    assert (facts.train, facts.validation, facts.classes) == (10, 2, CLASSES)
    assert facts.notes[0] == "Not used: 6 unlabelled images of test."


def test_ambiguous_columns_are_named_and_can_be_chosen(samples, out, read):
    files = samples["train"]
    masks = [file.read_bytes() for file in files[::-1]]
    columns = {"mask": masks, "class": list(map(number, files)), "category": ["x", "y"] * 6}
    file = write_table(out / "all.parquet", files, **columns)
    with pytest.raises(UsageError, match=r"could be in img and mask.*'PATH\[image=img\]'"):
        read(file)
    with pytest.raises(UsageError, match="labels could be in class and category"):
        read(f"{file}[image=mask]")
    with pytest.raises(UsageError, match='Did you mean "category"'):
        read(f"{file}[image=mask,label=catgory]")
    chosen = classes_by_bytes(read(f"{out}[image=mask,label=category]"), "train")
    assert chosen.items() <= set(zip(masks, columns["category"], strict=True))


def test_a_shards_fields_can_be_chosen(samples, out, read):
    files = samples["train"]
    other = dict(zip(files, files[::-1], strict=True))

    def fields(file):
        return {"seg.jpg": other[file].read_bytes(), "json": {"kind": file.parent.name}}

    write_shards(out / "%d.tar", files, fields)
    with pytest.raises(UsageError, match=r"images could be in jpg and seg\.jpg"):
        read(out)
    with pytest.raises(UsageError, match=r"found no labels in json\.kind"):
        read(f"{out}[image=seg.jpg]")
    chosen = classes_by_bytes(read(f"{out}[image=seg.jpg,label=json.kind]"), "train")
    assert chosen.items() <= {(other[file].read_bytes(), file.parent.name) for file in files}


def test_a_shard_may_mix_image_formats(samples, out, read):
    with webdataset.TarWriter(str(out / "all.tar")) as writer:
        for file in samples["train"]:
            extension = "jpeg" if number(file) else "png"
            writer.write({"__key__": file.stem, extension: file.read_bytes(), "cls": number(file)})
    assert read(out).facts.classes == ["0", "1", "2"]
    with pytest.raises(UsageError, match="Unknown image field"):
        read(f"{out}[image=png]")


def test_a_tar_made_by_hand_is_read_and_its_names_lead_nowhere(samples, out, read, tmp_path):
    with tarfile.open(out / "all.tar", "w") as tar:
        for extension in ("cls", "jpg"):
            for file in samples["train"]:
                content = file.read_bytes() if extension == "jpg" else b"%d\r\n" % number(file)
                for name in (f"../../../../escaped{file.stem}", f"._{file.stem}"):
                    member = tarfile.TarInfo(f"{name}.{extension}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
    scanned = read(out / "all.tar")
    expected = {(file.read_bytes(), str(number(file))) for file in samples["train"]}
    assert scanned.facts.train == 10 and classes_by_bytes(scanned, "train").items() <= expected
    assert not list(tmp_path.rglob("escaped*"))


def test_an_unusable_image_is_named_by_its_file_and_row(samples, out, read):
    samples["train"][1].write_bytes(b"<html>")
    (left_out,) = read(as_repository(samples, out)).facts.left_out
    assert left_out.name == f"1-train-00001-of-00002.parquet/0-{samples['train'][1].name}"


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("repository", "data/train-00001-of-00002.parquet"),
        ("saved", "train/data-00001-of-00003.arrow"),
        ("cls", "test-set-train-001.tar"),
        ("txt", "train-0.tar.gz"),
    ],
)
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_file_that_is_cut_short_is_named(samples, out, read, form, name, kept):
    FORMS[form](samples, out)
    file = out / name
    os.truncate(file, int(file.stat().st_size * kept) // 512 * 512)
    with pytest.raises(UsageError, match=f"Cannot read {file}"):
        read(out)


def test_a_shard_that_ends_between_two_samples_is_not_taken_for_whole(samples, out, read):
    write_shards(out / "%d.tar", samples["train"])
    with tarfile.open(out / "1.tar") as tar:
        os.truncate(out / "1.tar", tar.getmembers()[4].offset)
    with pytest.raises(UsageError, match=r"1\.tar: it has no end marker"):
        read(out)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[0, 1]] * 24, "is not one label"),
        ([f"a photo, number {n}" for n in range(24)], "captions or measures"),
        (["cat"] * 24, "at least two different labels"),
        ([-1] * 24, "no labelled training images"),
    ],
)
def test_labels_that_are_not_classes_are_refused(samples, out, read, values, message):
    with pytest.raises(UsageError, match=message):
        read(write_table(out / "all.parquet", samples["train"] * 2, label=values))


def test_versions_of_a_data_set_are_merged_only_by_a_pattern(samples, out, read):
    for version in ("cropped", "full"):
        write_table(out / version / "train.parquet", samples["val"], label=[0, 1] * 3)
    with pytest.raises(UsageError, match=r"several data sets: cropped/\* and full/\*"):
        read(out)
    assert read(out / "*/train.parquet").facts.source_train == 10


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("train-{0..3}.tar", "train-3.tar, which does not exist"),
        ("train-{0..999999}.tar", "over 100,000 names"),
        ("train-{0..2.tar", "There is no folder or file"),
        ("*", "must match only"),
        ("train-0.tar[lable=cls]", 'Did you mean "label"'),
        ("photos.tgz", "unpack it first"),
        ("../photos[label=cls]", "takes no options"),
    ],
)
def test_a_wrong_location_is_explained(samples, out, photos, read, location, message):
    write_shards(out / "train-%d.tar", samples["train"])
    (out / "README.md").touch()
    with tarfile.open(out / "photos.tgz", "w:gz") as archive:
        archive.add(photos(), "photos")
    with pytest.raises(UsageError, match=message):
        read(out / location)


def test_class_folders_win_over_the_files_beside_them_and_the_user_is_told(samples, photos, read):
    write_shards(photos() / "%d.tar", samples["val"])
    facts = read(photos()).facts
    assert facts.train == 12 and "not the 2 packed files" in facts.notes[0]


def test_nothing_is_unpacked_without_room_for_it(samples, out, read, cache, monkeypatch):
    as_bytes(samples, out)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=70_000))
    with pytest.raises(UsageError, match=r"Unpacking 18 images \(--limit takes fewer\) needs"):
        read(out)
    assert not unpacked(cache) and read(out, limit=3).facts.train == 3


def test_without_pyarrow_the_command_to_install_it_is_given(samples, out, read, monkeypatch):
    as_bytes(samples, out)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "loaderbench.data.packed.tables", raising=False)
    with pytest.raises(UsageError, match="pip install pyarrow"):
        read(out)


@pytest.mark.parametrize(
    "splits",
    [
        {"bullet_train-train-0.tar": "train", "bullet_train-val-0.tar": "val"},
        {"test/train/0.tar": "train", "test/test/0.tar": "test"},
        {"train/test_tube.tar": "train", "Validation/0.tar": "val"},
        {"shard-0.tar": "", "valid-0.tar": "val"},
        {"test-0.tar": "", "test-1.tar": ""},
    ],
)
def test_a_split_is_named_by_what_tells_the_files_apart(splits):
    assert list(splits_of(list(map(Path, splits))).values()) == list(splits.values())


@given(st.lists(st.sampled_from(["ant", "Bee", "10", "2", "", "-1"]), max_size=20), st.randoms())
def test_each_labelled_row_is_listed_once_under_its_own_class(more, rng):
    texts = ["2", "10", *more]
    names = [str(rng.random()) for _ in texts]
    found = labels.number(texts, [""] * len(texts), names, [])
    listed = [(row, found.classes[found.labels[row]]) for row in found.train]
    assert sorted(listed) == [pair for pair in enumerate(texts) if pair[1] not in ("", "-1")]
    assert sorted(found.labels[found.train]) == list(found.labels[found.train])

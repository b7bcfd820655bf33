"""One suite for every loader, on the real libraries."""

import functools
import io
import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from driving import (
    CHECKOUT,
    COMMAND,
    SMALL,
    each,
    name_in,
    python_of,
    require_loader,
    require_shared,
    scanned,
)
from loader_contract import Deliver
from PIL import Image

from loaderbench import find_loader, plugins
from loaderbench.jobs.launch import Guard, JobFailed
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe

LOADERS = list(plugins.registered("loader"))
VARIANTS = [
    "torch[workers=0,decoder=pil]",
    "ffcv[mode=raw,order=quasi_random,os_cache=false,workers=3]",
    "webdataset[workers=5,decoder=opencv,buffer=50]",
    "datasets[in_memory=true,workers=1]",
    "deeplake[reads=row,workers=0]",
]
FROM_S3 = "[]from-s3"
JFIF = b"JFIF\0"
EXAMPLE = f"{CHECKOUT}/examples/my_loader.py:Packed"
RECIPE = Recipe(RandomResizedCrop(32, (0.35, 1.0)), flip=0.5)


@pytest.fixture(scope="module")
def deliver():
    """Runs `Deliver` in a process that starts with the slow imports done."""

    @functools.cache
    def guard(python, core):
        modules = ["loaderbench.images.batches", "cv2", *["datasets", "s3fs"] * core]
        return guards.enter_context(Guard(modules, python))

    def deliver(spec, scan, recipe, batch_size, epochs, folder, **more):
        require_loader(spec)
        job = Deliver(spec, str(scan / "train"), recipe, batch_size, epochs, str(folder), **more)
        return guard(python_of(spec), name_in(spec) in plugins.CORE_LOADERS).launch(job)

    with ExitStack() as guards:
        yield deliver


@pytest.fixture(scope="module")
def local(deliver, tmp_path_factory):
    """From a spec to the folder of its copy of SMALL, and what it delivered from there."""

    @functools.cache
    def local(spec):
        folder = tmp_path_factory.mktemp("copy")
        return folder, deliver(spec, scanned(SMALL)[1], RECIPE, 32, 3, folder)

    return local


@pytest.fixture(scope="module")
def remote(deliver, local, s3):
    """Uploads a loader's copy of SMALL, or a damaged one, and delivers from the bucket."""

    def remote(spec, epochs, damage=None):
        require_loader(spec)
        if not find_loader(name_in(spec)).streams:
            pytest.skip(f"{spec} is given a download")
        folder = local(spec)[0]
        copy, client = folder / "moved/copy", s3.client()
        location, whole = uploaded(copy), max(copy.rglob("*"), key=sample_bytes)
        place = {"Bucket": s3.bucket, "Key": f"{folder.name}/{whole.relative_to(copy)}"}
        if damage == "missing":
            client.delete_object(**place)
        elif damage == "cut short":
            # A tar's members begin at multiples of 512, where a reader may take a cut for the end.
            client.put_object(**place, Body=whole.read_bytes()[: sample_bytes(whole) // 1024 * 512])
        try:
            reach = {"remote": location, "variables": s3.variables}
            return deliver(spec, scanned(SMALL)[1], RECIPE, 32, epochs, folder, **reach)
        finally:
            client.put_object(**place, Body=whole.read_bytes())

    @functools.cache
    def uploaded(copy):
        return s3.put(copy, copy.parents[1].name)

    def sample_bytes(file):
        """Nothing for a file without a JPEG in it, which may be an index that is never read."""
        return file.stat().st_size if file.is_file() and JFIF in file.read_bytes() else 0

    return remote


@pytest.fixture(scope="module", params=each(LOADERS + VARIANTS + [n + FROM_S3 for n in LOADERS]))
def delivered(request, local):
    spec = request.param.removesuffix(FROM_S3)
    if spec == request.param:
        return spec, scanned(SMALL)[0], local(spec)[1]
    return spec, scanned(SMALL)[0], request.getfixturevalue("remote")(spec, 3)


def test_every_sample_comes_once_an_epoch_with_its_label_from_a_moved_copy(delivered):
    _, data, found = delivered
    for ids, labels in zip(found.ids, found.labels, strict=True):
        assert sorted(ids) == list(range(len(data)))
        assert labels == data.integers["label"][ids].tolist()
    assert found.forms == {"torch.uint8 (3, 32, 32)"}


def test_every_loader_gives_the_model_the_same_number_of_steps(delivered):
    assert delivered[2].sizes == [[32] * 10 + [1]] * 3


def test_a_class_sorted_source_is_well_shuffled_and_anew_each_epoch(delivered):
    _, data, found = delivered
    assert (np.diff(data.integers["label"]) >= 0).all()
    for labels in found.labels:
        assert np.mean(np.diff(labels) != 0) == pytest.approx(2 / 3, abs=0.1)
    places = np.argsort(found.ids, axis=1)
    assert np.abs(np.corrcoef([np.arange(len(data)), *places]) - np.eye(4)).max() < 0.35


def test_augmentation_is_new_each_epoch(delivered):
    _, data, found = delivered
    distinct = {digest for epoch in found.digests for digest in epoch.values()}
    assert len(distinct) > 0.98 * 3 * len(data)


def test_the_copy_holds_the_sources_own_bytes_unless_it_says_otherwise(delivered):
    spec, _, found = delivered
    assert found.kept_files == (0 if "mode=raw" in spec else 21)


def test_closing_within_an_epoch_ends_workers_and_threads(delivered):
    assert delivered[2].left_running == []


@pytest.mark.parametrize("spec", each([*LOADERS, "torch[decoder=pil]", "torch[decoder=opencv]"]))
def test_every_odd_image_gives_the_same_upright_picture(spec, deliver, tmp_path):
    odd = require_shared("odd-images")
    for folder in ("train/a", "train/b", "val/a"):
        (tmp_path / "odd" / folder).mkdir(parents=True)
    for number, file in enumerate(sorted(odd.iterdir())):
        (tmp_path / "odd/train" / "ab"[number % 2] / file.name).symlink_to(file)
    shutil.copy(odd / "zune-2029.jpg", tmp_path / "odd/val/a")
    data, scan, facts = scanned(tmp_path / "odd")
    assert (len(data), facts.left_out) == (27, [])

    deliver(spec, scan, Recipe(CentreCrop(32, 1.0)), 2, 1, tmp_path, compiled=False)
    for index, pixels in enumerate(np.load(tmp_path / "pixels.npy")):
        image = Image.open(io.BytesIO(data[index]["image"])).convert("RGB")
        left, top, width, height = CentreCrop(32, 1.0).box(*image.size)
        square = image.crop((left, top, left + width, top + height))
        kernels = (Image.Resampling.BILINEAR, Image.Resampling.BOX)
        errors = [
            np.abs(np.asarray(square.resize((32, 32), k), int) - pixels).mean() for k in kernels
        ]
        assert min(errors) < 4, data.images["image"].names[index]


def test_more_workers_than_shards_still_deliver_everything(deliver, tmp_path):
    _, scan, _ = scanned("synthetic[samples=3,classes=2,width=40,height=40]")
    found = deliver("webdataset[workers=5]", scan, RECIPE, 2, 2, tmp_path)
    assert [sorted(ids) for ids in found.ids] == [[0, 1, 2]] * 2


@pytest.mark.parametrize("damage", ["missing", "cut short"])
@pytest.mark.parametrize("spec", each(LOADERS))
def test_a_damaged_object_is_an_error_and_never_a_short_epoch(spec, damage, remote):
    with pytest.raises(JobFailed) as failure:
        remote(spec, 1, damage)
    assert not failure.value.cause.startswith(("hung", "died", "killed"))


@pytest.fixture(scope="module")
def audited():
    """A loader's row of `loaderbench audit`. One command audits all of the core's."""
    core = (*(n for n in plugins.CORE_LOADERS if not plugins.missing(find_loader(n))), EXAMPLE)

    @functools.cache
    def rows(group, nproc):
        words = ["--loaders", ",".join(group), "--data", SMALL, *["--nproc", nproc] * (nproc > 1)]
        # Each rank would compile FFCV's pipeline three times over.
        variables = {"NUMBA_DISABLE_JIT": "1"} if nproc > 1 else {}
        done = subprocess.run(
            [*COMMAND, "audit", "--json", *map(str, words)],
            capture_output=True,
            text=True,
            env=os.environ | variables,
        )
        assert done.stdout, done.stderr
        return dict(zip(group, json.loads(done.stdout)["loaders"], strict=True))

    def audited(name, nproc):
        spec = require_loader(name)
        return rows(core if spec in core else (spec,), nproc)[spec]

    return audited


@pytest.mark.parametrize("name", each([*LOADERS, EXAMPLE]))
def test_the_audit_passes_without_a_note(name, audited):
    row = audited(name, 1)
    assert (row["status"], row["notes"]) == ("ok", []), row["reason"]
    assert len(row["audit"]) == 12

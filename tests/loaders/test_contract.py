"""One suite for every loader, on the real libraries."""

import io
import shutil

import numpy as np
import pytest
from driving import (
    CHECKOUT,
    SMALL,
    each,
    python_of,
    require_loader,
    require_shared,
    run_json,
    scanned,
)
from loader_contract import Deliver
from PIL import Image

from loaderbench import plugins
from loaderbench.jobs.launch import launch
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe

LOADERS = list(plugins.registered("loader"))
VARIANTS = [
    "torch[workers=0,decoder=pil]",
    "ffcv[mode=raw,order=quasi_random,os_cache=false,workers=3]",
    "webdataset[workers=5,decoder=opencv,buffer=50]",
    "datasets[in_memory=true,workers=1]",
    "deeplake[reads=row,workers=0]",
]
RECIPE = Recipe(RandomResizedCrop(32, (0.35, 1.0)), flip=0.5)


def deliver(spec, scan, recipe, batch_size, epochs, folder):
    require_loader(spec)
    job = Deliver(spec, str(scan / "train"), recipe, batch_size, epochs, str(folder))
    return launch(job, python=python_of(spec))


@pytest.fixture(scope="module", params=each(LOADERS + VARIANTS))
def delivered(request, tmp_path_factory):
    data, scan, _ = scanned(SMALL)
    folder = tmp_path_factory.mktemp("copy")
    return request.param, data, deliver(request.param, scan, RECIPE, 32, 3, folder)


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
def test_every_odd_image_gives_the_same_upright_picture(spec, tmp_path):
    odd = require_shared("odd-images")
    for folder in ("train/a", "train/b", "val/a"):
        (tmp_path / "odd" / folder).mkdir(parents=True)
    for number, file in enumerate(sorted(odd.iterdir())):
        (tmp_path / "odd/train" / "ab"[number % 2] / file.name).symlink_to(file)
    shutil.copy(odd / "zune-2029.jpg", tmp_path / "odd/val/a")
    data, scan, facts = scanned(tmp_path / "odd")
    assert (len(data), facts.left_out) == (27, [])

    deliver(spec, scan, Recipe(CentreCrop(32, 1.0)), 2, 1, tmp_path)
    for index, pixels in enumerate(np.load(tmp_path / "pixels.npy")):
        image = Image.open(io.BytesIO(data[index]["image"])).convert("RGB")
        left, top, width, height = CentreCrop(32, 1.0).box(*image.size)
        square = image.crop((left, top, left + width, top + height))
        kernels = (Image.Resampling.BILINEAR, Image.Resampling.BOX)
        errors = [
            np.abs(np.asarray(square.resize((32, 32), k), int) - pixels).mean() for k in kernels
        ]
        assert min(errors) < 4, data.images["image"].names[index]


def test_more_workers_than_shards_still_deliver_everything(tmp_path):
    _, scan, _ = scanned("synthetic[samples=3,classes=2,width=40,height=40]")
    found = deliver("webdataset[workers=5]", scan, RECIPE, 2, 2, tmp_path)
    assert [sorted(ids) for ids in found.ids] == [[0, 1, 2]] * 2


@pytest.mark.parametrize("spec", each([*LOADERS, f"{CHECKOUT}/examples/my_loader.py:Packed"]))
def test_the_audit_passes_without_a_note(spec):
    (row,) = run_json("audit", "--loaders", require_loader(spec), "--data", SMALL)["loaders"]
    assert (row["status"], row["notes"]) == ("ok", [])
    assert len(row["audit"]) == 12

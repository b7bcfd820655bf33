"""One suite for every loader, on the real libraries."""

import functools
import io
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from driving import (
    CHECKOUT,
    SMALL,
    each,
    name_in,
    python_of,
    require_loader,
    require_shared,
    run_json,
    scanned,
)
from loader_contract import Deliver, Prepare, RemoteErrors, TwoRanks
from PIL import Image
from sample_data import SCENES, scenes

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
STREAMING = [name for name in LOADERS if find_loader(name).streams]
# FFCV itself starts threads as it is imported, so only what it imports comes before the fork.
CORE_IMPORTS = ["datasets", "s3fs", "torchvision", "pytorch_pfn_extras"]
FROM_S3 = "[]from-s3"
JFIF = b"JFIF\0"
EXAMPLE = f"{CHECKOUT}/examples/my_loader.py:Packed"
CORE = [*plugins.CORE_LOADERS, EXAMPLE]
RECIPE = Recipe(RandomResizedCrop(32, (0.35, 1.0)), flip=0.5)


@pytest.fixture(scope="module")
def run():
    """Runs a loader's job in a process that starts with the slow imports done."""

    @functools.cache
    def guard(python, core):
        modules = ["loaderbench.trial.measure", "cv2", *CORE_IMPORTS * core]
        return guards.enter_context(Guard(modules, python))

    def run(spec, job):
        require_loader(spec)
        return guard(python_of(spec), name_in(spec) in plugins.CORE_LOADERS).launch(job)

    with ExitStack() as guards:
        yield run


@pytest.fixture(scope="module")
def deliver(run):
    def deliver(spec, scan, recipe, batch_size, epochs, folder, two_ranks=False, **more):
        job = Deliver(spec, str(scan / "train"), recipe, batch_size, epochs, str(folder), **more)
        return run(spec, TwoRanks(job) if two_ranks else job)

    return deliver


@pytest.fixture(scope="module")
def local(deliver, tmp_path_factory):
    """From a spec to the folder of its copy of SMALL, and what it delivered from there."""

    @functools.cache
    def local(spec):
        folder = tmp_path_factory.mktemp("copy")
        # FFCV's defaults are compiled in its audit, and its variant here.
        return folder, deliver(spec, scanned(SMALL)[1], RECIPE, 32, 3, folder, compiled=False)

    return local


@pytest.fixture(scope="module")
def remote(deliver, local, s3):
    """Uploads a loader's copy of SMALL, or a damaged one, and delivers from the bucket."""

    def remote(spec, epochs, damage=None):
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
            # LitData would wait two minutes for a chunk that never comes.
            waiting = {"MAX_WAIT_TIME": "5"} if damage else {}
            reach = {"remote": location, "variables": s3.variables | waiting}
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


@pytest.fixture(scope="module", params=each(LOADERS + VARIANTS + [n + FROM_S3 for n in STREAMING]))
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


@pytest.mark.parametrize("spec", each(STREAMING))
def test_every_kind_of_field_comes_from_a_bucket_as_the_source_has_it(spec, run, s3, tmp_path):
    scenes(SCENES).save(tmp_path / "train")
    run(spec, Prepare(spec, str(tmp_path)))
    location = s3.put(tmp_path / "copy", tmp_path.name)
    errors = run(spec, RemoteErrors(spec, str(tmp_path), location, s3.variables))
    assert errors.pop("Photo") < 5
    assert set(errors.values()) == {0}


@pytest.mark.parametrize("damage", ["missing", "cut short"])
@pytest.mark.parametrize("spec", each(STREAMING))
def test_a_damaged_object_is_an_error_and_never_a_short_epoch(spec, damage, remote):
    with pytest.raises(JobFailed) as failure:
        remote(spec, 1, damage)
    assert not failure.value.cause.startswith(("hung", "died", "killed"))


@pytest.mark.parametrize("spec", each([*LOADERS, "torch[workers=0]"]))
def test_two_ranks_share_out_every_sample_and_augment_differently(spec, deliver, s3, tmp_path):
    # All samples are one picture, so ranks that drew the same crops would give the same pixels.
    scanned(SMALL)[0].take([0] * 129).save(tmp_path / "train")
    both = functools.partial(deliver, spec, tmp_path, RECIPE, 16, 2, tmp_path, two_ranks=True)
    found = [both(compiled=False)]
    if spec in STREAMING:
        location = s3.put(tmp_path / "moved/copy", tmp_path.name)
        found.append(both(remote=location, variables=s3.variables))
    for first, second in found:
        for ours, theirs in zip(first.ids, second.ids, strict=True):
            assert set(ours + theirs) == set(range(129))
            assert len(ours + theirs) - 129 <= (2 * 15 if find_loader(name_in(spec)).pads else 0)
            assert min(len(ours), len(theirs)) > 129 / 4
        assert len(set(first.digests[-1].values()) & set(second.digests[-1].values())) < 5


def audit(specs, *words):
    rows = run_json("audit", "--loaders", ",".join(specs), "--data", SMALL, *words)["loaders"]
    return dict(zip(specs, rows, strict=True))


@pytest.fixture(scope="module")
def core_rows():
    """One command for all, which shares its imports."""
    return audit([name for name in CORE if not plugins.missing(find_loader(name))])


@pytest.mark.parametrize("name", each([*LOADERS, EXAMPLE]))
def test_the_audit_passes_without_a_note(name, request):
    spec = require_loader(name)
    rows = request.getfixturevalue("core_rows") if name in CORE else audit([spec])
    assert (rows[spec]["status"], rows[spec]["notes"]) == ("ok", [])
    assert len(rows[spec]["audit"]) == 12


@pytest.mark.extra  # Under torchrun, each loader costs three more imports of torch.
@pytest.mark.parametrize("name", [*LOADERS, EXAMPLE])
def test_the_audit_finds_two_ranks_disjoint_and_together_complete(name):
    (row,) = audit([require_loader(name)], "--nproc", 2).values()
    outcomes = {check["name"]: check["outcome"] for check in row["audit"]}
    assert row["status"] == "ok"
    assert outcomes["ranks"] == outcomes["coverage"] == "pass"
    assert {check for check, outcome in outcomes.items() if outcome == "note"} <= {"padding"}

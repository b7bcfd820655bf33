"""The steps, stored forms and batches that all loaders share."""

import io
import itertools
import multiprocessing
import random
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from driving import planted
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sample_data import SCENES, questions, scenes
from torchvision.transforms import functional

from loaderbench import UsageError, find_loader
from loaderbench.contracts import Feed
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.images.batches import Batcher, as_tensors, merge_short, rows_of
from loaderbench.images.steps import augment_for
from loaderbench.images.workers import cut_into_epochs, sampled_epochs
from loaderbench.loaders.ahead import ahead
from loaderbench.recipe import Call, ColourJitter, Cutout, PadAndCrop, Recipe, Resize
from loaderbench.trial.feeders import sample_batch
from loaderbench.trial.validation import DecodeValidation, load_validation

PIXELS = np.random.default_rng(0).integers(1, 256, (16, 16, 3), np.uint8)
PIXELS.flags.writeable = False


def batch_of(data, ids, recipe=Recipe()):  # noqa: B008
    return as_tensors(Batcher(data.schema, recipe, "pil")(data.columns(ids)))


def assert_equal(batch, expected):
    torch.testing.assert_close(batch, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("name", "drawn", "within"),
    [("brightness", 1.3, 0.1), ("contrast", 0.7, 0.1), ("saturation", 1.3, 0.1), ("hue", -0.2, 3)],
)
def test_the_quick_jitter_gives_torchvisions_pixels(name, drawn, within, monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda *_: drawn)
    ours = augment_for([ColourJitter(**{name: 0.4})], tutorial=False)(PIXELS)
    theirs = getattr(functional, f"adjust_{name}")(Image.fromarray(PIXELS), drawn)
    assert np.abs(np.asarray(theirs, int) - ours).mean() < within


def test_the_quick_shift_gives_the_same_outputs_as_torchvisions():
    random.seed(0)
    torch.manual_seed(0)
    ways = (augment_for([PadAndCrop(1)], tutorial) for tutorial in (False, True))
    quick, tutorial = ({way(PIXELS).tobytes() for _ in range(150)} for way in ways)
    assert quick == tutorial and len(quick) == 9


@given(st.integers(0, 16))
def test_a_cutout_lies_wholly_within_the_image(side):
    assert (augment_for([Cutout(side)], False)(PIXELS) == 0).sum() == 3 * side**2


@pytest.mark.parametrize("step", [Cutout(17), PadAndCrop(-1), ColourJitter(hue=0.6)])
def test_a_step_that_cannot_work_is_refused(step):
    with pytest.raises(UsageError, match=f"{type(step).__name__}.* must be"):
        Recipe(Resize(16), steps=(step,))


def test_a_users_function_must_exist_and_return_bytes():
    with pytest.raises(UsageError, match="that exists"):
        Call("absent.py:blur")
    with pytest.raises(UsageError, match=r"Call\(unfair.py:to_floats\) returned float64"):
        augment_for([Call(planted("unfair", "to_floats"))], False)(PIXELS)


def test_editing_a_users_function_changes_the_recipe(tmp_path):
    steps = set()
    for body in ("pixels", "~pixels"):
        (tmp_path / "mine.py").write_text(f"def step(pixels): return {body}")
        steps.add(repr(Call(f"{tmp_path}/mine.py:step")))
    assert len(steps) == 2


@pytest.mark.parametrize(
    ("source", "options", "format", "size"),
    [
        ("JPEG", {"max_side": 40}, None, (40, 20)),
        ("JPEG", {"max_side": 10}, "JPEG", (10, 5)),
        ("PNG", {"max_side": 10}, "PNG", (10, 5)),
        ("PNG", {"mode": "jpg"}, "JPEG", (40, 20)),
        ("JPEG", {"mode": "raw", "max_side": 20}, "PPM", (20, 10)),
    ],
)
def test_an_image_is_stored_in_the_form_asked_for(source, options, format, size):
    Image.linear_gradient("L").resize((40, 20)).save(file := io.BytesIO(), source)
    stored = find_loader("torch")(**options).stored_image(file.getvalue())
    image = Image.open(io.BytesIO(stored))
    assert (image.format, image.size) == (format or source, size)
    assert (stored == file.getvalue()) == (format is None)
    assert np.asarray(image.convert("RGB")).mean() == pytest.approx(127.5, abs=2)


@given(st.lists(st.integers(1, 7), min_size=1, max_size=5))
def test_short_batches_merge_into_the_batches_that_their_samples_would_make(sizes):
    data, ends = questions(40), np.cumsum([0, *sizes])
    short = [
        batch_of(data, range(end - size, end)) for end, size in zip(ends[1:], sizes, strict=True)
    ]
    wanted = [batch_of(data, range(ends[-1])[at : at + 8]) for at in range(0, ends[-1], 8)]
    assert_equal(list(merge_short(short, 8)), wanted)


def test_validation_rows_are_the_batch_that_a_loader_would_deliver(tmp_path):
    data, recipe, cache = scenes(SCENES), Recipe(Resize(8)), Cache.at(str(tmp_path / "cache"))
    data.save(tmp_path / "validation")
    DecodeValidation(str(tmp_path), recipe, cache, "key").run(SimpleNamespace(progress=lambda: 0))
    whole = load_validation(str(cache.folder("key")))
    for start in (0, 21, 44):
        ids = range(len(data))[start : start + 2]
        assert_equal(rows_of(whole, start, start + 2), batch_of(data, ids, recipe))


def test_the_sample_batch_is_full_and_real_even_from_few_samples():
    data, recipe = scenes(SCENES), Recipe(Resize(8))
    batch = sample_batch(data, Feed(64, 0, recipe, "cpu", None))
    assert len(batch["id"]) == 64
    assert_equal(batch, batch_of(data, batch["id"].tolist(), recipe))
    assert batch["Photo"].is_contiguous(memory_format=torch.channels_last)


def test_the_sample_batch_is_padded_about_as_far_as_a_typical_one():
    data, rng = questions(), np.random.default_rng(1)
    lengths = data.ragged["tokens"].lengths
    low, high = np.quantile([rng.choice(lengths, 2).max() for _ in range(500)], [0.25, 0.75])
    assert low <= sample_batch(data, Feed(2, 0, Recipe(), "cpu", None))["tokens"].shape[1] <= high


@given(st.integers(0, 9), st.integers(1, 4))
def test_reads_run_a_set_way_ahead_and_come_in_order(count, depth):
    begun = []

    def begin(number):
        begun.append(number)
        return lambda: number

    seen = [(number, len(begun)) for number in ahead(map(begin, range(count)), depth)]
    assert seen == [(number, min(count, number + 1 + depth)) for number in range(count)]


@given(st.integers(1, 5), st.lists(st.integers(0, 6), max_size=6))
def test_an_epoch_that_is_left_early_is_finished_by_the_next_and_nothing_is_skipped(length, takes):
    epochs, taken = cut_into_epochs(itertools.count(), length), 0
    for most in takes:
        found = list(itertools.islice(next(epochs), most))
        assert found == list(range(taken, taken + min(most, length - taken % length)))
        taken += len(found)


def test_torch_is_said_to_download_first_only_where_there_are_no_images_to_stream():
    loader = find_loader("torch")()
    assert loader.downloads_first(Recipe()) and not loader.downloads_first(Recipe(Resize(16)))


def test_a_worker_begins_the_next_epoch_before_it_is_asked_for():
    fetched = multiprocessing.get_context("fork").Semaphore(0)

    def fetch(indices):
        fetched.release()
        return {"id": indices}

    with closing(sampled_epochs(fetch, 6, Feed(2, 0, Recipe(), "cpu", None), 1, 2)) as epochs:
        assert sorted(torch.cat([batch["id"] for batch in next(epochs)])) == list(range(6))
        assert all(fetched.acquire(timeout=20) for _ in range(3 + 2))


@pytest.mark.parametrize(
    ("megabytes", "shards"), [(1, 12), (80, 12), (300, 48), (5e3, 96), (150e3, 588)]
)
def test_small_data_has_few_shards_and_none_outgrows_the_limit(megabytes, shards):
    rows = np.broadcast_to(np.uint8(0), (1000, int(megabytes * 1000)))
    assert find_loader("webdataset")(shards=12).shard_count(Dataset(arrays={"x": rows})) == shards

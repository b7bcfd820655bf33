import numpy as np
import pytest
import torch
from driving import planted, quick, run
from torch.utils.data import DataLoader

import loaderbench
from loaderbench.trial.feeders import pipeline, samples_in

IMAGES, LABELS = torch.zeros(6, 3, 4, 4), torch.zeros(6, dtype=torch.int64)
PHOTOS = [torch.zeros(3, 5 + n, 5) for n in range(6)]


@pytest.mark.parametrize(
    "batch",
    [
        IMAGES,
        np.zeros((6, 2)),
        [IMAGES, LABELS],
        (IMAGES, IMAGES),
        ([IMAGES, IMAGES], LABELS),
        {"epoch": 3, "scale": torch.tensor(1.0), "image": IMAGES},
        ({"input_ids": IMAGES}, ["a"] * 6),
        (tuple(PHOTOS), ({"boxes": LABELS[:2]},) * 6),
        [(photo, 1) for photo in PHOTOS],
        [{"image": photo} for photo in PHOTOS],
        (PHOTOS,),
        ["text"] * 6,
    ],
    ids=lambda _: "",
)
def test_the_usual_shapes_of_batch_are_counted(batch):
    assert samples_in(batch) == 6


@pytest.mark.parametrize("sample", [(torch.zeros(9),) * 4, ("question", "answer")])
def test_a_data_loaders_list_is_its_fields_however_alike_they_are(sample):
    epoch = next(pipeline(lambda: DataLoader([sample] * 14, batch_size=6)))
    assert list(map(samples_in, epoch)) == [6, 6, 2]


@pytest.mark.parametrize("batch", [[IMAGES] * 4, PHOTOS, [tuple(PHOTOS), ({},) * 6]], ids=len)
def test_a_list_that_could_be_fields_or_samples_is_refused(batch):
    with pytest.raises(TypeError, match="could be its fields or its samples"):
        samples_in(batch)


def test_a_function_is_measured_without_any_data_and_gated_like_a_loader():
    specs = [planted("pipelines", name) for name in ("data_loader[batch_size=16]", "generator")]
    summary = quick(*specs, data="no-such-folder", repeats=3, out="old")
    assert summary.result.data is None and summary.verdict.best == []
    assert [
        (row["status"], row["audited"], row["ranked"]) for row in summary.to_dict()["loaders"]
    ] == [("ok", False, False)] * 2
    assert [row.trials[0].timing.window_samples % 100 for row in summary.loaders] == [0, 0]

    quick(planted("pipelines", "generator"), repeats=1, out="new")
    assert loaderbench.check("old", "new").broken == [
        "pipelines.py:data_loader[batch_size=16] has vanished."
    ]


def test_a_function_stands_beside_the_ranking():
    specs = ["torch", planted("pipelines", "generator[ms=1]"), planted("pipelines", "dataset")]
    summary = quick(*specs, step="2ms")
    assert [row.spec for row in summary.ranking] == ["torch"]
    assert summary.loaders[1].metrics["samples_per_s"].value > 0
    assert "must return an iterable of batches" in summary.loaders[2].reason


def test_a_function_cannot_feed_the_model_and_says_so_before_any_work():
    refused = run("compare", "--loaders", planted("pipelines", "generator"), status=2)
    assert "use --step none" in refused.stderr and "Reading" not in refused.stderr

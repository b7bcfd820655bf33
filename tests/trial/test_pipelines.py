import numpy as np
import pytest
import torch
from driving import planted, quick, run

import loaderbench
from loaderbench.trial.feeders import samples_in

IMAGES, LABELS = torch.zeros(6, 3, 4, 4), torch.zeros(6, dtype=torch.int64)
PHOTOS = [torch.zeros(3, 5 + n, 5) for n in range(6)]


@pytest.mark.parametrize(
    "batch",
    [
        IMAGES,
        np.zeros((6, 2)),
        [IMAGES, LABELS],
        [IMAGES, IMAGES],
        ([IMAGES, IMAGES], LABELS),
        {"epoch": 3, "scale": torch.tensor(1.0), "image": IMAGES},
        ({"input_ids": IMAGES}, ["a"] * 6),
        (tuple(PHOTOS), ({"boxes": LABELS[:2]},) * 6),
        [(photo, 1) for photo in PHOTOS],
        [{"image": photo} for photo in PHOTOS],
        PHOTOS,
        ["text"] * 6,
    ],
    ids=lambda _: "",
)
def test_the_usual_shapes_of_batch_are_counted(batch):
    assert samples_in(batch) == 6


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
    specs = ["torch", planted("pipelines", "generator[ms=1]"), planted("pipelines", "nothing")]
    summary = quick(*specs, step="2ms")
    assert [row.spec for row in summary.ranking] == ["torch"]
    assert summary.loaders[1].metrics["samples_per_s"].value > 0
    assert "must return an iterable of batches" in summary.loaders[2].reason


def test_a_function_cannot_feed_the_model_and_says_so_before_any_work():
    refused = run("compare", "--loaders", planted("pipelines", "generator"), status=2)
    assert "use --step none" in refused.stderr and "Reading" not in refused.stderr

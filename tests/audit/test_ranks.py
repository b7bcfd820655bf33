"""Whether ranks are disjoint and together complete."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.audit.order import Epoch
from loaderbench.audit.ranks import check_trial
from loaderbench.dataset import Dataset

SAMPLES, BATCH = 401, 16
DATA = Dataset(integers={"label": np.arange(SAMPLES) // 100})


def outcomes(deal, pads=False):
    """`deal` takes a shuffle to each rank's ids."""

    def epoch(ids):
        sizes = np.diff([*range(0, len(ids), BATCH), len(ids)]).astype(int)
        return Epoch({"id": ids, "label": ids // 100}, sizes, complete=True)

    dealt = [deal(np.random.default_rng(seed).permutation(SAMPLES)) for seed in range(2)]
    ranks = [list(map(epoch, shares)) for shares in zip(*dealt, strict=True)]
    checks = check_trial(ranks, DATA, BATCH, 0, pads)
    return {check.name: check.outcome for check in checks if check.outcome != "pass"}


def padded(order, ranks=2, extra=1):
    return [np.resize(order, SAMPLES + extra)[rank::ranks] for rank in range(ranks)]


@given(st.lists(st.integers(0, SAMPLES), min_size=1, max_size=4), st.booleans())
def test_any_partition_passes_even_with_empty_shares(cuts, pads):
    assert outcomes(lambda order: np.split(order, sorted(cuts)), pads) == {}


@pytest.mark.parametrize(
    ("deal", "pads", "expected"),
    [
        (padded, True, {"padding": "note"}),
        (lambda order: padded(order, extra=2 * BATCH - 1), True, {"padding": "note"}),
        (lambda order: padded(order, extra=2 * BATCH), True, {"ranks": "fail", "coverage": "fail"}),
        (padded, False, {"ranks": "fail", "coverage": "fail"}),
        (lambda order: [order[:200], order[200:400]], True, {"coverage": "fail"}),
        (
            lambda order: [order[:200], order[199:399]],
            True,
            {"padding": "note", "coverage": "fail"},
        ),
    ],
)
def test_only_declared_padding_of_under_a_batch_a_rank_is_tolerated(deal, pads, expected):
    assert outcomes(deal, pads) == expected


def test_a_loader_that_ignores_its_rank_is_unfair():
    assert outcomes(lambda order: [order, order], pads=True)["ranks"] == "fail"

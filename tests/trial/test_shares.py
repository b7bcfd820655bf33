"""The shares of a learning curve, and the counts of a step, against figures worked out by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from loaderbench.dataset import Dataset
from loaderbench.trial.shares import balanced_order
from loaderbench.trial.step_cost import count_bytes, count_flops


@given(st.lists(st.integers(1, 60), min_size=2, max_size=5), st.integers(0, 99))
def test_every_share_has_the_classes_in_proportion(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    order = balanced_order(Dataset(integers={"label": labels}), seed)
    assert sorted(order) == list(range(len(labels)))
    held = np.cumsum(labels[order, None] == np.arange(len(counts)), 0)
    shares = np.array(counts) / len(labels)
    due = np.arange(1, len(labels) + 1)[:, None] * shares
    assert (abs(held - due) <= 1 + (len(counts) - 2) * shares + 1e-9).all()


def test_seeds_draw_different_shares_with_or_without_labels():
    for name in ("label", "answer"):
        data = Dataset(integers={name: np.arange(100) % 2})
        assert set(balanced_order(data, 0)[:20]) != set(balanced_order(data, 1)[:20])


@pytest.mark.parametrize(
    ("layer", "shape", "forward"),
    [
        (nn.Linear(20, 30), (4, 20), 2 * 4 * 20 * 30),
        (nn.Conv2d(8, 16, 3, padding=1), (2, 8, 5, 5), 2 * 2 * 25 * 9 * 8 * 16),
        (nn.Conv2d(8, 8, 3, padding=1, groups=8), (2, 8, 5, 5), 2 * 2 * 25 * 9 * 8),
        (nn.ConvTranspose2d(8, 4, 2, stride=2), (2, 8, 5, 5), 2 * 2 * 25 * 4 * 8 * 4),
        (
            lambda x: nn.functional.scaled_dot_product_attention(x, x, x),
            (1, 2, 6, 8),
            4 * 2 * 36 * 8,
        ),
    ],
)
def test_a_step_has_three_times_the_flops_of_its_forward_pass(layer, shape, forward):
    inputs = torch.ones(shape, requires_grad=True)
    assert count_flops(lambda: layer(inputs).sum().backward()) == 3 * forward


def test_bytes_count_reads_and_writes_but_no_views_and_memory_counts_the_peak():
    weights = torch.ones(1000)

    def step():
        for _ in range(3):
            weights.add_((weights.view(10, 100) * 2).view(-1))

    assert count_bytes(step) == (3 * (2 + 3) * 4000, 2 * 4000)


def test_a_look_up_reads_only_its_rows():
    table, rows = torch.ones(1000, 10), torch.arange(5)
    accessed, _ = count_bytes(lambda: nn.functional.embedding(rows, table))
    assert accessed == rows.nbytes + 2 * 5 * 40


def test_memory_holds_the_weights_their_gradients_and_the_optimisers_state():
    model = nn.Linear(500, 500, bias=False)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step():
        model(torch.ones(1, 500)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    assert count_bytes(step)[1] == pytest.approx(4 * model.weight.nbytes, rel=0.01)

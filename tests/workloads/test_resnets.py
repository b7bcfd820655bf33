import copy
import random

import pytest
import torch
from torchvision.models import get_model

from loaderbench.workloads import resnets


@pytest.mark.parametrize(
    ("name", "block", "blocks"),
    [("resnet18", resnets.simple, (2, 2, 2, 2)), ("resnet50", resnets.bottleneck, (3, 4, 6, 3))],
)
def test_an_imagenet_network_computes_what_torchvisions_does(name, block, blocks):
    ours, theirs = resnets.imagenet_resnet(block, blocks, 64, 1000), get_model(name)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    images = torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        torch.testing.assert_close(ours(images), theirs(images))


@pytest.mark.parametrize("build", [resnets.cifar_resnet, resnets.preactivated_resnet])
@pytest.mark.parametrize("block", [resnets.simple, resnets.bottleneck])
@pytest.mark.parametrize("width", [2, 4, 8])
def test_a_narrow_network_gets_the_right_gradients_in_channels_last(build, block, width):
    torch.manual_seed(0)
    model, images = build(block, 2, width, 3), torch.randn(8, 3, 16, 16)
    exact = copy.deepcopy(model).double()
    exact(images.double()).square().mean().backward()
    model.to(memory_format=torch.channels_last)(images).square().mean().backward()
    for ours, right in zip(model.parameters(), exact.parameters(), strict=True):
        assert (ours.grad - right.grad).norm() < 0.05 * right.grad.norm() + 1e-5


class Counted(torch.nn.Module):
    calls = 0

    def forward(self, maps):
        self.calls += 1
        return torch.ones_like(maps)


def counting_blocks(count, last_drop, seed=0):
    torch.manual_seed(seed)
    branches = [Counted() for _ in range(count)]
    model = torch.nn.Sequential(*(resnets.Residual([branch]) for branch in branches))
    return resnets.with_stochastic_depth(model, last_drop), branches


def outputs(model, steps):
    return torch.cat([model(torch.zeros(1)) for _ in range(steps)])


def test_deeper_blocks_are_skipped_more_often_and_the_mean_output_stays():
    model, branches = counting_blocks(4, 0.8)
    assert outputs(model, 2000).mean() == pytest.approx(4, abs=0.2)
    assert [b.calls / 2000 for b in branches] == pytest.approx([0.8, 0.6, 0.4, 0.2], abs=0.04)
    assert outputs(model.eval(), 20).tolist() == [4] * 20


def test_the_seed_alone_decides_which_blocks_are_skipped():
    first, again, other = (counting_blocks(4, 0.5, seed)[0] for seed in (1, 1, 2))
    expected = outputs(first, 30)
    torch.rand(5), random.random()  # as a loader may
    assert torch.equal(outputs(again, 30), expected)
    assert not torch.equal(outputs(other, 30), expected)


def test_stochastic_depth_compiles_to_one_graph_that_still_drops_blocks():
    torch.manual_seed(0)
    block = resnets.with_stochastic_depth(resnets.Residual([torch.nn.Identity()]), 0.75)
    compiled = torch.compile(block, fullgraph=True, backend="eager")
    seen = torch.cat([compiled(torch.ones(1)) for _ in range(400)])
    assert set(seen.tolist()) == {1, 5}
    assert seen.mean() == pytest.approx(2, abs=0.3)

"""The residual networks of the cifar10 and imagenet workloads, with stochastic depth."""

import random
from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor, nn


class Residual(nn.Module):
    """Adds a branch to a shortcut. A training step runs the branch with the chance `survival`."""

    survival = 1.0
    draws: random.Random

    def __init__(self, branch: Sequence[nn.Module], shortcut: Sequence[nn.Module] = ()) -> None:
        super().__init__()
        self.branch, self.shortcut = nn.Sequential(*branch), nn.Sequential(*shortcut)

    def forward(self, maps: Tensor) -> Tensor:
        output: Tensor = self.shortcut(maps)
        if self.survival == 1 or not self.training:
            output = output + self.branch(maps)
        elif torch.compiler.is_compiling():  # One graph cannot skip work, so it masks the branch.
            kept = torch.rand((), device=maps.device) < self.survival
            output = output + self.branch(maps) * kept / self.survival
        elif self.draws.random() < self.survival:
            output = output.add(self.branch(maps), alpha=1 / self.survival)
        return output


def with_stochastic_depth(model: nn.Module, last_drop: float) -> nn.Module:
    """Huang et al.'s rule: the chance of a skip rises evenly with depth, up to `last_drop`."""
    blocks = [module for module in model.modules() if isinstance(module, Residual)]
    # On the host, so that no step waits for the GPU, and apart from the generators that loaders
    # draw from, so that all the trials of a round skip the same blocks.
    draws = random.Random(torch.initial_seed())
    for depth, block in enumerate(blocks, 1):
        block.survival, block.draws = 1 - last_drop * depth / len(blocks), draws
    return model


class Scale(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, values: Tensor) -> Tensor:
        return values * self.factor


class GlobalMaxPool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return nn.functional.max_pool2d(maps, maps.shape[2:]).flatten(1)


def resnet9(width: int, classes: int) -> nn.Module:
    """David Page's, with two of his later gains: pooling before the norm, and CELU."""

    def unit(inputs: int, outputs: int, *pool: nn.Module) -> list[nn.Module]:
        return [_conv(inputs, outputs, 3), *pool, nn.BatchNorm2d(outputs), nn.CELU(0.075)]

    def residual(channels: int) -> Residual:
        return Residual([*unit(channels, channels), *unit(channels, channels)])

    return nn.Sequential(
        *unit(3, width),
        *unit(width, 2 * width, nn.MaxPool2d(2)),
        residual(2 * width),
        *unit(2 * width, 4 * width, nn.MaxPool2d(2)),
        *unit(4 * width, 8 * width, nn.MaxPool2d(2)),
        residual(8 * width),
        GlobalMaxPool(),
        nn.Linear(8 * width, classes, bias=False),
        Scale(0.125),
    )


# From a block's input channels, width and stride to its convolutions.
Convolutions = Callable[[int, int, int], list[nn.Conv2d]]
# From a block's convolutions, and its shortcut's projection if any, to its layers.
Ordering = Callable[[list[nn.Conv2d], list[nn.Module]], list[nn.Module]]


def simple(inputs: int, width: int, stride: int) -> list[nn.Conv2d]:
    return [_conv(inputs, width, 3, stride), _conv(width, width, 3)]


def bottleneck(inputs: int, width: int, stride: int) -> list[nn.Conv2d]:
    """With the stride on the middle convolution, as in ResNet v1.5."""
    return [_conv(inputs, width, 1), _conv(width, width, 3, stride), _conv(width, 4 * width, 1)]


def cifar_resnet(block: Convolutions, blocks: int, width: int, classes: int) -> nn.Module:
    """He et al. 2015: three stages of as many blocks."""
    body, channels = _stages(block, _activate_after, [blocks] * 3, width)
    stem = [*_normed(_conv(3, width, 3)), nn.ReLU(inplace=True)]
    return _classifier([*stem, *body], channels, classes, "fan_out")


def preactivated_resnet(block: Convolutions, blocks: int, width: int, classes: int) -> nn.Module:
    """He et al. 2016: the same, with nothing on the path that the shortcuts make."""
    body, channels = _stages(block, _activate_before, [blocks] * 3, width)
    layers = [_conv(3, width, 3), *body, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
    return _classifier(layers, channels, classes, "fan_out")


def imagenet_resnet(
    block: Convolutions, blocks: Sequence[int], width: int, classes: int
) -> nn.Module:
    """At a width of 64, the same network as torchvision's."""
    body, channels = _stages(block, _activate_after, blocks, width)
    stem = [*_normed(_conv(3, width, 7, 2)), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)]
    return _classifier([*stem, *body], channels, classes, "fan_in")


def _stages(
    block: Convolutions, ordering: Ordering, blocks: Sequence[int], width: int
) -> tuple[list[nn.Module], int]:
    """Their layers and output channels. Each later stage halves the maps and doubles the width."""
    layers, inputs = [], width
    for stage, count in enumerate(blocks):
        for index in range(count):
            stride = 2 if stage and not index else 1
            convolutions = block(inputs, width * 2**stage, stride)
            outputs = convolutions[-1].out_channels
            layers += ordering(convolutions, _projection(inputs, outputs, stride))
            inputs = outputs
    return layers, inputs


def _projection(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
    if inputs == outputs:
        return []
    if stride > 1 and inputs < 16:
        # The same function. On so few channels, a strided 1×1 convolution crashes or gives wrong
        # gradients on the CPU: https://github.com/uxlfoundation/oneDNN/issues/6035
        return [nn.AvgPool2d(1, stride), _conv(inputs, outputs, 1)]
    return [_conv(inputs, outputs, 1, stride)]


def _activate_after(convolutions: list[nn.Conv2d], projection: list[nn.Module]) -> list[nn.Module]:
    layers = [layer for c in convolutions for layer in (*_normed(c), nn.ReLU(inplace=True))]
    shortcut = [*projection, nn.BatchNorm2d(convolutions[-1].out_channels)] if projection else []
    # Not in place: a skipped block hands on its input, which the backward pass still needs.
    return [Residual(layers[:-1], shortcut), nn.ReLU()]


def _activate_before(convolutions: list[nn.Conv2d], projection: list[nn.Module]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for convolution in convolutions:
        layers += [nn.BatchNorm2d(convolution.in_channels), nn.ReLU(inplace=True), convolution]
    if projection:  # It shares the branch's first activation.
        return [*layers[:2], Residual(layers[2:], projection)]
    return [Residual(layers)]


def _classifier(
    layers: list[nn.Module], channels: int, classes: int, fan: Literal["fan_in", "fan_out"]
) -> nn.Module:
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)]
    model = nn.Sequential(*layers, *head)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode=fan, nonlinearity="relu")
    return model


def _conv(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, padding=side // 2, bias=False)


def _normed(convolution: nn.Conv2d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(convolution.out_channels)]

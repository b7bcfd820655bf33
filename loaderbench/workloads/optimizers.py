"""SGD and Adam, fused: under a gradient scaler, the unfused ones wait for the GPU at each step."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from torch import nn, optim
    from torch.optim.optimizer import ParamsT

OptimizerName = Literal["sgd", "adam"]


def sgd(parameters: ParamsT, momentum: float, decay: float, nesterov: bool) -> optim.Optimizer:
    import torch

    optimizer = torch.optim.SGD(
        parameters, momentum=momentum, weight_decay=decay, nesterov=nesterov, fused=True
    )
    # Fused SGD makes all its buffers in the first step, and so fails if that step drops a block.
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def adam(parameters: ParamsT, decay: float) -> optim.Optimizer:
    from torch.optim import AdamW

    return AdamW(parameters, weight_decay=decay, fused=True)


def decaying_only_weights(model: nn.Module) -> list[dict[str, Any]]:
    """Groups of parameters, in which biases and the norms' scales do not decay."""
    return [
        {"params": [p for p in model.parameters() if p.ndim > 1]},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]


def scaled_rate(optimizer: OptimizerName, rate: float, batch_ratio: float) -> float:
    """The rate for a batch that is this many times the recipe's."""
    return rate * (batch_ratio if optimizer == "sgd" else math.sqrt(batch_ratio))

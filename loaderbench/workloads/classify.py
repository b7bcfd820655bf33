"""Classification of any labelled images."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import numpy as np

from loaderbench.contracts import Batch, Workload
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError, unknown
from loaderbench.options import option
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe
from loaderbench.records import DataFacts

if TYPE_CHECKING:
    from torch import Tensor, nn, optim

WARM_UP = 0.3  # the share of the schedule in which the rate rises


class Classify(Workload):
    """A small network, or one of torchvision's, trained from scratch on labelled images."""

    score_name = "accuracy"

    size: Annotated[int, option("side of a training image, in pixels", ge=16, le=2048)] = 64
    min_scale: Annotated[float, option("smallest crop, as a share of the area", gt=0, le=1)] = 0.35
    model: Annotated[str, option("small, or a torchvision name such as resnet18")] = "small"
    lr: Annotated[float, option("peak learning rate", gt=0)] = 0.01

    def check(self) -> None:
        if self.model == "small":
            return
        import torch
        from torchvision import models

        if self.model not in (names := ["small", *models.list_models(models)]):
            raise unknown("model", self.model, names)
        try:
            with torch.no_grad():
                models.get_model(self.model).eval()(torch.zeros(1, 3, self.size, self.size))
        except (RuntimeError, AssertionError) as error:
            raise UsageError(f"{self.model} cannot take size={self.size}: {error}") from None

    def recipe(self, training: bool) -> Recipe:
        if training:
            return Recipe(RandomResizedCrop(self.size, scale=(self.min_scale, 1.0)), flip=0.5)
        return Recipe(CentreCrop(self.size))

    def build_model(self, data: DataFacts) -> nn.Module:
        from torch import nn

        if self.model != "small":
            from torchvision.models import get_model

            model: nn.Module = get_model(self.model, num_classes=len(data.classes))
            return model
        layers: list[nn.Module] = []
        for inputs, outputs in ((3, 16), (16, 32), (32, 64), (64, 64)):
            convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, len(data.classes))]
        return nn.Sequential(*layers, *head)

    def build_optimizer(self, model: nn.Module) -> optim.Optimizer:
        from torch.optim import AdamW

        return AdamW(model.parameters(), fused=True)

    def learning_rate(self, progress: float) -> float:
        """One cycle: up from a 25th of the peak, then down to nothing, on half cosines."""
        if progress < WARM_UP:
            return self.lr * (1 - 0.96 * (1 + math.cos(math.pi * progress / WARM_UP)) / 2)
        return self.lr * (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        from torch.nn.functional import cross_entropy

        return cross_entropy(_logits(model, batch), batch["label"].long())

    def score(self, model: nn.Module, batches: Iterable[Batch]) -> float:
        import torch

        hits = torch.cat([_logits(model, batch).argmax(1) == batch["label"] for batch in batches])
        return int(hits.sum()) / len(hits)

    def chance(self, validation: Dataset) -> tuple[float, float]:
        share = float(np.bincount(validation.integers["label"]).max()) / len(validation)
        return share, math.sqrt(share * (1 - share) / len(validation))


def _logits(model: nn.Module, batch: Batch) -> Tensor:
    import torch

    images = batch["image"].to(torch.float32, memory_format=torch.channels_last)
    output = model(images.sub_(115).div_(64))
    # GoogLeNet and Inception also return their auxiliary heads while training.
    logits: Tensor = output[0] if isinstance(output, tuple) else output
    return logits

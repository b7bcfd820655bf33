"""Classification of any labelled images."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from loaderbench.errors import UsageError, unknown
from loaderbench.options import option
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe
from loaderbench.records import DataFacts
from loaderbench.workloads import optimizers, schedules
from loaderbench.workloads.classification import Classification

if TYPE_CHECKING:
    from torch import nn, optim

RATES = {"adam": 0.01, "sgd": 0.1}


class Classify(Classification):
    """A small network, or one of torchvision's, trained from scratch on labelled images."""

    size: Annotated[int, option("side of a training image, in pixels", ge=16, le=2048)] = 64
    min_scale: Annotated[float, option("smallest crop, as a share of the area", gt=0, le=1)] = 0.35
    model: Annotated[str, option("small, or a torchvision name such as resnet18")] = "small"
    optimizer: optimizers.OptimizerName = "adam"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lr = self.lr or RATES[self.optimizer]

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
        if not training:
            return Recipe(CentreCrop(self.size))
        crop = RandomResizedCrop(self.size, scale=(self.min_scale, 1.0))
        return Recipe(crop, flip=0.5, steps=self.heavy_steps())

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
        if self.optimizer == "adam":
            return optimizers.adam(model.parameters(), decay=0.01)
        return optimizers.sgd(model.parameters(), momentum=0.9, decay=5e-4, nesterov=True)

    def learning_rate(self, progress: float) -> float:
        return self.lr * schedules.one_cycle(progress, warm_up=0.3)

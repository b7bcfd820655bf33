"""DAWNBench's CIFAR-10 task: 94% top-1 accuracy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from loaderbench.options import option
from loaderbench.recipe import CentreCrop, Cutout, PadAndCrop, Recipe
from loaderbench.records import DataFacts
from loaderbench.workloads import optimizers, schedules
from loaderbench.workloads.classification import Classification, StochasticDepth

if TYPE_CHECKING:
    from torch import nn, optim

Model = Literal["resnet9", "resnet20", "resnet56", "resnet164", "resnet164-simple"]
SIZE = 32


@dataclass(frozen=True)
class Defaults:
    width: int
    epochs: int
    batch_size: int
    rates: dict[optimizers.OptimizerName, float]  # at that batch size


# David Page's, for ResNet-9. His 24 epochs miss 94% in three runs of ten.
PAGE = Defaults(width=64, epochs=40, batch_size=512, rates={"sgd": 0.4, "adam": 0.01})
# He et al.'s 64,000 steps, for the deeper networks, as DAWNBench trained them.
HE = Defaults(width=16, epochs=182, batch_size=128, rates={"sgd": 0.1, "adam": 0.003})


class Cifar10(Classification):
    """ResNet-9 to 94% on CIFAR-10, or the deeper ResNets of DAWNBench's studies."""

    model: Annotated[Model, option("each has its own recipe")] = "resnet9"
    width: Annotated[int, option("channels of the first layer; 0 is the model's", ge=0, le=512)] = 0
    size: Annotated[int, option("side of an image, in pixels", ge=16, le=512)] = SIZE
    epochs: Annotated[int, option("length of the schedule; 0 is the model's", ge=0, le=100_000)] = 0
    batch_size: Annotated[int, option("samples a step; 0 is the model's", ge=0, le=65536)] = 0
    stochastic_depth: StochasticDepth = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        defaults = self._defaults
        self.width = self.width or defaults.width
        self.epochs = self.epochs or defaults.epochs
        self.batch_size = self.batch_size or defaults.batch_size
        self.lr = self.lr or optimizers.scaled_rate(
            self.optimizer, defaults.rates[self.optimizer], self.batch_size / defaults.batch_size
        )

    @property
    def _defaults(self) -> Defaults:
        return PAGE if self.model == "resnet9" else HE

    @property
    def target(self) -> float | None:  # type: ignore[override]
        """None for a recipe too small for 94%, so that a reference run sets one."""
        full = self._defaults
        shrunk = self.width < full.width or self.size < SIZE or self.epochs < full.epochs
        return None if shrunk or self.model in ("resnet20", "resnet56") else 0.94

    @property
    def label_smoothing(self) -> float:
        return 0.2 if self.model == "resnet9" else 0.0

    def recipe(self, training: bool) -> Recipe:
        square = CentreCrop(self.size, share=1.0)  # all of a CIFAR image, and most of a photo
        if not training:
            return Recipe(square)
        cutout = [Cutout(self.size // 4)] if self.model == "resnet9" else []
        steps = (PadAndCrop(self.size // 8), *self.heavy_steps(), *cutout)
        return Recipe(square, flip=0.5, steps=steps)

    def build_model(self, data: DataFacts) -> nn.Module:
        from loaderbench.workloads import resnets

        shape = self.width, len(data.classes)
        match self.model:
            case "resnet9":
                model = resnets.resnet9(*shape)
            case "resnet20":
                model = resnets.cifar_resnet(resnets.simple, 3, *shape)
            case "resnet56":
                model = resnets.cifar_resnet(resnets.simple, 9, *shape)
            case "resnet164":
                model = resnets.preactivated_resnet(resnets.bottleneck, 18, *shape)
            case "resnet164-simple":
                model = resnets.preactivated_resnet(resnets.simple, 27, *shape)
        return resnets.with_stochastic_depth(model, self.stochastic_depth)

    def build_optimizer(self, model: nn.Module) -> optim.Optimizer:
        if self.optimizer == "adam":
            return optimizers.adam(model.parameters(), decay=0.05)
        nesterov = self.model == "resnet9"
        return optimizers.sgd(model.parameters(), momentum=0.9, decay=5e-4, nesterov=nesterov)

    def learning_rate(self, progress: float) -> float:
        if self.model == "resnet9":
            return self.lr * schedules.triangle(progress, warm_up=0.2)
        return self.lr * schedules.staircase(progress, warm_up=1 / HE.epochs)

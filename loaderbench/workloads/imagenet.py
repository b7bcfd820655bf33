"""DAWNBench's ImageNet task: 93% top-5 accuracy, by NVIDIA's recipe for ResNet-50 v1.5."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace

from loaderbench.contracts import Batch, Source
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.options import option
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe
from loaderbench.records import DataFacts
from loaderbench.workloads import optimizers, schedules
from loaderbench.workloads.classification import (
    Classification,
    StochasticDepth,
    share_of_commonest,
)

if TYPE_CHECKING:
    from torch import Tensor, nn, optim

Model = Literal["resnet18", "resnet34", "resnet50", "resnet101", "resnet152"]
SIMPLE = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}  # blocks in each stage
BOTTLENECK = {"resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3), "resnet152": (3, 8, 36, 3)}

WIDTH, SIZE, EPOCHS, BATCH_SIZE = 64, 224, 90, 256
RATES = {"sgd": 0.256, "adam": 0.003}  # at that batch size


class ImageNet(Classification):
    """ResNet-50 to 93% top-5 on ImageNet."""

    model: Annotated[Model, option("all share one recipe")] = "resnet50"
    width: Annotated[int, option("channels of the first layer", ge=1, le=512)] = WIDTH
    size: Annotated[int, option("side of an image, in pixels", ge=32, le=2048)] = SIZE
    top: Annotated[int, option("guesses an image; use 1 with few classes", ge=1, le=1000)] = 5
    epochs: int = EPOCHS
    batch_size: int = BATCH_SIZE
    stochastic_depth: StochasticDepth = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lr = self.lr or optimizers.scaled_rate(
            self.optimizer, RATES[self.optimizer], self.batch_size / BATCH_SIZE
        )

    @property
    def score_name(self) -> str:  # type: ignore[override]
        return "accuracy" if self.top == 1 else f"top-{self.top} accuracy"

    @property
    def target(self) -> float | None:  # type: ignore[override]
        """None for another score, or a recipe too small for 93%: a reference run then sets one."""
        shrunk = self.width < WIDTH or self.size < SIZE or self.epochs < EPOCHS
        return None if shrunk or self.model in SIMPLE or self.top != 5 else 0.93

    @property
    def label_smoothing(self) -> float:
        return 0.1

    def read(self, source: Source) -> tuple[Path, DataFacts]:
        folder, facts = super().read(source)
        if len(facts.classes) <= self.top:
            facts = replace(facts, notes=[*facts.notes, self._too_few(len(facts.classes))])
        return folder, facts

    def recipe(self, training: bool) -> Recipe:
        if not training:
            return Recipe(CentreCrop(self.size, share=224 / 256))
        crop = RandomResizedCrop(self.size, scale=(0.08, 1.0))
        return Recipe(crop, flip=0.5, steps=self.heavy_steps())

    def build_model(self, data: DataFacts) -> nn.Module:
        from loaderbench.workloads import resnets

        block = resnets.simple if self.model in SIMPLE else resnets.bottleneck
        blocks = (SIMPLE | BOTTLENECK)[self.model]
        model = resnets.imagenet_resnet(block, blocks, self.width, len(data.classes))
        return resnets.with_stochastic_depth(model, self.stochastic_depth)

    def build_optimizer(self, model: nn.Module) -> optim.Optimizer:
        groups = optimizers.decaying_only_weights(model)
        if self.optimizer == "adam":
            return optimizers.adam(groups, decay=0.05)
        return optimizers.sgd(groups, momentum=0.875, decay=1 / 32768, nesterov=False)

    def learning_rate(self, progress: float) -> float:
        return self.lr * schedules.cosine(progress, warm_up=5 / EPOCHS)

    def guesses(self, model: nn.Module, batch: Batch) -> Tensor:
        logits = self.logits(model, batch)
        if logits.shape[1] <= self.top:
            raise UsageError(self._too_few(logits.shape[1]))
        return logits.topk(self.top).indices

    def chance(self, validation: Dataset) -> tuple[float, float]:
        return share_of_commonest(validation, self.top)

    def _too_few(self, classes: int) -> str:
        return (
            f"With {classes} classes, {self.score_name} is always 100%. "
            "To score the model, add top=1 to the workload's options."
        )

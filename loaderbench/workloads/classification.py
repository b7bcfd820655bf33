"""What every classifier of images shares: heavy augmentation, the loss, and the score."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import numpy as np

from loaderbench import plugins
from loaderbench.contracts import Batch, Workload
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.options import option
from loaderbench.recipe import Call, ColourJitter, RandAugment, Step
from loaderbench.workloads.optimizers import OptimizerName

if TYPE_CHECKING:
    from torch import Tensor, nn

StochasticDepth = Annotated[
    float, option("chance that a step skips the last residual block; 0.5 is usual", ge=0, le=0.9)
]


class Classification(Workload):
    """Lacks only the recipe, the model, its optimiser and its schedule."""

    score_name = "accuracy"

    optimizer: Annotated[OptimizerName, option("adam is AdamW")] = "sgd"
    lr: Annotated[float, option("peak learning rate; 0 is the recipe's", ge=0)] = 0
    jitter: Annotated[float, option("strength of colour jitter; 0.4 is usual", ge=0, le=1)] = 0
    randaugment: Annotated[int, option("magnitude of RandAugment; 9 is usual", ge=0, le=30)] = 0
    augment: Annotated[str, option("file.py:function to call on each training image")] = "none"

    def __post_init__(self) -> None:
        # Imported now, its file counts as the workload's code, and loads before the clock starts.
        if self.augment != "none" and not (
            ":" in self.augment and callable(plugins.find("function", self.augment))
        ):
            raise UsageError(f"augment={self.augment} is no function. Write file.py:function.")

    @property
    def label_smoothing(self) -> float:
        return 0.0

    def heavy_steps(self) -> tuple[Step, ...]:
        """The augmentation that the options add to the recipe's own."""
        steps: list[Step] = []
        if self.randaugment:
            steps.append(RandAugment(2, self.randaugment))
        if self.jitter:
            steps.append(ColourJitter(self.jitter, self.jitter, self.jitter, self.jitter / 4))
        if self.augment != "none":
            steps.append(Call(self.augment))
        return tuple(steps)

    def logits(self, model: nn.Module, batch: Batch) -> Tensor:
        import torch

        images = batch["image"].to(torch.float32, memory_format=torch.channels_last)
        output = model(images.sub_(115).div_(64))
        # GoogLeNet and Inception also return their auxiliary heads while training.
        logits: Tensor = output[0] if isinstance(output, tuple) else output
        return logits

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        from torch.nn.functional import cross_entropy

        logits, labels = self.logits(model, batch), batch["label"].long()
        return cross_entropy(logits, labels, label_smoothing=self.label_smoothing)

    def guesses(self, model: nn.Module, batch: Batch) -> Tensor:
        """A row of labels for each image. It counts as right if its own is among them."""
        return self.logits(model, batch).argmax(1, keepdim=True)

    def score(self, model: nn.Module, batches: Iterable[Batch]) -> float:
        import torch

        hits = torch.cat([self.guesses(model, b) == b["label"][:, None] for b in batches])
        return int(hits.sum()) / len(hits)

    def answer(self, model: nn.Module, batch: Batch) -> list[int]:
        return self.guesses(model, batch)[0].tolist()

    def chance(self, validation: Dataset) -> tuple[float, float]:
        return share_of_commonest(validation, 1)


def share_of_commonest(data: Dataset, classes: int) -> tuple[float, float]:
    """The accuracy of always guessing the commonest classes, and its standard error."""
    share = float(np.sort(np.bincount(data.integers["label"]))[-classes:].sum()) / len(data)
    return share, math.sqrt(share * (1 - share) / len(data))

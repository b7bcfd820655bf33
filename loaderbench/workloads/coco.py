"""Object detection: torchvision's FCOS, trained on COCO JSON."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from loaderbench.contracts import Batch, Source, Workload
from loaderbench.dataset import Dataset
from loaderbench.options import option
from loaderbench.recipe import Recipe, Resize
from loaderbench.records import DataFacts
from loaderbench.workloads import optimizers, schedules
from loaderbench.workloads.pretrained import model_folder, require_packages

if TYPE_CHECKING:
    from torch import Tensor, nn, optim

WARM_UP = 0.05  # the share of the schedule in which the rate rises
RATES = {"sgd": 0.01, "adam": 1e-4}  # at a batch of 16
CHANCE_ERROR = 0.004  # A reference run must then pass 0.01, which guessed boxes stay far below.


class Coco(Workload):
    """An FCOS detector on a pretrained ResNet, trained on COCO JSON and scored by box mAP."""

    score_name = "box mAP"

    batch_size = 16
    epochs = 12
    size: Annotated[int, option("side of an image", ge=64, le=2048, multiple_of=32)] = 640
    backbone: Annotated[
        Literal["resnet18", "resnet34", "resnet50", "resnet101"], option("the ResNet")
    ] = "resnet50"
    weights: Annotated[
        str, option("the ResNet's: imagenet, none, or a Hugging Face name or folder")
    ] = "imagenet"
    width: Annotated[
        int, option("channels of the pyramid and heads", ge=64, le=1024, multiple_of=32)
    ] = 256
    depth: Annotated[int, option("convolutions in each head", ge=1, le=8)] = 4
    optimizer: Annotated[optimizers.OptimizerName, option("adam is AdamW")] = "sgd"
    lr: Annotated[float, option("peak learning rate; 0 is the recipe's", ge=0)] = 0

    def __post_init__(self) -> None:
        ratio = self.batch_size / 16
        self.lr = self.lr or optimizers.scaled_rate(self.optimizer, RATES[self.optimizer], ratio)

    def check(self) -> None:
        hub = ["huggingface-hub", "safetensors"] if self._pretrained else []
        require_packages("coco", "pycocotools", *hub)

    @property
    def _pretrained(self) -> bool:
        return self.weights != "none"

    def _weights_file(self, *, download: bool) -> Path | None:
        if not self._pretrained:
            return None
        # timm's "tv" weights are torchvision's own, under the same names.
        name = f"timm/{self.backbone}.tv_in1k" if self.weights == "imagenet" else self.weights
        return model_folder(name, download=download) / "model.safetensors"

    def read(self, source: Source) -> tuple[Path, DataFacts]:
        from loaderbench.data.coco import read_coco

        folder, facts = read_coco(source)
        if self._pretrained:
            source.progress(f"Fetching the weights of {self.backbone}")
            self._weights_file(download=True)
            self.build_model(facts)  # Weights that do not fit are refused before any trial.
        return folder, facts

    def recipe(self, training: bool) -> Recipe:
        return Recipe(Resize(self.size))

    def build_model(self, data: DataFacts) -> nn.Module:
        from loaderbench.workloads.coco_detector import Detector, resnet

        body = resnet(self.backbone, self._weights_file(download=False))
        return Detector(body, len(data.classes), self.size, self.width, self.depth)

    def build_optimizer(self, model: nn.Module) -> optim.Optimizer:
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        if self.optimizer == "adam":
            return optimizers.adam(trained, decay=0.05)
        return optimizers.sgd(trained, momentum=0.9, decay=1e-4, nesterov=False)

    def learning_rate(self, progress: float) -> float:
        return self.lr * schedules.cosine(progress, WARM_UP)

    def loss(self, model: Any, batch: Batch) -> Tensor:
        from loaderbench.workloads.coco_detector import detection_loss

        images, boxes = flipped(batch["image"], batch["boxes"])
        return detection_loss(model, model(images), boxes * self.size, batch["labels"].long())

    def score(self, model: nn.Module, batches: Iterable[Batch]) -> float:
        from loaderbench.workloads.coco_score import box_map

        return box_map((self._detect(model, batch), batch) for batch in batches)

    def answer(self, model: nn.Module, batch: Batch) -> list[list[float]]:
        return self._detect(model, batch)[0]

    def _detect(self, model: Any, batch: Batch) -> list[list[list[float]]]:
        from loaderbench.workloads.coco_detector import detections

        return detections(model, model(batch["image"]), batch["sides"])

    def chance(self, validation: Dataset) -> tuple[float, float]:
        return 0.0, CHANCE_ERROR


def flipped(images: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Mirror about half of the images, with their boxes. Padding stays without area."""
    import torch

    flip = torch.rand(len(images), 1, 1, device=images.device) < 0.5
    left, top, right, bottom = boxes.unbind(2)
    mirrored = torch.stack([1 - right, top, 1 - left, bottom], 2)
    return torch.where(flip[..., None], images.flip(3), images), torch.where(flip, mirrored, boxes)

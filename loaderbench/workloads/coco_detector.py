"""torchvision's FCOS network, with its loss and its detections computed for a whole batch.

torchvision's own `forward` goes image by image, and waits for the GPU several times for each.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision import models, ops
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.fcos import FCOSHead
from torchvision.models.detection.image_list import ImageList
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from loaderbench.errors import UsageError

STRIDES = (8, 16, 32, 64, 128)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
CENTRE_RADIUS = 1.5  # strides from a box's centre, within which a place answers for it
LEAST_SCORE, CANDIDATES, OVERLAP, MOST_DETECTIONS = 0.2, 1000, 0.6, 100

Outputs = tuple[Tensor, Tensor, Tensor]  # for each image and place: classes, sides, centredness


def resnet(name: str, weights: Path | None) -> Any:
    """As in torchvision's recipe, a pretrained one keeps its statistics and its first stage."""
    if weights is None:
        return models.get_model(name, zero_init_residual=True)
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    body = models.get_model(name, norm_layer=ops.FrozenBatchNorm2d)
    body.fc = nn.Identity()
    try:
        body.load_state_dict({k: v for k, v in load_file(weights).items() if k[:3] != "fc."})
    except (OSError, RuntimeError, SafetensorError) as error:
        raise UsageError(
            f"{weights} does not hold the weights of a {name} under torchvision's names. "
            f"Set backbone to match, or use weights=imagenet. {' '.join(str(error).split())[:200]}"
        ) from None
    body.conv1.requires_grad_(False)
    body.layer1.requires_grad_(False)
    return body


class Detector(nn.Module):
    """With a ResNet-50 and the default width and depth, the layers of `fcos_resnet50_fpn`."""

    mean: Tensor
    deviation: Tensor
    centres: Tensor  # of each place on the pyramid, in pixels
    strides: Tensor

    def __init__(self, body: Any, classes: int, size: int, width: int, depth: int) -> None:
        super().__init__()
        self.size = size
        stages = {"layer2": "0", "layer3": "1", "layer4": "2"}
        channels = [body.inplanes // 4, body.inplanes // 2, body.inplanes]
        self.backbone = BackboneWithFPN(body, stages, channels, width, LastLevelP6P7(width, width))
        self.head = FCOSHead(width, 1, classes, depth)
        grids = [torch.empty(-(-size // stride), -(-size // stride)) for stride in STRIDES]
        generator = AnchorGenerator([(stride,) for stride in STRIDES], [(1.0,)] * len(STRIDES))
        (anchors,) = generator(ImageList(torch.empty(size, size), [(size, size)]), grids)
        constants = {
            "mean": 255 * torch.tensor(MEAN).view(3, 1, 1),
            "deviation": 255 * torch.tensor(DEVIATION).view(3, 1, 1),
            "centres": (anchors[:, :2] + anchors[:, 2:]) / 2,
            "strides": anchors[:, 2:3] - anchors[:, :1],
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(self, images: Tensor) -> Outputs:
        pixels = images.to(torch.float32, memory_format=torch.channels_last)
        heads = self.head(list(self.backbone((pixels - self.mean) / self.deviation).values()))
        # Half precision would round a box's corners by several pixels.
        sides = heads["bbox_regression"].float() * self.strides
        return heads["cls_logits"].float(), sides, heads["bbox_ctrness"].float()[..., 0]


def detection_loss(model: Detector, outputs: Outputs, boxes: Tensor, labels: Tensor) -> Tensor:
    """FCOS's three losses. `boxes` are in pixels, and padding has no area, so it holds no place."""
    logits, sides, centredness = outputs
    centres, strides = model.centres, model.strides
    each = _sides(centres[:, None], boxes[:, None])  # image × place × box × 4
    off_centre = (each[..., :2] - each[..., 2:]).abs().amax(3) / 2
    reach = each.amax(3)
    fits = (each.amin(3) > 0) & (off_centre < CENTRE_RADIUS * strides)
    fits &= (reach > 4 * strides) | (strides == STRIDES[0])
    fits &= (reach < 8 * strides) | (strides == STRIDES[-1])
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(2)
    smallest = torch.where(fits, areas[:, None], torch.inf).argmin(2)
    held = fits.any(2)

    # A place without a box gets a harmless one, since a mask would not stop a NaN's gradient.
    wanted = _sides(centres, boxes.gather(1, smallest[..., None].expand(-1, -1, 4)))
    wanted = torch.where(held[..., None], wanted, 1.0)
    near, far = wanted[..., :2], wanted[..., 2:]
    centred = (torch.minimum(near, far) / torch.maximum(near, far)).prod(2).sqrt()
    located = _overlap_loss(sides, wanted) + functional.binary_cross_entropy_with_logits(
        centredness, centred, reduction="none"
    )
    classes = torch.zeros_like(logits)
    classes.scatter_(2, labels.gather(1, smallest)[..., None], held[..., None].float())
    classified: Tensor = ops.sigmoid_focal_loss(logits, classes, reduction="sum")
    return (classified + (located * held).sum()) / held.sum().clamp(min=1)


def _overlap_loss(sides: Tensor, wanted: Tensor) -> Tensor:
    """1 − generalised IoU of two boxes around one point. torchvision's selects by a mask."""

    def area(of: Tensor) -> Tensor:
        return (of[..., 0] + of[..., 2]) * (of[..., 1] + of[..., 3])

    common, hull = area(torch.minimum(sides, wanted)), area(torch.maximum(sides, wanted))
    union = area(sides) + area(wanted) - common
    return 2 - common / union - union / hull


def detections(model: Detector, outputs: Outputs, extents: Tensor) -> list[list[list[float]]]:
    """For each image, rows of left, top, right, bottom, score and label, in its own pixels."""
    logits, sides, centredness = outputs
    scores = (logits.sigmoid() * centredness.sigmoid()[..., None]).sqrt().flatten(1)
    scores, best = scores.topk(min(CANDIDATES, scores.shape[1]))
    places, labels = best // logits.shape[2], best % logits.shape[2]
    boxes = torch.cat([model.centres - sides[..., :2], model.centres + sides[..., 2:]], 2)
    boxes = boxes.gather(1, places[..., None].expand(-1, -1, 4)).clamp(0, model.size)
    boxes = boxes * extents.repeat(1, 2)[:, None] / model.size
    found = []
    for rows in torch.cat([boxes, scores[..., None], labels[..., None]], 2).cpu():
        likely = rows[rows[:, 4] > LEAST_SCORE]
        with torch.autocast("cpu", enabled=False):
            kept = ops.batched_nms(likely[:, :4], likely[:, 4], likely[:, 5], OVERLAP)
        found.append(likely[kept[:MOST_DETECTIONS]].tolist())
    return found


def _sides(centres: Tensor, boxes: Tensor) -> Tensor:
    """How far each side of a box lies from a point within it."""
    return torch.cat([centres - boxes[..., :2], boxes[..., 2:] - centres], -1)

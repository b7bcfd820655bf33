"""The coco workload: against torchvision's FCOS and COCO's evaluator, and that it learns."""

import json

import numpy as np
import pytest
import torch
from annotated import forbid_connections, read, require_model
from driving import require_shared
from torchvision.models.detection import FCOS, fcos_resnet50_fpn

from loaderbench import plugins
from loaderbench.errors import UsageError
from loaderbench.trial.device import Cuda
from loaderbench.workloads.coco import Coco, flipped
from loaderbench.workloads.coco_detector import Detector, detection_loss, detections, resnet

pytest.importorskip("pycocotools")

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from loaderbench.workloads.coco_score import box_map

SHAPES = "synthetic[samples=160,width=96,height=72]"
PRETRAINED = "timm/resnet18.a1_in1k"
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def small(**options):
    shrunk = {"backbone": "resnet18", "weights": "none", "size": 64, "width": 64, "depth": 1}
    return Coco(**shrunk | options)


def twins(size):
    """Our detector, and torchvision's with the same weights."""
    torch.manual_seed(0)
    ours = Detector(resnet("resnet18", None), 3, size, 64, 1)
    torch.nn.init.constant_(ours.head.regression_head.bbox_reg.bias, 2)
    return ours, FCOS(ours.backbone, 3, size, size, head=ours.head)


def test_the_default_network_has_the_layers_of_torchvisions():
    with torch.device("meta"):
        theirs = fcos_resnet50_fpn(weights_backbone=None, num_classes=80)
        body = resnet("resnet50", None)
    ours = Detector(body, 80, 640, Coco().width, Coco().depth)
    shapes = [{n: t.shape for n, t in model.state_dict().items()} for model in (ours, theirs)]
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize("size", [96, 256])
def test_the_loss_and_its_gradient_are_torchvisions(size):
    ours, theirs = twins(size)
    images = torch.randint(256, (3, 3, size, size), dtype=torch.uint8)
    corners = torch.rand(3, 9, 2, 2).sort(2).values.flatten(2) * size
    corners[0, 0] = torch.tensor([1, 1, size - 1, size - 2])
    counts = torch.tensor([9, 0, 4])
    boxes = corners * (torch.arange(9) < counts[:, None])[..., None]
    labels = torch.randint(3, (3, 9))
    targets = [{"boxes": boxes[i, :n], "labels": labels[i, :n]} for i, n in enumerate(counts)]
    expected = sum(theirs(list(images / 255), targets).values())
    found = detection_loss(ours, ours(images), boxes, labels)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=0)
    gradients = (torch.autograd.grad(loss, ours.head.parameters()) for loss in (found, expected))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_the_detections_are_torchvisions():
    ours, theirs = (model.eval() for model in twins(96))
    torch.nn.init.normal_(ours.head.classification_head.cls_logits.weight, std=0.1)
    images = torch.randint(256, (1, 3, 96, 96), dtype=torch.uint8)
    with torch.no_grad():
        (expected,) = theirs(list(images / 255))
        (found,) = detections(ours, ours(images), torch.tensor([[192, 48]]))
    boxes = expected["boxes"] * torch.tensor([2, 0.5, 2, 0.5])
    rows = torch.column_stack([boxes, expected["scores"], expected["labels"]])
    assert len(rows) > 5
    torch.testing.assert_close(torch.tensor(found), rows, rtol=0, atol=1e-2)


def test_an_image_and_its_boxes_are_flipped_together():
    torch.manual_seed(0)
    images = torch.zeros(40, 3, 8, 8, dtype=torch.uint8)
    images[..., 2:6, 1:3] = 1
    images, boxes = flipped(images, torch.tensor([[1, 2, 3, 6], [0, 0, 0, 0]]).repeat(40, 1, 1) / 8)
    for image, (left, top, right, bottom) in zip(images, (8 * boxes[:, 0]).int(), strict=True):
        assert image[:, top:bottom, left:right].sum() == image.sum() == 24
    assert 10 < (boxes[:, 0, 0] > 0.5).sum() < 30
    assert (boxes[:, 1, :2] == boxes[:, 1, 2:]).all()


def test_map_is_that_of_the_standard_evaluator_on_the_original_file():
    root = require_shared("coco")
    file = root / "annotations/instances_val2017.json"
    content, rng = json.loads(file.read_text()), np.random.default_rng(0)
    labels = [category["id"] for category in content["categories"]]
    results, rows = [], {image["id"]: [] for image in content["images"]}
    # Misses, doubles and wrong classes, boxes within crowds, and boxes on an image of nothing.
    for each in content["annotations"] * 2:
        x, y, w, h = each["bbox"] + rng.normal(0, 0.06, 4) * np.tile(each["bbox"][2:], 2)
        w, h = (w / 2, h / 2) if each["iscrowd"] else (w, h)
        category = each["category_id"] if rng.random() < 0.8 else rng.choice(labels)
        image = each["image_id"] if rng.random() < 0.8 else rng.choice(list(rows))
        score = rng.random()
        results.append(
            {"image_id": image, "category_id": category, "bbox": [x, y, w, h], "score": score}
        )
        rows[image].append([x, y, x + w, y + h, score, labels.index(category)])
    truth = COCO(file)
    evaluator = COCOeval(truth, truth.loadRes(results), "bbox")
    for stage in (evaluator.evaluate, evaluator.accumulate, evaluator.summarize):
        stage()

    data, found = read(small(), root), list(rows.values())
    parts = [(found[a:b], data.batch("validation", range(a, b))) for a, b in ((0, 3), (3, 8))]
    assert 0.1 < evaluator.stats[0] < 0.9
    assert box_map(parts) == pytest.approx(evaluator.stats[0], abs=1e-9)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([], 0),
        ([[0, 0, 50, 20, 0.9, 4]], 1),
        ([[0, 0, 36, 20, 0.9, 4]], 0.5),  # An IoU of 0.72 passes five thresholds of ten.
        ([[0, 0, 50, 20, 0.9, 3]], 0),
        ([[0, 25, 9, 30, 0.95, 4], [0, 0, 50, 20, 0.9, 4]], 0.5),
        ([[60, 25, 70, 30, 0.95, 4], [0, 0, 50, 20, 0.9, 4]], 1),  # The first is in the crowd.
    ],
)
def test_map_has_the_values_that_its_definition_gives(found, expected):
    fields = {
        "id": [0],
        "sides": [[100, 40]],
        "boxes": [[[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1], [0, 0, 0, 0]]],
        "boxes_length": [2],
        "labels": [[4, 4, 0]],
        "crowds": [[0, 1, 0]],
    }
    batch = {name: torch.tensor(values) for name, values in fields.items()}
    assert box_map([([found], batch)]) == pytest.approx(expected)


@pytest.mark.parametrize("device", [None, pytest.param(Cuda, marks=[pytest.mark.cuda, needs_gpu])])
def test_it_learns_to_find_unseen_shapes(device):
    data = read(small(optimizer="adam", lr=0.002, epochs=4), SHAPES)
    validation = data.batch("validation")
    step = data.trained(device and device())
    assert data.step().score(validation) < 0.01 and step.score(validation) > 0.03
    with torch.no_grad():
        one = step.device.put(data.batch("validation", [0]))
        boxes = np.array(data.workload.answer(step.model.eval(), one))[:, :4]
    assert (boxes >= 0).all() and (boxes <= [96, 72, 96, 72]).all()


@pytest.mark.cuda
@needs_gpu
def test_a_step_never_waits_for_the_gpu():
    data = read(small(), SHAPES)
    step = data.step(Cuda())
    batch = step.device.put(data.batch("train", range(4)))
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = data.workload.loss(step.model, batch)
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_pretrained_weights_are_loaded_without_a_connection(monkeypatch):
    from safetensors.torch import load_file

    weights = load_file(require_model(PRETRAINED) / "model.safetensors")
    with pytest.raises(UsageError, match="does not hold the weights of a resnet34"):
        read(small(weights=PRETRAINED, backbone="resnet34"), SHAPES)
    data = read(small(weights=PRETRAINED, precision="mixed"), SHAPES)
    forbid_connections(monkeypatch)
    step = data.step()
    for _ in range(2):
        step(data.batch("train", range(4)), 4)
    state = step.model.backbone.body.state_dict()
    changed = {name for name, tensor in state.items() if not tensor.equal(weights[name])}
    assert {name.partition(".")[0] for name in changed} == {"layer2", "layer3", "layer4"}
    assert not any("bn" in name for name in changed)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(plugins, "versions", lambda _: {})
    with pytest.raises(UsageError, match=r"needs pycocotools. Run: pip install pycocotools"):
        small().check()

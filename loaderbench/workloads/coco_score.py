"""Box mAP, by COCO's own evaluator."""

import contextlib
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from loaderbench.contracts import Batch

# For each image of a batch, rows of left, top, right, bottom, score and label, in pixels.
Detections = Sequence[Sequence[Sequence[float]]]


def box_map(batches: Iterable[tuple[Detections, Batch]]) -> float:
    """Average precision over IoUs of 0.5 to 0.95, all sizes and 100 detections an image."""
    images, true, found = [], [], []
    for detections, batch in batches:
        pixels = batch["boxes"] * batch["sides"].repeat(1, 2)[:, None]
        columns = batch["id"], pixels, batch["labels"], batch["crowds"], batch["boxes_length"]
        for rows, image, boxes, labels, crowds, count in zip(
            detections, *(column.tolist() for column in columns), strict=True
        ):
            images.append({"id": image})
            true += [_object(image, boxes[i], labels[i], iscrowd=crowds[i]) for i in range(count)]
            found += [_object(image, row[:4], int(row[5]), score=row[4]) for row in rows]

    if all(each["iscrowd"] for each in true):
        return math.nan
    with contextlib.redirect_stdout(io.StringIO()):
        evaluator = COCOeval(_index(images, true), _index(images, found), "bbox")
        # The figures by size and for fewer detections would take four times as long.
        settings = evaluator.params
        settings.areaRng, settings.maxDets = settings.areaRng[:1], settings.maxDets[-1:]
        evaluator.evaluate()
        evaluator.accumulate()
    precision = evaluator.eval["precision"]
    return float(precision[precision >= 0].mean())  # A category without objects holds -1.


def _object(image: int, box: Sequence[float], label: int, **more: float) -> dict[str, Any]:
    left, top, right, bottom = box
    bbox = [left, top, right - left, bottom - top]
    # The area only sorts objects by size, so the box's can stand in for a mask's.
    area = abs(bbox[2] * bbox[3])
    return {"image_id": image, "category_id": label, "bbox": bbox, "area": area, **more}


def _index(images: list[dict[str, int]], objects: list[dict[str, Any]]) -> Any:
    for number, each in enumerate(objects, 1):  # The evaluator takes an id of 0 for "no match".
        each["id"] = number
    categories = [{"id": label} for label in {each["category_id"] for each in objects}]
    index = COCO()
    index.dataset = {"images": images, "annotations": objects, "categories": categories}
    index.createIndex()
    return index

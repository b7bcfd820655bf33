"""Generated COCO data: discs, blocks and triangles, with their boxes. Needs no network."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from loaderbench.contracts import Source
from loaderbench.data.generated import Generated
from loaderbench.data.synthetic import BYTES_A_PIXEL
from loaderbench.host import chunks, map_over_cores
from loaderbench.options import option

SHAPES = ("disc", "block", "triangle")
MOST_OBJECTS = 4


class SyntheticBoxes(Generated):
    width: Annotated[int, option("width, in pixels", ge=32, le=8000)] = 640
    height: Annotated[int, option("height, in pixels", ge=32, le=8000)] = 480

    def write(self, folder: Path, source: Source) -> None:
        import cv2

        cv2.setNumThreads(0)
        total = self.samples + self.validation_samples
        each = max(4096, BYTES_A_PIXEL * self.width * self.height)
        source.cache.require_space(total * each, "The synthetic data")
        runs = chunks(total)
        objects: list[list[dict[str, Any]]] = []
        for drawn in map_over_cores(lambda r: [self._draw(i, folder) for i in runs[r]], len(runs)):
            objects += drawn
            source.progress(f"{len(objects):,} of {total:,} synthetic images")
        size = {"width": self.width, "height": self.height}
        for split, ids in (("train", range(self.samples)), ("val", range(self.samples, total))):
            content = {
                "images": [{"id": i, "file_name": f"{i:08}.jpg", **size} for i in ids],
                "annotations": [each for i in ids for each in objects[i]],
                "categories": [{"id": i, "name": name} for i, name in enumerate(SHAPES)],
            }
            (folder / f"{split}.json").write_bytes(msgspec.json.encode(content))

    def _draw(self, index: int, folder: Path) -> list[dict[str, Any]]:
        import cv2

        rng = np.random.default_rng([self.seed, index])
        sides = np.array([self.width, self.height])
        patches = rng.integers(30, 110, (3, 4, 3), np.uint8)
        image = cv2.resize(patches, (self.width, self.height), interpolation=cv2.INTER_CUBIC)
        # The large ones first, so that none is wholly hidden.
        shares = np.sort(rng.uniform(0.15, 0.45, rng.integers(1, MOST_OBJECTS + 1)))[::-1]
        objects = []
        for share in shares:
            size = (sides * share * rng.uniform(0.8, 1.2, 2)).astype(int)
            (x, y), (w, h) = rng.integers(sides - size).tolist(), size.tolist()
            shape, colour = int(rng.integers(len(SHAPES))), rng.integers(110, 256, 3).tolist()
            outline = (
                cv2.ellipse2Poly((x + w // 2, y + h // 2), (w // 2, h // 2), 0, 0, 360, 5),
                [(x, y), (x + w, y), (x + w, y + h), (x, y + h)],
                [(x + w // 2, y), (x + w, y + h), (x, y + h)],
            )[shape]
            cv2.fillConvexPoly(image, np.array(outline, np.int32), colour)
            objects.append({"image_id": index, "category_id": shape, "bbox": [x, y, w, h]})
        # Grain is what makes a photo's file large, and slow to decode.
        grain = cv2.cvtColor(rng.integers(0, 48, image.shape[:2], np.uint8), cv2.COLOR_GRAY2BGR)
        _, encoded = cv2.imencode(".jpg", cv2.addWeighted(image, 1, grain, 1, -24))
        (folder / f"{index:08}.jpg").write_bytes(encoded.tobytes())
        return objects

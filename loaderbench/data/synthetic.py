"""The embedded data: seeded JPEGs that cost what photos cost, in classes that take a while."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np

from loaderbench.contracts import Source
from loaderbench.data.generated import Generated
from loaderbench.errors import UsageError
from loaderbench.host import chunks, map_over_cores
from loaderbench.options import option

BYTES_A_PIXEL = 0.6
SHAPES_AN_IMAGE = 14
HUES = 3  # Classes share hues and shapes, so a model needs both to tell them apart.


class Synthetic(Generated):
    """Generated JPEGs: coloured shapes on a grainy background. Needs no network."""

    samples: Annotated[
        int, option("training images; validation adds a quarter", ge=2, le=10**7)
    ] = 1200
    classes: Annotated[int, option("number of classes", ge=2, le=1000)] = 6
    width: Annotated[int, option("typical width, in pixels", ge=8, le=8000)] = 500
    height: Annotated[int, option("typical height, in pixels", ge=8, le=8000)] = 375

    def __post_init__(self) -> None:
        if self.samples < self.classes:
            raise UsageError(f"synthetic: samples must be at least classes, {self.classes}.")

    def write(self, folder: Path, source: Source) -> None:
        import cv2

        cv2.setNumThreads(0)
        total = self.samples + max(self.classes, self.validation_samples)
        each = max(4096, BYTES_A_PIXEL * self.width * self.height)
        source.cache.require_space(total * each, "The synthetic data")
        runs = chunks(total)

        def write(run: int) -> int:
            for index in runs[run]:
                label = index % self.classes
                split = "train" if index < self.samples else "val"
                file = folder / split / f"class-{label:03}" / f"{index:08}.jpg"
                file.parent.mkdir(parents=True, exist_ok=True)
                image = self._draw(label, np.random.default_rng([self.seed, index]))
                _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])
                file.write_bytes(encoded.tobytes())
            return runs[run].stop

        for done in map_over_cores(write, len(runs)):
            source.progress(f"{done:,} of {total:,} synthetic images")

    def _draw(self, label: int, rng: np.random.Generator) -> Any:
        import cv2

        width, height = (round(side * rng.uniform(0.9, 1.1)) for side in (self.width, self.height))
        if rng.random() < 0.25:
            width, height = height, width
        patches = rng.integers(60, 196, (3, 4, 3), np.uint8)
        image = cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC)
        for _ in range(SHAPES_AN_IMAGE):
            # Some shapes belong to other classes, so no single one gives the answer.
            kind = label if rng.random() < 0.6 else int(rng.integers(self.classes))
            hue = 180 * (kind % HUES + kind // (2 * HUES) * 0.382) / HUES + rng.normal(0, 18)
            hsv = np.array([[[hue % 180, rng.uniform(120, 255), rng.uniform(90, 255)]]], np.uint8)
            colour = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].tolist()
            centre = (int(rng.integers(width)), int(rng.integers(height)))
            radius = max(1, round(min(width, height) * rng.uniform(0.08, 0.16)))
            ring = kind // HUES % 2
            cv2.circle(image, centre, radius, colour, max(1, radius // 3) if ring else -1)
        # Grain is what makes a photo's file large, and slow to decode.
        grain = cv2.cvtColor(rng.integers(0, 48, (height, width), np.uint8), cv2.COLOR_GRAY2BGR)
        return cv2.addWeighted(image, 1, grain, 1, -24)

"""CIFAR-10's binary batches: records of a label and three planes of 32×32 pixels."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from loaderbench.data.packed.reader import Fields, Reader, Rows
from loaderbench.dataset import Integers
from loaderbench.errors import UsageError

RECORD_BYTES = 1 + 3 * 32 * 32
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
# The source is raw, so no loader should pay for undoing a compression that was added here.
STORED = [cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]
BATCHES = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]


class Cifar(Reader):
    errors = (
        OSError,
        UnicodeDecodeError,
    )

    def __init__(self, first: Path, asked: Fields) -> None:
        super().__init__(first, asked)
        if asked.image or asked.label:
            raise UsageError("CIFAR-10 has no fields to choose from. Leave out the brackets.")
        names = first.with_name("batches.meta.txt")
        lines = names.read_text("utf-8-sig").splitlines() if names.exists() else CLASSES
        self._classes = [line.strip() for line in lines if line.strip()]
        if missing := [name for name in BATCHES if not first.with_name(name).exists()]:
            self.notes.append(f"This copy of CIFAR-10 lacks {', '.join(missing)}.")

    def rows(self, file: Path) -> Rows:
        labels = _records(file)[:, 0].tolist()
        places = np.stack([np.arange(len(labels)), np.full(len(labels), RECORD_BYTES)], axis=1)
        return Rows([""] * len(labels), labels, places, self._classes)

    def images(self, file: Path, places: Integers) -> Iterator[bytes]:
        records = _records(file)
        for row in places[:, 0]:
            red, green, blue = records[row, 1:].reshape(3, 32, 32)
            yield cv2.imencode(".png", cv2.merge([blue, green, red]), STORED)[1].tobytes()


def _records(file: Path) -> NDArray[np.uint8]:
    size = file.stat().st_size
    if not size or size % RECORD_BYTES:
        raise UsageError(
            f"its {size:,} bytes are not whole records of {RECORD_BYTES:,}, so it is cut short or "
            "not CIFAR-10's binary version. Use --data cifar10 to download that."
        )
    return np.asarray(np.memmap(file, np.uint8, "r")).reshape(-1, RECORD_BYTES)

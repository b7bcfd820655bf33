"""The ids, integers and lengths delivered, kept for the audit at almost no cost on the clock."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from loaderbench.audit.order import Epoch
from loaderbench.contracts import Batch
from loaderbench.dataset import Dataset


class Ledger:
    """Written to a file, so that it does not pass for the loader's memory growing."""

    def __init__(self, data: Dataset, file: Path) -> None:
        self._fields = ["id", *data.counts]
        self._samples = len(data)
        self._file = file.open("w+b")
        self._sizes: list[list[int]] = []
        self._ended = 0
        self._on_gpu: list[torch.Tensor] = []

    def watch(self, epochs: Iterator[Iterable[Batch]]) -> Iterator[Iterator[Batch]]:
        return map(self._watch_epoch, epochs)

    def _watch_epoch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        sizes: list[int] = []
        self._sizes.append(sizes)
        samples = 0
        for batch in batches:
            columns = [batch[name] for name in self._fields]
            sizes.append(len(columns[0]))
            if self._on_gpu or any(column.is_cuda for column in columns):
                # Reading them now would wait for the GPU.
                rows = [c.clone().to("cuda", torch.int64, non_blocking=True) for c in columns]
                self._on_gpu.append(torch.stack(rows, 1))
            else:
                rows_array = np.empty((sizes[-1], len(columns)), np.int64)
                for index, column in enumerate(columns):
                    rows_array[:, index] = column.numpy()
                self._file.write(rows_array.data)
            yield batch
            samples += sizes[-1]
            if samples > 2 * self._samples:  # an epoch without an end
                break
        self._ended += 1

    def epochs(self) -> list[Epoch]:
        for rows_on_gpu in self._on_gpu:
            self._file.write(rows_on_gpu.cpu().numpy().data)
        self._file.seek(0)
        epochs = []
        for number, sizes in enumerate(self._sizes):
            stored = self._file.read(8 * len(self._fields) * sum(sizes))
            rows = np.frombuffer(stored, np.int64).reshape(-1, len(self._fields))
            fields = dict(zip(self._fields, rows.T, strict=True))
            epochs.append(Epoch(fields, np.array(sizes, np.int64), complete=number < self._ended))
        return epochs

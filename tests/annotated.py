"""Reading a workload's data and training it, in the test's own process."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from loaderbench.contracts import Source, Workload
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.images.batches import Batcher, as_tensors
from loaderbench.records import DataFacts
from loaderbench.trial.device import Cpu
from loaderbench.trial.steps import ModelStep
from loaderbench.workloads.pretrained import model_folder


@dataclass
class Read:
    workload: Workload
    folder: Path
    facts: DataFacts
    train: Dataset
    validation: Dataset

    def batch(self, split, rows=None):
        data = getattr(self, split)
        batcher = Batcher(data.schema, self.workload.recipe(split == "train"))
        return as_tensors(batcher(data.columns(range(len(data)) if rows is None else rows)))

    def step(self, device=None):
        return ModelStep(device or Cpu(), self.workload, self.facts, seed=0)

    def trained(self, device=None):
        step, rng, size = self.step(device), np.random.default_rng(0), self.workload.batch_size
        for _ in range(self.workload.epochs):
            order = rng.permutation(len(self.train)).tolist()
            for rows in (order[at : at + size] for at in range(0, len(order), size)):
                step(self.batch("train", rows), len(rows))
        return step


def read(workload, location, limit=None, seed=0):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.sync", lambda: None)  # It would wait for all that the machine wrote.
        source = Source(str(location), limit, seed, Cache.at(None), lambda _: None)
        folder, facts = workload.read(source)
    splits = (Dataset.load(folder / split) for split in ("train", "validation"))
    return Read(workload, folder, facts, *splits)


def write_json(file, content, encoding="utf-8"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content, ensure_ascii=False), encoding)
    return file


def require_model(name):
    try:
        return model_folder(name, download=True)
    except UsageError:
        pytest.skip(f"{name} cannot be downloaded")


def forbid_connections(monkeypatch):
    def refuse(*_):
        pytest.fail("a connection was opened")

    monkeypatch.setattr("socket.socket.connect", refuse)
    monkeypatch.setattr("socket.socket.send", refuse)
    monkeypatch.setattr("ssl.SSLSocket.send", refuse)  # A download leaves its connection open.

"""Loaders whose ranks get known shares, and a workload whose training can be worked out by hand."""

import os
import signal

import numpy as np
import torch

from loaderbench import Loader, Workload, find_loader
from loaderbench.recipe import Recipe, Resize


class Lopsided(Loader):
    """In order, and the last rank gets only the last 40 samples."""

    def prepare(self, data, folder):
        (folder / "nothing").touch()

    def epochs(self, copy, feed):
        ends = [0, copy.samples - 40, copy.samples] if feed.world_size > 1 else [0, copy.samples]
        ids = torch.arange(ends[feed.rank], ends[feed.rank + 1])
        while True:
            yield ({"id": part} for part in ids.split(feed.batch_size))


class MeanId(Workload):
    """One weight, drawn towards the mean id of each step. Another is never used."""

    score_range = (0, np.inf)
    epochs = 2

    def recipe(self, training):
        return Recipe(Resize(8))

    def build_model(self, data):
        return torch.nn.ParameterList([torch.zeros(()), torch.zeros(())])

    def build_optimizer(self, model):
        return torch.optim.SGD(model.parameters())

    def learning_rate(self, progress):
        return 0.1

    def loss(self, model, batch):
        return ((model[0] - batch["id"]) ** 2).mean() / 2

    def score(self, model, batches):
        return float(model[0])


class LosesARank(find_loader("torch")):
    def epochs(self, copy, feed):
        for epoch in super().epochs(copy, feed):
            yield epoch
            if feed.rank == 1:
                os.kill(os.getpid(), signal.SIGKILL)

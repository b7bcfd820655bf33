"""A workload without images: predict the last column of a CSV of numbers from the others.

loaderbench compare --workload 'examples/my_table.py:Regression[inputs=4]' --data table.csv
"""

import math

import numpy as np
import torch
from torch import nn

from loaderbench import Dataset, UsageError, Workload, cache_data
from loaderbench.recipe import Recipe


class Regression(Workload):
    score_name = "RMSE"
    score_range = (0, math.inf)
    lower_is_better = True

    inputs: int = 4

    def read(self, source):
        table = np.loadtxt(source.location, np.float32, delimiter=",", skiprows=1, ndmin=2)
        if table.shape[1] != self.inputs + 1:
            raise UsageError(f"For that table, set inputs={table.shape[1] - 1}.")
        return cache_data(source, Dataset(arrays={"x": table[:, :-1], "y": table[:, -1:]}))

    def recipe(self, training):
        return Recipe()

    def build_model(self, data):
        return nn.Sequential(nn.Linear(self.inputs, 64), nn.ReLU(), nn.Linear(64, 1))

    def build_optimizer(self, model):
        return torch.optim.Adam(model.parameters())

    def learning_rate(self, progress):
        return 0.01 * (1 - progress)

    def loss(self, model, batch):
        return squares(model, batch).mean()

    def score(self, model, batches):
        return torch.cat([squares(model, batch) for batch in batches]).mean().sqrt().item()


def squares(model, batch):
    return (model(batch["x"]) - batch["y"]) ** 2

"""A workload whose error is a known function of the distinct samples and steps that it has had."""

import numpy as np

from loaderbench import Workload
from loaderbench.dataset import Dataset
from loaderbench.recipe import Recipe
from loaderbench.records import DataFacts

TRAIN, VALIDATION, BATCH = 128, 20, 64
ENOUGH_STEPS = 8  # which take four epochs


class Learner(Workload):
    score_name = "loss"
    score_range = (0.0, 100.0)
    lower_is_better = True
    batch_size = BATCH
    epochs = 2

    def read(self, source):
        def write(folder):
            for split, count in (("train", TRAIN), ("validation", VALIDATION)):
                numbers = np.arange(count)
                Dataset(integers={"serial": numbers, "label": numbers % 2}).save(folder / split)
            facts = (TRAIN, VALIDATION, ["even", "odd"], 16 * TRAIN, TRAIN, 0, [], [])
            return DataFacts("serials", True, "serials", *facts)

        return source.cache.folder("serials"), source.cache.get("serials", "", DataFacts, write)

    def recipe(self, training):
        return Recipe()

    def build_model(self, data):
        from torch import nn

        model = nn.Linear(10, 10, bias=False)
        model.seen, model.steps = set(), 0
        return model

    def build_optimizer(self, model):
        from torch.optim import SGD

        return SGD(model.parameters())

    def learning_rate(self, progress):
        return 0.0

    def loss(self, model, batch):
        model.seen.update(batch["serial"].tolist())
        model.steps += 1
        return model(batch["serial"].float()[:, None].repeat(1, 10)).mean()

    def score(self, model, batches):
        return 8 * len(model.seen) ** -0.5 * max(1, ENOUGH_STEPS / model.steps)

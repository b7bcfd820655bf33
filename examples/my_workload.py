"""Workloads of your own: another model for `classify`, and a whole task where lower is better.

loaderbench compare --workload examples/my_workload.py:Mine
loaderbench compare --workload 'examples/my_workload.py:Autoencoder[channels=8]'
"""

import torch
from torch import nn

from loaderbench import Workload
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe
from loaderbench.workloads.classify import Classify


class Mine(Classify):
    def build_model(self, data):
        return nn.Sequential(
            nn.Conv2d(3, 32, 8, stride=4),
            nn.BatchNorm2d(32),
            nn.GELU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(32, len(data.classes)),
        )


class Autoencoder(Workload):
    """Squeezes each patch of 8×8 pixels into a few numbers, and paints it again."""

    score_name = "pixel error"
    lower_is_better = True

    channels: int = 16  # A typed field is an option.

    def recipe(self, training):
        return Recipe(RandomResizedCrop(64), flip=0.5) if training else Recipe(CentreCrop(64))

    def build_model(self, data):
        return nn.Sequential(
            nn.Conv2d(3, self.channels, 8, stride=8),
            nn.Tanh(),
            nn.ConvTranspose2d(self.channels, 3, 8, stride=8),
        )

    def build_optimizer(self, model):
        return torch.optim.Adam(model.parameters(), fused=True)

    def learning_rate(self, progress):
        return 0.003 * (1 - progress)

    def loss(self, model, batch):
        return errors(model, batch).mean()

    def score(self, model, batches):
        return torch.cat([errors(model, batch) for batch in batches]).mean().item()


def errors(model, batch):
    """Each image's mean error, as a share of the range from black to white."""
    pixels = batch["image"] / 255 - 0.5
    return (model(pixels) - pixels).abs().mean((1, 2, 3))

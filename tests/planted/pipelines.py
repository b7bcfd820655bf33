"""Pipelines as a team already has them."""

import time

import torch
from torch.utils.data import DataLoader, TensorDataset


def data_loader(batch_size=8):
    return DataLoader(TensorDataset(torch.zeros(100, 3, 4, 4), torch.zeros(100)), batch_size)


def generator(ms: float = 10):
    start = time.perf_counter()
    for number in range(1, 21):
        time.sleep(max(0, start + number * ms / 1000 - time.perf_counter()))
        yield {"text": torch.zeros(5, 128), "name": "not a field"}


def with_workers():
    """They are started anew for each epoch, and hold memory while they live."""

    def collate(samples):
        collate.held = torch.ones(100 * 10**6, dtype=torch.uint8)
        return torch.tensor(samples)

    return DataLoader(range(8), 2, num_workers=2, collate_fn=collate)


def dataset():
    return TensorDataset(torch.zeros(100, 3, 4, 4))

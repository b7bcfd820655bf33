"""torchdata's nodes, by hand."""

import itertools

import torch

from by_hand import transform
from by_hand.grain import Epochs


def loader(data, folder, recipe, batch_size, workers):
    from torchdata import nodes

    apply, labels = transform(recipe), data.integers["label"].tolist()
    paths = [str(data.images["image"].path(index)) for index in range(len(data))]

    def item(index):
        with open(paths[index], "rb") as file:
            return apply(file.read()), labels[index]

    def batch(indices):
        return torch.utils.data.default_collate([item(index) for index in indices])

    # Endless, since nodes would start their workers anew for each pass.
    sampler = torch.utils.data.BatchSampler(
        torch.utils.data.RandomSampler(paths), batch_size, False
    )
    node = nodes.IterableWrapper(itertools.chain.from_iterable(itertools.repeat(sampler)))
    node = nodes.ParallelMapper(node, batch, workers)
    return Epochs(nodes.Loader(nodes.Prefetcher(node, 1)), len(sampler))

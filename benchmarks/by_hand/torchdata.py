"""torchdata's nodes, by hand."""

import torch

from by_hand import transform


def loader(data, folder, recipe, batch_size, workers):
    from torchdata import nodes

    apply, labels = transform(recipe), data.integers["label"].tolist()
    paths = [str(data.images["image"].path(index)) for index in range(len(data))]

    def item(index):
        with open(paths[index], "rb") as file:
            return apply(file.read()), labels[index]

    def batch(indices):
        return torch.utils.data.default_collate([item(index) for index in indices])

    node = nodes.SamplerWrapper(torch.utils.data.RandomSampler(paths))
    node = nodes.Batcher(node, batch_size, drop_last=False)
    node = nodes.ParallelMapper(node, batch, workers, in_order=False)
    return nodes.Loader(nodes.Prefetcher(node, 2))

"""SPDL, by hand."""

import torch

from by_hand import transform


def loader(data, folder, recipe, batch_size, workers):
    from spdl.pipeline import PipelineBuilder
    from spdl.source import DistributedRandomSampler
    from spdl.source.utils import embed_shuffle

    apply, labels = transform(recipe), data.integers["label"].tolist()
    paths = [str(data.images["image"].path(index)) for index in range(len(data))]

    def item(index):
        with open(paths[index], "rb") as file:
            return apply(file.read()), labels[index]

    def batch(indices):
        return torch.utils.data.default_collate([item(index) for index in indices])

    sampler = embed_shuffle(DistributedRandomSampler(len(data), rank=0, world_size=1))
    return (
        PipelineBuilder()
        .add_source(sampler, continuous=True)
        .aggregate(batch_size)
        .pipe(batch, concurrency=workers)
        .add_sink(2 * workers)
        .build(num_threads=workers, max_failures=0)
    )

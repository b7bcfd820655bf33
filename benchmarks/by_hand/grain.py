"""Grain, by hand."""

import itertools
import pickle

import torch

from by_hand import transform


class Epochs:
    """Each pass takes the next epoch of an endless stream."""

    def __init__(self, stream, batches):
        self.stream, self.batches = iter(stream), batches

    def __iter__(self):
        return itertools.islice(self.stream, self.batches)


def loader(data, folder, recipe, batch_size, workers):
    import grain
    from array_record.python.array_record_module import ArrayRecordWriter

    path, apply = str(folder / "train.array_record"), transform(recipe)
    writer = ArrayRecordWriter(path, "group_size:1,uncompressed")
    for sample in data:
        writer.write(pickle.dumps((sample["image"], sample["label"])))
    writer.close()

    def item(record):
        image, label = pickle.loads(record)
        return apply(image), label

    samples = grain.MapDataset.source(grain.sources.ArrayRecordDataSource([path])).shuffle(0)
    epoch = samples.map(item).batch(batch_size, batch_fn=torch.utils.data.default_collate)
    stream = epoch.repeat().to_iter_dataset(grain.ReadOptions(workers, 2 * workers))
    return Epochs(stream, len(epoch))

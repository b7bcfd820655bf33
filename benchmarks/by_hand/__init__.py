"""Loops as a careful user would write them, each on its own copy, giving images and labels.

They use the adapters' decoder and nothing else of theirs.
"""

from torch import from_numpy  # Here the name `torch` is the module beside this one.
from torch.utils.data import DataLoader

from loaderbench.images.decoders import DEFAULT_DECODER, decoder_for


class Items:
    def __init__(self, count, item):
        self.count, self.item = count, item

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.item(index)


def transform(recipe):
    decode = decoder_for(DEFAULT_DECODER, recipe)
    return lambda encoded: from_numpy(decode(encoded))


def shuffling(dataset, batch_size, workers, **options):
    return DataLoader(
        dataset, batch_size, shuffle=True, num_workers=workers, persistent_workers=True, **options
    )

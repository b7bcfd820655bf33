"""LitData, by hand."""

import random

from by_hand import transform


def loader(data, folder, recipe, batch_size, workers):
    import litdata

    def sample(index):
        return data[index]["image"], data[index]["label"]

    order = random.sample(range(len(data)), len(data))
    litdata.optimize(
        sample, order, str(folder), chunk_bytes="64MB", num_workers=workers, start_method="fork"
    )
    apply = transform(recipe)
    dataset = litdata.StreamingDataset(
        str(folder), shuffle=True, transform=lambda row: (apply(row[0]), row[1])
    )
    return litdata.StreamingDataLoader(
        dataset, batch_size=batch_size, num_workers=workers, persistent_workers=True
    )

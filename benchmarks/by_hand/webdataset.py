"""WebDataset, by hand."""

import random

from by_hand import transform


def loader(data, folder, recipe, batch_size, workers):
    import webdataset as wds

    count = -(-len(data) // (4 * workers))
    with wds.ShardWriter(f"{folder}/%03d.tar", maxcount=count, verbose=0, mtime=1) as sink:
        for index in random.sample(range(len(data)), len(data)):
            sample = data[index]
            sink.write({"__key__": str(index), "jpg": sample["image"], "cls": sample["label"]})
    shards = sorted(map(str, folder.iterdir()))
    dataset = (
        wds.WebDataset(shards, shardshuffle=100)
        .shuffle(1000)
        .to_tuple("jpg", "cls")
        .map_tuple(transform(recipe), int)
        .batched(batch_size)
    )
    return wds.WebLoader(dataset, batch_size=None, num_workers=workers, persistent_workers=True)

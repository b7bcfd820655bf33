"""MosaicML Streaming, by hand."""

from torch.utils.data import DataLoader

from by_hand import transform


def loader(data, folder, recipe, batch_size, workers):
    from streaming import MDSWriter, StreamingDataset

    with MDSWriter(out=str(folder), columns={"image": "bytes", "label": "int"}) as writer:
        for sample in data:
            writer.write(sample)
    apply = transform(recipe)

    class Photos(StreamingDataset):
        def __getitem__(self, index):
            sample = super().__getitem__(index)
            return apply(sample["image"]), sample["label"]

    dataset = Photos(local=str(folder), batch_size=batch_size, shuffle=True)
    return DataLoader(dataset, batch_size, num_workers=workers, persistent_workers=True)

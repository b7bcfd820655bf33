"""Loops as a careful user would write them, each on its own copy, giving images and labels.

They use the adapters' decoder and nothing else of theirs.
"""

import functools
import random

import numpy as np
import torch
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
    return lambda encoded: torch.from_numpy(decode(encoded))


def shuffling(dataset, batch_size, workers, **options):
    return DataLoader(
        dataset, batch_size, shuffle=True, num_workers=workers, persistent_workers=True, **options
    )


def torch_loader(data, folder, recipe, batch_size, workers):
    apply, labels = transform(recipe), data.integers["label"].tolist()
    paths = [str(data.images["image"].path(index)) for index in range(len(data))]

    def item(index):
        with open(paths[index], "rb") as file:
            return apply(file.read()), labels[index]

    return shuffling(Items(len(data), item), batch_size, workers)


def webdataset_loader(data, folder, recipe, batch_size, workers):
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


def datasets_loader(data, folder, recipe, batch_size, workers):
    import datasets

    apply, columns = transform(recipe), data.columns(range(len(data)))
    table = datasets.Dataset.from_dict({name: columns[name] for name in ("image", "label")})
    table.cast_column("image", datasets.Image(decode=False)).save_to_disk(str(folder))

    def decode(rows):
        return rows | {"image": [apply(cell["bytes"]) for cell in rows["image"]]}

    def collate(rows):
        return torch.utils.data.default_collate([(row["image"], row["label"]) for row in rows])

    dataset = datasets.load_from_disk(str(folder)).with_transform(decode)
    return shuffling(dataset, batch_size, workers, collate_fn=collate)


def deeplake_loader(data, folder, recipe, batch_size, workers):
    import deeplake

    apply, columns = transform(recipe), data.columns(range(len(data)))
    lake = deeplake.create(str(folder))
    lake.add_column("image", deeplake.types.Bytes())
    lake.add_column("label", deeplake.types.Int64())
    lake.append({name: columns[name] for name in ("image", "label")})
    lake.commit()
    opened = functools.cache(lambda: deeplake.open_read_only(str(folder)))

    class Rows(Items):
        def __getitems__(self, indices):
            rows = opened()[indices]
            return list(zip(map(apply, rows["image"]), map(int, rows["label"]), strict=True))

    return shuffling(Rows(len(data), None), batch_size, workers)


def ffcv_loader(data, folder, recipe, batch_size, workers):
    import cv2
    from ffcv import DatasetWriter, Loader, fields, transforms
    from ffcv.fields import decoders
    from ffcv.loader import OrderOption

    class Jpegs(fields.RGBImageField):
        """The source's own bytes, since JPEGs at another quality decode at another speed."""

        def encode(self, metadata, encoded, malloc):
            stored = np.frombuffer(encoded, np.uint8)
            metadata["height"], metadata["width"] = cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE).shape
            metadata["mode"] = 0
            metadata["data_ptr"], storage = malloc(len(stored))
            storage[:] = stored

    file, crop = f"{folder}/data.beton", recipe.crop
    writer = DatasetWriter(
        file, {"image": Jpegs(), "label": fields.IntField()}, num_workers=workers
    )
    writer.from_indexed_dataset(Items(len(data), lambda i: (data[i]["image"], data[i]["label"])))
    image = [
        decoders.RandomResizedCropRGBImageDecoder((crop.size, crop.size), crop.scale),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.ToTorchImage(),
    ]
    pipelines = {"image": image, "label": [decoders.IntDecoder(), transforms.ToTensor()]}
    custom = {"image": fields.RGBImageField}
    order = OrderOption.RANDOM
    return Loader(
        file,
        batch_size,
        workers,
        order=order,
        pipelines=pipelines,
        custom_fields=custom,
        drop_last=False,
    )

"""Hugging Face datasets, by hand."""

import torch

from by_hand import shuffling, transform


def loader(data, folder, recipe, batch_size, workers):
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

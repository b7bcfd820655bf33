"""PyTorch's DataLoader, by hand."""

from by_hand import Items, shuffling, transform


def loader(data, folder, recipe, batch_size, workers):
    apply, labels = transform(recipe), data.integers["label"].tolist()
    paths = [str(data.images["image"].path(index)) for index in range(len(data))]

    def item(index):
        with open(paths[index], "rb") as file:
            return apply(file.read()), labels[index]

    return shuffling(Items(len(data), item), batch_size, workers)

"""DALI, by hand: its file reader and its PyTorch iterator, as in its ResNet example."""


def loader(data, folder, recipe, batch_size, workers):
    from nvidia.dali import fn, pipeline_def
    from nvidia.dali.plugin.pytorch import DALIClassificationIterator, LastBatchPolicy

    files = [folder / f"{index}.jpg" for index in range(len(data))]
    for file, sample in zip(files, data, strict=True):
        file.write_bytes(sample["image"])

    @pipeline_def(batch_size=batch_size, num_threads=workers, device_id=None)
    def pipeline():
        encoded, labels = fn.readers.file(
            files=list(map(str, files)),
            labels=data.integers["label"].tolist(),
            shuffle_after_epoch=True,
            pad_last_batch=True,
            name="reader",
        )
        crops = fn.decoders.image_random_crop(encoded, random_area=recipe.crop.scale)
        size = [recipe.size, recipe.size]
        return fn.resize_crop_mirror(crops, size=size, mirror=fn.random.coin_flip()), labels

    batches = DALIClassificationIterator(
        pipeline(), reader_name="reader", last_batch_policy=LastBatchPolicy.PARTIAL, auto_reset=True
    )

    class Epochs:
        def __iter__(self):
            return ((batch["data"], batch["label"]) for (batch,) in batches)

    return Epochs()

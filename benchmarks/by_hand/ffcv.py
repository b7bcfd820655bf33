"""FFCV, by hand."""

import numpy as np

from by_hand import Items


def loader(data, folder, recipe, batch_size, workers):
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

"""Ray Data, by hand. It borrows the adapter's way to keep an instance on loopback.

A process has one instance at most, so this loop runs in another, and hands over only its labels.
"""

import multiprocessing
import random

import numpy as np

from loaderbench.images.decoders import DEFAULT_DECODER, decoder_for
from loaderbench.loaders.ray_instance import private_instance


def dataset(data, folder, recipe, workers):
    import pyarrow as pa
    import ray
    from pyarrow import parquet

    order = random.sample(range(len(data)), len(data))
    for number, indices in enumerate(np.array_split(order, 4 * workers)):
        table = pa.table(data.columns(indices))
        parquet.write_table(table, folder / f"{number}.parquet", compression="none")

    def decode(rows):
        apply, mixed = decoder_for(DEFAULT_DECODER, recipe), np.random.permutation(len(rows["id"]))
        images = np.stack([apply(image) for image in rows["image"][mixed]])
        return {"image": images, "label": rows["label"][mixed]}

    ray.data.DataContext.get_current().use_datasource_v2 = False  # the faster on short epochs
    files = ray.data.read_parquet(str(folder), shuffle="files", override_num_blocks=4 * workers)
    return files.map_batches(decode, batch_size=None)


def serve(pipe, data, folder, recipe, batch_size, workers):
    (folder / "files").mkdir()
    with private_instance(folder, workers, 1_000_000_000):
        rows = dataset(data, folder / "files", recipe, workers)
        while pipe.recv():
            batches = rows.iter_torch_batches(batch_size=batch_size, prefetch_batches=2)
            pipe.send([(None, batch["label"].tolist()) for batch in batches])


class Served:
    def __init__(self, pipe):
        self.pipe = pipe

    def __iter__(self):
        self.pipe.send(True)
        return iter(self.pipe.recv())


def loader(*arguments):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=serve, args=(theirs, *arguments)).start()
    return Served(ours)

"""The four loaders that share a decoder, with the default one against `decoder=pil`.

    python benchmarks/decoders.py PHOTOS [PAIRS]

Target: at least twice the rate, at 64 and at 224 pixels, as the median of interleaved pairs.
"""

import os
import statistics
import sys
import time
from collections import deque
from pathlib import Path

import psutil

from loaderbench import plugins, specs
from loaderbench.contracts import Feed, Source
from loaderbench.data.cache import Cache
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.dataset import Dataset
from loaderbench.images.decoders import DEFAULT_DECODER
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import launch
from loaderbench.recipe import RandomResizedCrop, Recipe
from loaderbench.workloads.classify import Classify

HERE = Path(__file__).resolve().parent
LOADERS = ("torch", "webdataset", "datasets", "deeplake")
CROPS = (RandomResizedCrop(64, (0.35, 1.0)), RandomResizedCrop(224, (0.08, 1.0)))
BATCH_SIZE = 32
TARGET = 2.0

Epoch = tuple[float, float]  # wall and CPU seconds a sample


class Pairs(Job[dict[int, list[tuple[Epoch, Epoch]]]], frozen=True):
    """By size, epochs of the default decoder and of Pillow. Each has workers of its own."""

    name: str
    scan: str
    pairs: int

    def run(self, link):
        with link.importing():
            from loaderbench.trial.measure import close

            loaders = [
                plugins.make_loader(specs.parse(f"{self.name}[decoder={decoder}]"))
                for decoder in (DEFAULT_DECODER, "pil")
            ]
            for loader in loaders:
                loader.import_library()
        data = Dataset.load(self.scan)
        write_copy(loaders[0], data, link.scratch)
        copy, found = open_copy(link.scratch, data), {}
        for crop in CROPS:
            feed = Feed(BATCH_SIZE, 0, Recipe(crop, 0.5), "cpu", link.scratch)
            streams = [loader.epochs(copy, feed) for loader in loaders]
            pairs = []
            for number in range(self.pairs + 1):
                epochs = {way: timed(way) for way in streams[:: 1 if number % 2 else -1]}
                pairs.append(tuple(epochs[way] for way in streams))
                link.progress()
            found[crop.size] = pairs[1:]  # The first includes start-up.
            for stream in streams:
                close(stream)
        return found


def timed(epochs):
    deque(next(epochs), maxlen=0)  # It uses up what was loaded ahead during the other's turn.
    cpu_began, began = cpu_s(), time.perf_counter()
    samples = sum(len(batch["id"]) for batch in next(epochs))
    return (time.perf_counter() - began) / samples, (cpu_s() - cpu_began) / samples


def cpu_s():
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


def main(photos, pairs=5):
    from decoders import Pairs  # under the name that the job's process will import

    os.environ["PYTHONPATH"] = f"{HERE}:{HERE.parent}"
    scan, _ = Classify().read(Source(photos, None, 0, Cache.at(None), lambda _: None))
    met = True
    for name in LOADERS:
        for size, found in launch(Pairs(name, str(scan / "train"), int(pairs))).items():
            ratio = statistics.median(pil[0] / default[0] for default, pil in found)
            line = f"{name:<11} {size:3} px  {ratio:4.2f}×"
            for decoder, epochs in zip(
                (DEFAULT_DECODER, "pil"), zip(*found, strict=True), strict=True
            ):
                wall, cpu = map(statistics.median, zip(*epochs, strict=True))
                line += f"   {decoder} {1 / wall:6,.0f}/s, CPU {cpu * 1e6:5,.0f} µs a sample"
            print(line, flush=True)
            met &= ratio >= TARGET
    return not met


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

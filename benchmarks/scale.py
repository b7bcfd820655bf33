"""The scan and the conversions at 20,000 and 200,000 small images.

    python benchmarks/scale.py

Targets: time grows in line with the data and uses all cores; the harness's memory grows by under
200 bytes a sample and is not copied into workers; a second run reads no image.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import psutil

from loaderbench import plugins, specs
from loaderbench.contracts import Feed, Source
from loaderbench.data import page_cache
from loaderbench.data.cache import Cache, files_in
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.data.synthetic import Synthetic
from loaderbench.dataset import Dataset
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import launch
from loaderbench.workloads.classify import Classify

SIZES = (20_000, 200_000)


def measured(work):
    """Seconds, cores kept busy, and this process's peak memory."""
    before, began = sum(os.times()[:4]), time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    for worker in multiprocessing.active_children():  # FFCV's count only once they are reaped.
        worker.join()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, (sum(os.times()[:4]) - before) / seconds, peak


class Scan(Job[tuple[str, tuple[float, float, int], int]], frozen=True):
    photos: str
    cache: Cache

    def run(self, link):
        source, found = Source(self.photos, None, 0, self.cache, link.progress), []
        figures = measured(lambda: found.extend(Classify().read(source)))
        return str(found[0] / "train"), figures, psutil.Process().io_counters().read_bytes


class Convert(Job[tuple[float, float, int]], frozen=True):
    name: str
    scan: str
    folder: str

    def run(self, link):
        loader = plugins.find_loader(self.name)()
        loader.import_library()
        os.mkdir(self.folder)
        return measured(lambda: write_copy(loader, Dataset.load(self.scan), Path(self.folder)))


class Epoch(Job[tuple[int, int]], frozen=True):
    """Memory of the whole tree, and a worker's own, after an audited epoch."""

    scan: str
    folder: str

    def run(self, link):
        with link.importing():
            from loaderbench.trial.ledger import Ledger

            loader = plugins.make_loader(specs.parse("torch"))
            loader.import_library()
        data = Dataset.load(self.scan)
        feed = Feed(256, 0, Classify(size=16).recipe(training=True), "cpu", link.scratch)
        ledger = Ledger(data, link.scratch / "ledger")
        epochs = ledger.watch(loader.epochs(open_copy(self.folder, data), feed))
        for _ in next(epochs):
            link.progress()
        tree = [p.memory_full_info() for p in (psutil.Process(), *psutil.Process().children())]
        return sum(each.pss for each in tree), max(worker.uss for worker in tree[1:])


def show(name, seconds, cores, samples):
    each = 1e6 * seconds / samples
    print(f"  {name:<11} {seconds:6.1f} s  {each:4.0f} µs an image  {cores:.1f} cores", flush=True)


def main():
    from scale import Convert, Epoch, Scan  # under the name that the jobs' processes will import

    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    memory = []
    for samples in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            cache = Cache(folder)
            source = Source("", None, 0, cache, lambda _: None)
            photos = Synthetic(samples=samples, classes=100, width=32, height=32).folder(source)
            scan, (seconds, cores, peak), _ = launch(Scan(str(photos), cache))
            print(f"{samples:,} images")
            show("scan", seconds, cores, samples)
            for name in plugins.CORE_LOADERS:
                os.sync()
                seconds, cores, _ = launch(Convert(name, scan, f"{folder}/{name}"))
                show(name, seconds, cores, samples)
            memory.append((peak, *launch(Epoch(scan, f"{folder}/torch"))))
            page_cache.evict(files_in(photos), lambda: None)
            _, (seconds, _, _), read = launch(Scan(str(photos), cache))
            print(f"  second scan {seconds:6.1f} s  {read:,} bytes read with the images evicted")
    growth = [(large - small) / (SIZES[1] - SIZES[0]) for small, large in zip(*memory, strict=True)]
    for name, each in zip(("scan", "a trial", "a worker"), growth, strict=True):
        print(f"memory of {name}: {each:.0f} bytes a sample")
    return max(growth) >= 200


if __name__ == "__main__":
    sys.exit(main())

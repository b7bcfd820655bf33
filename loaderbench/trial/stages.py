"""A loader's stages on their own: only reading its copy, and only decoding."""

import itertools
import mmap
import multiprocessing
import os
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from loaderbench import plugins
from loaderbench.contracts import Copy
from loaderbench.data.copies import open_copy
from loaderbench.dataset import Dataset
from loaderbench.host import map_over_cores, usable_cores
from loaderbench.jobs.job import Job, Link
from loaderbench.recipe import Recipe
from loaderbench.records import Stages
from loaderbench.specs import Spec

DECODED_SAMPLES = 256
MOST_FILES = 4096
MOST_READS = 20_000


class StagesJob(Job[Stages], frozen=True):
    loader: Spec
    scan: str
    copy: str
    disk_bytes: int
    recipe: Recipe
    device: str
    cold: bool
    seconds: float

    def run(self, link: Link) -> Stages:
        with link.importing():
            loader = plugins.make_loader(self.loader)
            loader.import_library()
            loader.import_steps(self.recipe)
        data = Dataset.load(Path(self.scan, "train"))
        workers = max(1, loader.workers)
        copy = open_copy(self.copy, data)
        # A copy may be padded. And from memory, more threads would only wait for each other.
        size = min(self.disk_bytes, loader.expected_bytes(data))
        read_ms = _read_ms(
            copy, max(1, size // len(data)), workers if self.cold else 1, self.seconds
        )
        if not data.images:
            return Stages(read_ms, 0)
        if self.device == "cuda" and loader.decodes_on_gpu():
            return Stages(read_ms, None)
        chosen = np.random.default_rng(0).permutation(len(data))[:DECODED_SAMPLES]
        few = data.take(data.affordable(chosen, fewest=8))
        decode = loader.decoding(few, self.recipe)
        return Stages(read_ms, decode and _cpu_ms(decode, len(few), workers, self.seconds))


def _read_ms(copy: Copy, sample_bytes: int, workers: int, seconds: float) -> float:
    """Reads of a sample's size, in random order, from a thread a worker. None is read twice."""
    # Storage delivers whole pages, and a mapped file costs no system call for each sample in one.
    reads, until = _reads(copy, max(sample_bytes, mmap.PAGESIZE)), time.perf_counter() + seconds

    def read(_: int) -> tuple[float, int]:
        total_s, total_bytes = 0.0, 0
        for file, offset, length in reads:
            began = time.perf_counter()
            descriptor = os.open(file, os.O_RDONLY)
            total_bytes += len(os.pread(descriptor, length, offset))
            os.close(descriptor)
            total_s += time.perf_counter() - began
            if began > until:
                break
        return total_s, total_bytes

    with ThreadPoolExecutor(workers) as threads:
        total_s, total_bytes = map(sum, zip(*threads.map(read, range(workers)), strict=True))
    return float(1000 * total_s * sample_bytes / max(1, total_bytes))


def _reads(copy: Copy, sample_bytes: int) -> Iterator[tuple[str, int, int]]:
    draw, reads = random.Random(0), []
    chosen = draw.sample(range(len(copy.files)), min(MOST_FILES, len(copy.files)))
    for file in (f"{copy.location}/{copy.files[index]}" for index in chosen):
        size = Path(file).stat().st_size
        pieces = max(1, size // sample_bytes)
        taken = draw.sample(range(pieces), min(pieces, MOST_READS // len(chosen)))
        reads += [(file, piece * (size // pieces), size // pieces) for piece in taken]
    draw.shuffle(reads)
    return iter(reads)


def _cpu_ms(decode: Callable[[int], object], samples: int, workers: int, seconds: float) -> float:
    """With as many cores busy as the loader keeps busy, since they may share their caches."""
    count = min(workers, usable_cores())
    together = multiprocessing.get_context("fork").Barrier(count)

    def work(worker: int) -> tuple[float, int]:
        decode(0)
        together.wait()
        until, began = time.perf_counter() + seconds, time.process_time()
        for done in itertools.count(1):
            decode((worker * samples // count + done) % samples)
            if time.perf_counter() > until:
                break
        return time.process_time() - began, done

    cpu_s, done = map(sum, zip(*map_over_cores(work, count), strict=True))
    return float(1000 * cpu_s / done)

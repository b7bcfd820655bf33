"""Each adapter, inside the harness's loop, against a hand-written loop on the same library.

    python benchmarks/adapters.py PHOTOS [SIZE BATCH_SIZE [NAME,NAME]]

Target: at least 97% of the hand-written rate, as the median of 15 interleaved pairs.
Each turn begins with an untimed epoch, which uses up what was loaded ahead during the other's turn.
"""

import os
import statistics
import sys
import time
from collections import deque
from importlib import import_module
from pathlib import Path

from loaderbench import plugins
from loaderbench.contracts import Feed, Source
from loaderbench.data.cache import Cache
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.dataset import Dataset
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import launch
from loaderbench.workloads.classify import Classify

PAIRS = 15
EPOCHS = 2
TARGET = 0.97


class Pairs(Job[list[tuple[float, float]]], frozen=True):
    name: str
    scan: str
    size: int
    batch_size: int

    def run(self, link):
        with link.importing():
            from loaderbench.trial import loop
            from loaderbench.trial.ledger import Ledger

            loader = plugins.find_loader(self.name)()
            loader.import_library()
            by_hand = import_module(f"by_hand.{self.name}")
        data, recipe = Dataset.load(self.scan), Classify(size=self.size).recipe(training=True)
        (link.scratch / "hand").mkdir()
        hand = by_hand.loader(data, link.scratch / "hand", recipe, self.batch_size, loader.workers)
        write_copy(loader, data, link.scratch)
        (link.scratch / "feed").mkdir()
        feed = Feed(self.batch_size, 0, recipe, "cpu", link.scratch / "feed")
        ledger = Ledger(data, link.scratch / "ledger")
        epochs = ledger.watch(loader.epochs(open_copy(link.scratch, data), feed))

        def adapter():
            clock, goal = loop.Clock(link, lambda: 0.0), loop.FirstEpochs(1 + EPOCHS, 3600, 1)
            timing = loop.run_loop(epochs, lambda batch: len(batch["id"]), goal, clock, link)
            assert timing.samples == (1 + EPOCHS) * len(data)
            return EPOCHS * len(data) / (timing.epoch_ends_s[-1] - timing.epoch_ends_s[0])

        def written():
            deque(hand, maxlen=0)
            began = time.perf_counter()
            samples = sum(len(labels) for _ in range(EPOCHS) for _, labels in hand)
            assert samples == EPOCHS * len(data)
            return samples / (time.perf_counter() - began)

        pairs = []
        for number in range(PAIRS + 1):
            rates = {way: way() for way in (adapter, written)[:: 1 if number % 2 else -1]}
            pairs.append((rates[adapter], rates[written]))
        return pairs[1:]  # The first includes start-up.


def main(photos, size=64, batch_size=32, names=""):
    from adapters import Pairs  # under the name that the job's process will import

    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, Path(__file__).absolute().parents[:2]))
    scan, _ = Classify().read(Source(photos, None, 0, Cache.at(None), lambda _: None))
    met = True
    for name in names.split(",") if names else plugins.registered("loader"):
        own = Path(__file__).absolute().parents[1] / ".venvs" / name / "bin/python"
        job = Pairs(name, str(scan / "train"), int(size), int(batch_size))
        pairs = launch(job, python=str(own) if own.exists() else None)
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"{name:<11} {ratio:6.1%}   adapter {ours:6,.0f}/s   by hand {theirs:6,.0f}/s",
            flush=True,
        )
        met &= ratio >= TARGET
    return not met


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

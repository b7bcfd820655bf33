"""The whole audit of one loader in this process, which saves starting torch for each."""

from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from loaderbench.audit.order import check_delivery, check_mixing
from loaderbench.audit.probe import Probe
from loaderbench.audit.specimens import write_specimens
from loaderbench.contracts import Feed
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.dataset import Dataset
from loaderbench.trial.ledger import Ledger
from loaderbench.trial.measure import close, seed_everything
from loaderbench.workloads.classify import Classify


class Audit:
    def __init__(self, loader, data, folder: Path, size=64, whole=True, recipe=None):
        self.loader, self.data, self.folder = loader, data, folder
        self.recipe = recipe or Classify(size=size).recipe(training=True)
        for name in ("specimens", "whole"):
            (folder / name).mkdir(parents=True)
        self.specimens = write_specimens(data, self.recipe, folder / "specimens")
        self.few = Dataset.load(folder / "specimens/train")
        write_copy(loader, self.few, folder / "specimens")
        if whole:
            self.write_whole()

    def write_whole(self):
        write_copy(self.loader, self.data, self.folder / "whole")

    def probe(self, seed):
        link = SimpleNamespace(progress=lambda: None)
        copy = open_copy(self.folder / "specimens", self.few)
        probe = Probe(self.loader, copy, self.few, self.specimens, link)
        return probe.run(self._feed(f"probe-{seed}", seed))[0]

    def full_size(self, seed):
        feed = self._feed(f"whole-{seed}", seed)
        seed_everything(seed)
        ledger = Ledger(self.data, feed.scratch / "ledger")
        epochs = self.loader.epochs(open_copy(self.folder / "whole", self.data), feed)
        for epoch in islice(ledger.watch(epochs), 2):
            for _ in epoch:
                pass
        close(epochs)
        delivered = ledger.epochs()
        checks = check_delivery(delivered, self.data, 32, self.loader.workers)
        return [*checks, check_mixing(delivered, self.data, 32)]

    def _feed(self, name, seed):
        (self.folder / name).mkdir()
        return Feed(32, seed, self.recipe, "cpu", self.folder / name)

"""Probing one loader on the specimens, as a job."""

import shutil
from pathlib import Path

import msgspec

from loaderbench import plugins
from loaderbench.contracts import Feed
from loaderbench.data.cache import Cache
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.dataset import Dataset
from loaderbench.jobs.job import Job, Link
from loaderbench.recipe import Recipe
from loaderbench.records import Check
from loaderbench.specs import Spec

LARGEST_BATCH = 32  # Several workers must each get a share of the few specimens.


class Findings(msgspec.Struct, frozen=True):
    checks: list[Check]
    images: bytes | None


class ProbeJob(Job[Findings], frozen=True):
    loader: Spec
    scan: str
    recipe: Recipe
    batch_size: int
    device: str
    seed: int
    cache: Cache
    key: str

    def run(self, link: Link) -> Findings:
        with link.importing(gpu=self.device == "cuda"):
            from loaderbench.audit.probe import Probe
            from loaderbench.audit.specimens import write_specimens

            loader = plugins.make_loader(self.loader)
            loader.import_library()

        def probe(folder: Path) -> Findings:
            source = Dataset.load(Path(self.scan, "train"))
            work = folder / "work"
            work.mkdir()
            specimens = write_specimens(source, self.recipe, work)
            data = Dataset.load(work / "train")
            self.cache.require_space(loader.expected_bytes(data), "The audit's copy")
            write_copy(loader, data, work)
            batch_size = min(self.batch_size, LARGEST_BATCH)
            feed = Feed(batch_size, self.seed, self.recipe, self.device, link.scratch)
            found = Probe(loader, open_copy(work, data), data, specimens, link).run(feed)
            shutil.rmtree(work)
            return Findings(*found)

        return self.cache.get(self.key, f"audit of {self.loader.text}", Findings, probe)

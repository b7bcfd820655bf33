"""Jobs for the contract suite. Libraries stay out of pytest: Deep Lake phones home at exit."""

import hashlib
import shutil
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import psutil

from loaderbench import plugins, specs
from loaderbench.contracts import Feed
from loaderbench.data.cache import files_in, folder_bytes
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.dataset import Dataset
from loaderbench.jobs.job import Job
from loaderbench.recipe import Recipe
from loaderbench.records import Check


class Delivery(msgspec.Struct):
    ids: list[list[int]]
    labels: list[list[int]]
    sizes: list[list[int]]
    digests: list[dict[int, str]]
    forms: set[str]
    kept_files: int
    left_running: list[str]


class Deliver(Job[Delivery], frozen=True):
    """Prepares a copy, moves it, reads whole epochs, and then leaves one early."""

    spec: str
    data: str
    recipe: Recipe
    batch_size: int
    epochs: int
    folder: str

    def run(self, link):
        loader = plugins.make_loader(specs.parse(self.spec))
        loader.import_library()
        data, first = Dataset.load(self.data), Path(self.folder, "first")
        first.mkdir()
        write_copy(loader, data, first)
        copy = open_copy(shutil.move(first, Path(self.folder, "moved")), data)
        stored = b"".join(Path(file).read_bytes() for file in files_in(copy.location))
        kept = sum(data[index]["image"] in stored for index in range(0, len(data), 16))

        before = running()
        feed = Feed(self.batch_size, 7, self.recipe, "cpu", link.scratch)
        epochs = loader.epochs(copy, feed)
        found = Delivery([], [], [], [], set(), kept, [])
        pixels = {}
        for _ in range(self.epochs):
            for column in (found.ids, found.labels, found.sizes):
                column.append([])
            for batch in next(epochs):
                found.ids[-1] += batch["id"].tolist()
                found.labels[-1] += batch["label"].tolist()
                found.sizes[-1].append(len(batch["id"]))
                found.forms.add(f"{batch['image'].dtype} {tuple(batch['image'].shape[1:])}")
                images = batch["image"].permute(0, 2, 3, 1).numpy().copy()
                pixels |= dict(zip(batch["id"].tolist(), images, strict=True))
            found.digests.append(
                {i: hashlib.md5(p.tobytes()).hexdigest() for i, p in pixels.items()}
            )
        np.save(Path(self.folder, "pixels.npy"), [pixels[index] for index in sorted(pixels)])
        next(iter(next(epochs)))
        epochs.close()
        time.sleep(0.5)
        found.left_running = sorted(running() - before)
        return found


class Case(msgspec.Struct):
    options: dict[str, Any]
    data: str
    recipe: Recipe
    probed: bool = False


class Outcome(msgspec.Struct):
    checks: list[Check]
    disk_bytes: int
    expected_bytes: int
    decoded: list[int] | None
    pixel_error: float


class AuditCases(Job[dict[str, dict[str, Outcome]]], frozen=True):
    """Many audits for the price of one import of torch."""

    names: list[str]
    cases: dict[str, Case]

    def run(self, link):
        from loaderbench.audit import probe

        probe.HOLD_S, probe.PINNED_EPOCHS, probe.RANDOM_EPOCHS = 0.01, 1, 2
        return {
            name: {
                key: audited(name, case, link.scratch / name / key)
                for key, case in self.cases.items()
            }
            for name in self.names
        }


def audited(name, case, folder):
    from auditing import Audit

    from loaderbench.images.decoders import decoder_for

    loader, data = plugins.find_loader(name)(**case.options), Dataset.load(case.data)
    loader.import_library()
    if name == "ffcv":
        compile_only_with_every_step(loader, case.recipe)
    audit = Audit(loader, data, folder, recipe=case.recipe)
    audit.recipe = plain = case.recipe.pinned()
    checks, errors = audit.full_size(0), [0]
    with closing(
        loader.epochs(open_copy(folder / "whole", data), Feed(8, 0, plain, "cpu", folder))
    ) as epochs:
        batch = next(iter(next(epochs)))
        for field, images in data.images.items():
            truth = [decoder_for("pil", plain)(images[index]) for index in batch["id"].tolist()]
            errors.append(
                np.abs(batch[field].permute(0, 2, 3, 1).numpy() - np.array(truth, int)).mean()
            )
    audit.recipe = case.recipe
    checks += audit.probe(0) if case.probed else []
    decode = loader.decoding(data.take(range(3)), case.recipe)
    sizes = folder_bytes(folder / "whole/copy"), loader.expected_bytes(data)
    return Outcome(checks, *sizes, decode and list(decode(2)[0].shape), float(max(errors)))


def compile_only_with_every_step(loader, recipe):
    """Each compilation costs seconds, and FFCV can run the same operators as plain Python."""
    from ffcv.pipeline.compiler import Compiler

    def epochs(copy, feed):
        Compiler.set_enabled(bool(recipe.steps) and feed.recipe.steps == recipe.steps)
        return type(loader).epochs(loader, copy, feed)

    loader.epochs = epochs


def running():
    threads = {thread.name for thread in threading.enumerate()}
    return threads | {f"process {child.pid}" for child in psutil.Process().children(recursive=True)}

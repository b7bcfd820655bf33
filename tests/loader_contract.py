"""Jobs for the contract suite. Libraries stay out of pytest: Deep Lake phones home at exit."""

import hashlib
import multiprocessing
import os
import shutil
import threading
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import replace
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
from loaderbench.images.decoders import decoder_for
from loaderbench.jobs.job import Job
from loaderbench.recipe import Recipe, Resize
from loaderbench.records import Check

# Idle threads that fsspec, tqdm and the S3 client start once, and keep for whoever uses them next.
ONE_A_PROCESS = {"fsspecIO", "asyncio_0", "tqdm_monitor", "loaderbench-s3"}
GRAINS_POOL = ("(worker)", "(_handle_workers)", "(_handle_tasks)", "(_handle_results)")  # likewise


class Delivery(msgspec.Struct):
    ids: list[list[int]]
    labels: list[list[int]]
    sizes: list[list[int]]
    digests: list[dict[int, str]]
    forms: set[str]
    kept_files: int
    left_running: list[str]


class Deliver(Job[Delivery], frozen=True):
    """Reads whole epochs, and then leaves one early.

    It first prepares a copy and moves it to `folder/moved`, unless it is to read that copy's
    upload at `remote`.
    """

    spec: str
    data: str
    recipe: Recipe
    batch_size: int
    epochs: int
    folder: str
    remote: str | None = None
    variables: dict[str, str] = {}  # noqa: RUF012
    compiled: bool = True  # concerns the plain spec "ffcv" alone

    def run(self, link):
        return self.as_rank(link.scratch, 0, 1)

    def as_rank(self, scratch, rank, ranks):
        from loaderbench.loaders import webdataset
        from loaderbench.trial.measure import seed_everything

        os.environ.update(self.variables)
        loader = imported(self.spec)
        if self.spec == "ffcv" and not self.compiled:
            set_compiling(False)
        webdataset.PIECE_BYTES = 50_000  # so that even these shards come in several
        data, first = Dataset.load(self.data), Path(self.folder, "first")
        if not self.remote and rank == 0:
            first.mkdir()
            write_copy(loader, data, first)
            shutil.move(first, Path(self.folder, "moved"))
        if ranks > 1:
            join_ranks(scratch / "store", rank, ranks)
        copy = open_copy(Path(self.folder, "moved"), data)
        stored = b"".join(Path(file).read_bytes() for file in files_in(copy.location))
        kept = sum(holds(stored, data[index]["image"]) for index in range(0, len(data), 16))
        copy = replace(copy, location=self.remote or copy.location)

        before = running()
        feed = Feed(self.batch_size, 7, self.recipe, "cpu", scratch, rank, ranks)
        seed_everything(feed.own_seed)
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
        if ranks == 1:
            np.save(Path(self.folder, "pixels.npy"), [pixels[index] for index in sorted(pixels)])
        next(iter(next(epochs)))
        epochs.close()
        deadline = time.monotonic() + 2
        while running() - before and time.monotonic() < deadline:
            time.sleep(0.02)
        found.left_running = sorted(running() - before)
        return found


class TwoRanks(Job[list[Delivery]], frozen=True):
    """Forked, which spares each rank the import of torch that torchrun would cost it."""

    deliver: Deliver

    def run(self, link):
        pool = ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
        ranks = [pool.submit(self.deliver.as_rank, link.scratch, rank, 2) for rank in (0, 1)]
        for done in as_completed(ranks):
            done.result()  # A failure must not wait for the other rank, which may wait for it.
        return [rank.result() for rank in ranks]


def join_ranks(store, rank, ranks):
    """Returns once every rank has come."""
    from torch import distributed

    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "GLOO_SOCKET_IFNAME": "lo"}
    os.environ |= {"WORLD_SIZE": str(ranks), "LOCAL_WORLD_SIZE": str(ranks)}
    distributed.init_process_group("gloo", store.as_uri(), rank=rank, world_size=ranks)


def holds(stored, file):
    """A format may put a header of its own in the midst of a file."""
    return file[: len(file) // 2] in stored or file[len(file) // 2 :] in stored


class Prepare(Job[None], frozen=True):
    spec: str
    folder: str  # holds the Dataset `train`

    def run(self, link):
        write_copy(imported(self.spec), Dataset.load(f"{self.folder}/train"), Path(self.folder))


class RemoteErrors(Job[dict[str, float]], frozen=True):
    """`batch_errors` of the first batch from the upload of what `Prepare` wrote."""

    spec: str
    folder: str
    remote: str
    variables: dict[str, str]

    def run(self, link):
        os.environ.update(self.variables)
        data = Dataset.load(f"{self.folder}/train")
        copy = replace(open_copy(self.folder, data), location=self.remote)
        return batch_errors(imported(self.spec), data, copy, Recipe(Resize(16)), link.scratch)


def imported(spec):
    loader = plugins.make_loader(specs.parse(spec))
    loader.import_library()
    return loader


class Case(msgspec.Struct):
    options: dict[str, Any]
    data: str
    recipe: Recipe
    probed: bool = False


class Outcome(msgspec.Struct):
    checks: list[Check]
    disk_bytes: int
    expected_bytes: int
    decoding_error: float | None
    error: float


class AuditCases(Job[dict[str, dict[str, Outcome]]], frozen=True):
    """Many audits for the price of one import of torch."""

    names: list[str]
    cases: dict[str, Case]

    def run(self, link):
        from loaderbench.audit import probe
        from loaderbench.loaders import ffcv

        ffcv.FEWEST_PIXELS = 0
        probe.HOLD_S, probe.PINNED_EPOCHS, probe.RANDOM_EPOCHS = 0.01, 1, 2
        found = {name: {} for name in self.names}
        for name, outcomes in found.items():
            for key, case in self.cases.items():
                outcomes[key] = audited(name, case, link.scratch / name / key)
                link.progress()
        return found


def audited(name, case, folder):
    from auditing import Audit

    # Forking workers is most of what the cases without a probe would cost.
    cls = plugins.find_loader(name)
    fewest = int(cls(workers=0).unsupported(case.recipe, 1) is not None)
    loader = cls(workers=2 if case.probed else fewest, **case.options)
    loader.import_library()
    if name == "ffcv":
        compile_only_with_every_step(loader, case.recipe)
    data = Dataset.load(case.data)
    if case.probed:
        audit = Audit(loader, data, folder, recipe=case.recipe)
        checks = audit.probe(0) + ([] if data.images else audit.full_size(0))
    else:
        (folder / "whole").mkdir(parents=True)
        write_copy(loader, data, folder / "whole")
        checks = []
    decoding_error = None
    if decode := loader.decoding(data.take(range(3)), case.recipe):
        truth = decoder_for("pil", case.recipe)(data[2]["Photo"])
        decoding_error = float(np.abs(truth.astype(int) - decode(2)[0]).mean())
    sizes = folder_bytes(folder / "whole/copy"), loader.expected_bytes(data)
    copy = open_copy(folder / "whole", data)
    errors = batch_errors(loader, data, copy, case.recipe.pinned(), folder)
    return Outcome(checks, *sizes, decoding_error, max(errors.values()))


def batch_errors(loader, data, copy, recipe, folder):
    """Each field's mean distance from the source, in the first batch."""
    from loaderbench.images.batches import Batcher

    feed = Feed(8, 0, recipe, "cpu", folder)
    with closing(loader.epochs(copy, feed)) as epochs:
        batch = next(iter(next(epochs)))
        truth = Batcher(data.schema, recipe, "pil")(data.columns(batch["id"].tolist()))
        gaps = {n: np.asarray(batch[n]).astype(float) - np.asarray(truth[n]) for n in truth}
        return {name: float(np.nanmean(np.abs(gap))) for name, gap in gaps.items()}


def compile_only_with_every_step(loader, recipe):
    def epochs(copy, feed):
        set_compiling(bool(recipe.steps) and feed.recipe.steps == recipe.steps)
        return type(loader).epochs(loader, copy, feed)

    loader.epochs = epochs


def set_compiling(on):
    """Each compilation costs seconds, and FFCV can run the same operators as plain Python."""
    from ffcv.pipeline.compiler import Compiler

    Compiler.set_enabled(on)


def running():
    threads = {thread.name for thread in threading.enumerate()} - ONE_A_PROCESS
    threads = {name for name in threads if not name.endswith(GRAINS_POOL)}
    children = psutil.Process().children(recursive=True)
    return threads | {f"process {child.pid}" for child in children if not is_tracker(child)}


def is_tracker(process):
    """Python's own keeper of shared memory, which lasts as long as its parent."""
    with suppress(psutil.Error):
        return "resource_tracker" in "".join(process.cmdline())

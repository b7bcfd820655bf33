"""Setting a trial up off the clock, and then running it."""

import contextlib
import dataclasses
import math
import os
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from platformdirs import user_cache_dir

from loaderbench import plugins
from loaderbench.audit.ranks import check_trial
from loaderbench.contracts import Batch, Copy, Feed, Loader, ReadAhead
from loaderbench.data.copies import open_copy
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.images.batches import rows_of
from loaderbench.jobs.job import Link
from loaderbench.records import Timing
from loaderbench.trial import feeders, loop
from loaderbench.trial.device import device_named
from loaderbench.trial.inference import mean_latency_s
from loaderbench.trial.job import Measured, TrialJob, step_seconds
from loaderbench.trial.ledger import Ledger
from loaderbench.trial.probe import Probe
from loaderbench.trial.steps import EmulatedStep, ModelStep, Step
from loaderbench.trial.team import Ranks, Team, Turn
from loaderbench.trial.validation import load_validation

WARM_UP_STEPS = 3


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def close(epochs: Iterator[Any]) -> None:
    getattr(epochs, "close", lambda: None)()


class Measurement:
    """Making one does all that comes before the clock: imports, the model, warming its kernels."""

    def __init__(self, job: TrialJob, link: Link) -> None:
        self._job, self._link = job, link
        bench = job.bench
        self._team = team = Ranks(bench.device) if job.ranks > 1 else Team()
        self._workload = plugins.make_workload(bench.workload)
        if self._workload.compile:  # Its default is under TMPDIR, which goes with each trial.
            os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", user_cache_dir("torchinductor"))
        (link.scratch / "feed").mkdir(exist_ok=True)
        self._feed = Feed(
            self._workload.batch_size,
            job.seed,
            self._workload.recipe(True),
            bench.device,
            link.scratch / "feed",
            team.rank,
            team.size,
        )
        self._data = Dataset.load(Path(bench.scan, "train")) if bench.scan else None
        self._workers, self._read_ahead = usable_cores(), ReadAhead()
        self._epoch_samples = 0.0  # unknown
        self._pads, self._versions = False, plugins.core_versions()
        self._open = self._feeder()
        self._own_threads()
        self._device = device_named(bench.device)
        self._validation = self._load_validation()
        with link.patient() if self._workload.compile else contextlib.nullcontext():
            self._step = self._warm_step()

    def run(self) -> Measured:
        job, link, data, team = self._job, self._link, self._data, self._team
        file = link.scratch / f"ledger-{team.rank}"
        ledger = Ledger(data, file) if job.audited and data else None
        timed = self._timed()
        seed_everything(self._feed.own_seed)
        clock = loop.Clock(link, self._step.busy_s, team, remote=bool(job.remote))
        epochs = iter(self._open())
        watched: Iterator[Iterable[Any]] = ledger.watch(epochs) if ledger else epochs
        if isinstance(team, Ranks):
            watched = (team.turns(batches, self._samples_in) for batches in watched)
        timing = timed(watched, clock)
        close(epochs)
        # A probe may ask for one more epoch out of turn, which no loader has to get right.
        ranks = team.gather(ledger.epochs()[: len(timing.epoch_ends_s) + 1] if ledger else [])
        checks = []
        if ledger and data and ranks:
            checks = check_trial(ranks, data, self._feed.batch_size, self._workers, self._pads)
        inference_s = self._inference_s() if job.inference else None
        return Measured(timing, checks, inference_s, self._versions)

    def _timed(self) -> Callable[[Iterator[Iterable[Any]], loop.Clock], Timing]:
        consume, link, feed = self._consumer(), self._link, self._feed
        if self._job.goal != "probe":
            goal = self._goal()
            return lambda epochs, clock: loop.run_loop(epochs, consume, goal, clock, link)
        return lambda epochs, clock: Probe(
            epochs=epochs,
            consume=consume,
            score=self._score if self._validation else None,
            clock=clock,
            progress=link.progress,
            epoch_samples=int(self._epoch_samples),
            batch_size=feed.batch_size,
            workers=self._workers,
            read_ahead=self._read_ahead,
            length_s=self._job.bench.window_s,
        ).run()

    def _score(self) -> float:
        assert isinstance(self._step, ModelStep)
        return self._step.score(self._validation, self._link.progress)

    def _inference_s(self) -> float:
        assert isinstance(self._step, ModelStep) and self._job.bench.scan
        items = Dataset.load(Path(self._job.bench.scan, "validation"))
        with self._link.patient():  # A compiled model is compiled again for a batch of one.
            return mean_latency_s(self._step, items, self._workload.recipe(False))

    def _feeder(self) -> Callable[[], Iterator[Iterable[Any]]]:
        """A function that opens what feeds the trial."""
        job, feed, data = self._job, self._feed, self._data
        if job.feeder == "ceiling":
            self._workers, self._epoch_samples = 0, feeders.ENDLESS
            batch = feeders.sample_batch(data, feed)
            return lambda: feeders.replay(batch)
        if job.feeder == "reference":
            assert data
            return lambda: feeders.reference(data, feed, self._team.local_size)
        assert job.loader
        if job.feeder == "pipeline":
            make = plugins.make_pipeline(job.loader)
            return lambda: feeders.pipeline(make)
        assert data and job.copy
        loader = plugins.make_loader(job.loader)
        loader.import_library()
        loader.import_steps(feed.recipe)
        self._workers, self._epoch_samples = loader.workers, len(data)
        self._read_ahead, self._pads = loader.read_ahead(), loader.pads
        self._versions |= plugins.library_versions(type(loader))
        copy = open_copy(job.copy, data)
        if job.remote:
            return self._remote_feeder(loader, dataclasses.replace(copy, location=job.remote))
        return lambda: loader.epochs(copy, feed)

    def _remote_feeder(self, loader: Loader, copy: Copy) -> Callable[[], Iterator[Iterable[Any]]]:
        from loaderbench.storage import client

        client.import_client()
        if loader.streams:
            loader.import_remote()
            return lambda: loader.epochs(copy, self._feed)
        folder = self._link.scratch / "copy"

        def download_first() -> Iterator[Iterable[Batch]]:
            if self._team.local_rank == 0:
                folder.mkdir()
                client.download(copy, folder, self._link.progress)
            self._team.meet()
            return loader.epochs(dataclasses.replace(copy, location=str(folder)), self._feed)

        return download_first

    def _own_threads(self) -> None:
        if torch.get_num_threads() != self._job.bench.model_threads:
            torch.set_num_threads(self._job.bench.model_threads)

    def _load_validation(self) -> Batch:
        folder = self._job.bench.validation
        whole = load_validation(folder) if folder and not self._team.rank else {}
        return {name: self._device.keep(tensor) for name, tensor in whole.items()}

    def _warm_step(self) -> Step:
        bench, batch_size = self._job.bench, self._feed.batch_size
        if seconds := step_seconds(bench.step):
            full = batch_size if bench.step_scales or self._job.feeder != "pipeline" else None
            return EmulatedStep(self._device, seconds, full)
        if bench.step == "none":
            return Step(self._device)
        assert bench.data
        # A throwaway model warms the kernels, so the real one starts from its seeded weights.
        spare = ModelStep(self._device, self._workload, bench.data, self._job.seed)
        self._blank = blank = feeders.sample_batch(self._data, self._feed)
        for _ in range(WARM_UP_STEPS):
            spare(blank, batch_size)
        # Each new shape costs the kernels a plan.
        if last := math.ceil(bench.data.train / self._team.size) % batch_size:
            spare(rows_of(blank, 0, last), last)
        # Having seen several widths, the compiler makes one program for all.
        if self._workload.compile and self._data and self._data.ragged:
            for start in range(min(WARM_UP_STEPS, batch_size // 2)):
                spare(rows_of(blank, 2 * start, 2 * start + 2), 2)
        if self._validation:
            spare.warm_evaluation(self._validation)
        unused = self._team.size > 1 and spare.has_unused_parameters(blank)
        self._device.reset()
        del spare
        step = ModelStep(self._device, self._workload, bench.data, self._job.seed)
        if self._team.size > 1:
            step.distribute(unused)
        return step

    def _samples_in(self, batch: Any) -> int:
        return feeders.samples_in(batch) if self._job.feeder == "pipeline" else len(batch["id"])

    def _consumer(self) -> Callable[[Any], int]:
        step, own_threads, ranks = self._step, self._own_threads, self._team.size
        known = self._job.feeder != "pipeline"

        def consume(batch: Any) -> int:
            if known:
                own_threads()  # FFCV sets torch's thread count to its own at every epoch.
            count = self._samples_in(batch)
            step(batch if known else {}, count)
            return count

        def take_turn(turn: Turn) -> int:
            if isinstance(step, ModelStep):
                own_threads()
                # A rank without a batch still takes part in the exchange of gradients.
                step(turn.batch or self._blank, turn.total, turn.own * ranks / turn.total)
            elif turn.own:
                consume(turn.batch)
            return turn.total

        return take_turn if ranks > 1 else consume

    def _goal(self) -> loop.Goal:
        job, window_s = self._job, self._job.bench.window_s
        if job.goal == "steady":
            steady = loop.LaterEpochs if job.remote else loop.SteadyWindow
            return steady(window_s, self._epoch_samples, self._workers)
        if job.goal == "cold":
            return loop.FirstEpochs(1, loop.LONGEST_WINDOW * window_s, self._workers)
        if job.goal == "two epochs":
            return loop.FirstEpochs(2, math.inf, 1)
        assert self._data
        workload = self._workload
        return loop.ToScore(
            self._score, job.stop_score, len(self._data), workload.epochs, workload.lower_is_better
        )

"""The job behind a learning curve: training on shares of the data."""

from __future__ import annotations

import contextlib
import itertools
import math
from time import perf_counter
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from loaderbench.contracts import Batch, Workload
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset, Integers
from loaderbench.jobs.job import Job, Link
from loaderbench.trial.job import Bench
from loaderbench.trial.untimed import feed_for, model_step_for, open_bench

if TYPE_CHECKING:
    from loaderbench.trial.steps import ModelStep

PARTS, LEAST_IN_A_PART = 10, 5
# Shares of the schedule. The best score counts, since a small share's loss rises as it overfits.
SCORED_AT = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


class Share(msgspec.Struct, frozen=True):
    samples: int
    seed: int
    key: str  # in the cache


class Trained(msgspec.Struct, frozen=True):
    """`parts` are the scores on every tenth validation sample, from each start."""

    score: float
    parts: list[float]
    seconds: float


def balanced_order(data: Dataset, seed: int) -> Integers:
    """A shuffle of which every beginning has the classes in the whole's proportions."""
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(data))
    if "label" not in data.integers:
        return shuffled
    labels = data.integers["label"][shuffled]
    counts = np.unique(labels, return_counts=True)[1]
    places = np.concatenate([(np.arange(count) + rng.random()) / count for count in counts])
    return shuffled[np.argsort(labels, kind="stable")][np.argsort(places)]


class TrainShares(Job[list[Trained]], frozen=True):
    """Each is cached as it ends, so an interrupted curve goes on where it stopped."""

    bench: Bench
    shares: list[Share]
    cache: Cache

    def run(self, link: Link) -> list[Trained]:
        workload, data = open_bench(self.bench, link)

        def trained(number: int, share: Share) -> Trained:
            label = f"{self.bench.workload.text} trained on {share.samples:,} samples"
            stage = f"{number} of {len(self.shares)}, on {share.samples:,} samples"
            return self.cache.get(
                share.key, label, Trained, lambda _: self._train(workload, data, share, link, stage)
            )

        return list(itertools.starmap(trained, enumerate(self.shares, 1)))

    def _train(
        self, workload: Workload, data: Dataset, share: Share, link: Link, stage: str
    ) -> Trained:
        from loaderbench.trial import feeders
        from loaderbench.trial.measure import seed_everything
        from loaderbench.trial.validation import load_validation

        assert self.bench.validation
        began, step = perf_counter(), model_step_for(self.bench, workload, share.seed)
        whole = load_validation(self.bench.validation)
        validation = {name: step.device.keep(tensor) for name, tensor in whole.items()}
        # Repeated to the whole data's length, a share gets the same steps and the same schedule.
        chosen = np.resize(balanced_order(data, share.seed)[: share.samples], len(data))
        feed = feed_for(self.bench, workload, share.seed, link)
        due = [math.ceil(at * workload.epochs * len(data)) for at in SCORED_AT]
        seed_everything(share.seed)
        samples, scored = 0, []
        epochs = feeders.reference(data.take(chosen), feed)
        with contextlib.closing(epochs):  # type: ignore[type-var]
            for batch in itertools.chain.from_iterable(epochs):
                step(batch, len(batch["id"]))
                samples += len(batch["id"])
                link.progress(stage)
                if samples >= due[0]:
                    step.busy_s()  # raises if the training has diverged
                    scored.append((step.score(validation), _part_scores(step, validation)))
                    if not (due := [at for at in due if at > samples]):
                        break
        best = min if workload.lower_is_better else max
        return Trained(*best(scored, key=lambda pair: pair[0]), perf_counter() - began)


def _part_scores(step: ModelStep, validation: Batch) -> list[float]:
    from loaderbench.trial.steps import Diverged

    count = min(PARTS, len(validation["id"]) // LEAST_IN_A_PART)
    parts = ({name: rows[at::count] for name, rows in validation.items()} for at in range(count))
    try:
        return [step.score(part) for part in parts]
    except Diverged:  # So few samples may have no score.
        return []

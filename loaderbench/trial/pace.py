"""A rough pace of training, from a step or two, for saying up front that a run will be long."""

import time
from pathlib import Path

from loaderbench import plugins
from loaderbench.contracts import Feed
from loaderbench.dataset import Dataset
from loaderbench.host import usable_cores
from loaderbench.jobs.job import Job, Link
from loaderbench.records import EVALUATIONS_AN_EPOCH
from loaderbench.trial.job import Bench

FORWARD_SHARE = 1 / 3  # of a training step
DECODED = 8


class PaceJob(Job[float], frozen=True):
    """Seconds an epoch, with its evaluations."""

    bench: Bench

    def run(self, link: Link) -> float:
        bench = self.bench
        with link.importing(gpu=bench.device == "cuda"):
            import torch

            from loaderbench.images.batches import Batcher
            from loaderbench.trial.device import device_named
            from loaderbench.trial.feeders import sample_batch
            from loaderbench.trial.steps import ModelStep

        assert bench.data and bench.scan
        workload, data = (
            plugins.make_workload(bench.workload),
            Dataset.load(Path(bench.scan, "train")),
        )
        workload.compile = False  # That alone can take minutes.
        size, recipe = workload.batch_size, workload.recipe(training=True)
        torch.set_num_threads(bench.model_threads)
        step = ModelStep(device_named(bench.device), workload, bench.data, 0)
        batch = sample_batch(data, Feed(size, 0, recipe, bench.device, link.scratch))
        for _ in range(2):  # The first warms the kernels.
            step.device.reset()
            step(batch, size)
        sample_s = step.device.busy_s() / size

        batcher, few = Batcher(data.schema, recipe), range(0, len(data), 1 + len(data) // DECODED)
        for _ in range(2):
            began = time.perf_counter()
            batcher(data.columns(few))
        decode_s = (time.perf_counter() - began) / len(few) / usable_cores()
        evaluated = EVALUATIONS_AN_EPOCH * bench.data.validation
        return len(data) * max(sample_s, decode_s) + evaluated * FORWARD_SHARE * sample_s

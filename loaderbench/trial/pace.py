"""What a step of training takes: roughly, to warn of a long run, or in full, for a projection."""

import time

import msgspec

from loaderbench.host import usable_cores
from loaderbench.jobs.job import Job, Link
from loaderbench.records import EVALUATIONS_AN_EPOCH
from loaderbench.trial.job import Bench
from loaderbench.trial.untimed import feed_for, model_step_for, open_bench

FORWARD_SHARE = 1 / 3  # of a training step
DECODED = 8


class PaceJob(Job[float], frozen=True):
    """Seconds an epoch, with its evaluations."""

    bench: Bench

    def run(self, link: Link) -> float:
        bench = self.bench
        workload, data = open_bench(bench, link)
        from loaderbench.images.batches import Batcher
        from loaderbench.trial.feeders import sample_batch

        assert bench.data
        workload.compile = False  # That alone can take minutes.
        size, recipe = workload.batch_size, workload.recipe(training=True)
        step = model_step_for(bench, workload, 0)
        batch = sample_batch(data, feed_for(bench, workload, 0, link))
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


class StepCost(msgspec.Struct, frozen=True):
    parameters: int
    flops: int
    bytes_accessed: int
    memory_bytes: int
    step_s: float


class CostStep(Job[StepCost], frozen=True):
    bench: Bench

    def run(self, link: Link) -> StepCost:
        workload, data = open_bench(self.bench, link)
        from loaderbench.trial import feeders, step_cost

        model_step = model_step_for(self.bench, workload, 0)
        batch = feeders.sample_batch(data, feed_for(self.bench, workload, 0, link))

        def step() -> None:
            model_step(batch, workload.batch_size)
            link.progress()

        step_s = step_cost.time_step(step, model_step.device)
        parameters = sum(weights.numel() for weights in model_step.model.parameters())
        return StepCost(
            parameters, step_cost.count_flops(step), *step_cost.count_bytes(step), step_s
        )

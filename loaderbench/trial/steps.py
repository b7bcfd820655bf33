"""What consumes a batch: the model, an emulated accelerator, or nothing."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import SupportsFloat, cast

import torch
from torch.nn.parallel import DistributedDataParallel

from loaderbench.contracts import Batch, Workload
from loaderbench.images.batches import rows_of
from loaderbench.records import DataFacts
from loaderbench.trial.device import Cpu


class Diverged(Exception):
    pass


class Step:
    """Takes the batch to the device, and does nothing with it."""

    def __init__(self, device: Cpu) -> None:
        self.device = device

    def __call__(self, batch: Batch, count: int) -> None:
        self.device.put(batch)
        self.device.release()

    def busy_s(self) -> float:
        """Wait until the work so far is done, and return the time that it took."""
        return 0.0


class EmulatedStep(Step):
    """Takes a set time and no CPU. A short batch takes less.

    As with a GPU, the host fetches the next batch meanwhile, and then sleeps until its turn.
    """

    def __init__(self, device: Cpu, seconds: float, batch_size: int | None) -> None:
        super().__init__(device)
        self._seconds, self._batch_size = seconds, batch_size
        self._busy_s = self._free_at = 0.0

    def __call__(self, batch: Batch, count: int) -> None:
        super().__call__(batch, count)
        now, takes_s = time.perf_counter(), self._seconds * count / (self._batch_size or count)
        begins = max(now, self._free_at)
        self._free_at = begins + takes_s
        self._busy_s += takes_s
        time.sleep(begins - now)

    def busy_s(self) -> float:
        time.sleep(max(0, self._free_at - time.perf_counter()))
        return self._busy_s


class _Loss(torch.nn.Module):
    """What DistributedDataParallel wraps, so that a workload is always handed its own model."""

    def __init__(self, workload: Workload, model: torch.nn.Module) -> None:
        super().__init__()
        self.workload, self.model = workload, model

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.workload.loss(self.model, batch)


class ModelStep(Step):
    def __init__(self, device: Cpu, workload: Workload, data: DataFacts, seed: int) -> None:
        super().__init__(device)
        torch.manual_seed(seed)
        self.model = workload.build_model(data).to(device.name)
        if all(tensor.ndim < 5 for tensor in (*self.model.parameters(), *self.model.buffers())):
            self.model.to(memory_format=torch.channels_last)
        self._workload = workload
        mixed = (
            device.name == "cuda" if workload.precision == "auto" else workload.precision == "mixed"
        )
        self._half = device.half if mixed else None
        self._optimizer = workload.build_optimizer(self.model)
        if workload.compile:  # Module.compile leaves a plain Sequential alone in torch 2.11.
            self.model = cast(torch.nn.Module, torch.compile(self.model))
        self._scaler = torch.amp.GradScaler(device.name, enabled=self._half is torch.float16)
        self._schedule_samples = workload.epochs * data.train
        self._samples = 0
        self._loss = torch.zeros(())
        self._loss_of: torch.nn.Module = _Loss(workload, self.model)

    def has_unused_parameters(self, batch: Batch) -> bool:
        with self._autocast():
            self._loss_of(self.device.put(batch)).backward()
        return any(p.requires_grad and p.grad is None for p in self.model.parameters())

    def distribute(self, unused_parameters: bool) -> None:
        self._loss_of = DistributedDataParallel(
            self._loss_of, find_unused_parameters=unused_parameters, gradient_as_bucket_view=True
        )

    def __call__(self, batch: Batch, count: int, weight: float = 1) -> None:
        """With ranks, `count` is of all, and `weight` is this one's batch over their mean."""
        batch = self.device.put(batch)
        self.device.begin()
        # Batch normalisation refuses one sample; twice it gives the same mean loss.
        if len(batch["id"]) == 1:
            batch = {name: torch.cat([tensor, tensor]) for name, tensor in batch.items()}
        # A throughput trial may outlast the schedule, which then starts again.
        rate = self._workload.learning_rate(self._samples / self._schedule_samples % 1)
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        with self._autocast():
            loss = self._loss_of(batch)
        self._scaler.scale(loss if weight == 1 else loss * weight).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        self._loss = loss.detach()
        self._samples += count
        self.device.end()
        self.device.release()

    def busy_s(self) -> float:
        busy_s = self.device.busy_s()
        if not math.isfinite(loss := float(self._loss)):
            raise Diverged(f"the loss is {'NaN' if math.isnan(loss) else loss}: training diverged")
        return busy_s

    def score(self, validation: Batch, progress: Callable[[], None] = lambda: None) -> float:
        self.model.eval()
        with torch.no_grad(), self._autocast():
            score = self._workload.score(self.model, self._batches(validation, progress))
        self.model.train()
        if not isinstance(score, SupportsFloat):
            raise TypeError(f"the workload's score() must return a number, not {score!r:.50}")
        if not math.isfinite(score):
            raise Diverged(f"the score is {score}: training diverged")
        return float(score)

    def warm_evaluation(self, validation: Batch) -> None:
        """Score one batch of each size that an evaluation has."""
        size = self._workload.batch_size
        count = size + len(validation["id"]) % size
        with contextlib.suppress(Diverged):  # So few samples may have no score.
            self.score(rows_of(validation, 0, count))

    def answer(self, batch: Batch) -> None:
        with torch.no_grad(), self._autocast():
            self._workload.answer(self.model, self.device.put(batch))
        self.device.finish()

    def _batches(self, whole: Batch, progress: Callable[[], None]) -> Iterator[Batch]:
        size = self._workload.batch_size
        for start in range(0, len(whole["id"]), size):
            progress()
            yield self.device.put(rows_of(whole, start, start + size))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.name, self._half, enabled=self._half is not None)

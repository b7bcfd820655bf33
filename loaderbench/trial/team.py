"""The ranks of a trial, which keep one clock and take their steps together."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

import torch
import torch.distributed as dist

T = TypeVar("T")

NEVER = timedelta(days=30)  # `--timeout` ends a trial that hangs.


class Turn(NamedTuple):
    """One step. A rank whose share of the epoch has run out has no batch."""

    batch: Any | None
    own: int
    total: int  # samples, over all ranks


class Team:
    """A team of one."""

    rank = local_rank = 0
    size = local_size = 1

    def now(self) -> float:
        """The first rank's time. Every rank must ask, so all decide alike."""
        return perf_counter()

    def lately(self) -> float:
        """The same, but perhaps a step old, which spares an exchange."""
        return perf_counter()

    def meet(self) -> None:
        """Wait for every rank."""

    def from_first(self, compute: Callable[[], float]) -> float:
        return compute()

    def gather(self, own: T) -> list[T]:
        """Every rank's value at the first rank, and nothing at the others. The last exchange."""
        return [own]


class Ranks(Team):
    """One of the processes that torchrun started. They agree over gloo, so no GPU is waited for."""

    def __init__(self, device: str) -> None:
        self.local_rank = int(os.environ["LOCAL_RANK"])
        self.local_size = int(os.environ["LOCAL_WORLD_SIZE"])
        if device == "cuda":
            torch.cuda.set_device(self.local_rank)
        dist.init_process_group("nccl" if device == "cuda" else "gloo", timeout=NEVER)
        self._group: Any = dist.new_group(backend="gloo", timeout=NEVER)
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.meet()

    def _sum(self, value: float) -> float:
        pair = torch.tensor([value, 0 if self.rank else perf_counter()], dtype=torch.float64)
        dist.all_reduce(pair, group=self._group)
        total, self._time = pair.tolist()
        return float(total)

    def now(self) -> float:
        self.meet()
        return self.lately()

    def lately(self) -> float:
        return float(self._time)

    def meet(self) -> None:
        self._sum(0)

    def from_first(self, compute: Callable[[], float]) -> float:
        return self._sum(0 if self.rank else compute())

    def gather(self, own: T) -> list[T]:
        found: list[Any] = [] if self.rank else [None] * self.size
        dist.gather_object(own, found or None, dst=0, group=self._group)
        # No rank may leave before the first has it all. Once one has left, this may fail.
        with contextlib.suppress(RuntimeError):
            self.meet()
        return found

    def turns(self, batches: Iterable[Any], count: Callable[[Any], int]) -> Iterator[Turn]:
        """An epoch that lasts as long as the longest share, so that uneven ones never hang."""
        for batch in batches:
            if own := count(batch):
                yield Turn(batch, own, int(self._sum(own)))
        while total := int(self._sum(0)):
            yield Turn(None, 0, total)

"""The CPU and the GPU behind one interface: moving batches there, and timing the work done."""

from collections import deque
from time import perf_counter

import torch

from loaderbench.contracts import Batch


class Cpu:
    name = "cpu"
    half = torch.bfloat16  # the type of mixed precision

    def __init__(self) -> None:
        self._busy_s = 0.0
        self._began = 0.0

    def put(self, batch: Batch) -> Batch:
        return batch

    def release(self) -> None:
        """Return once the loader may reuse the memory of the last batch that was `put`."""

    def keep(self, tensor: torch.Tensor) -> torch.Tensor:
        """Hold a tensor on the device for the whole trial, if there is room."""
        return tensor

    def begin(self) -> None:
        self._began = perf_counter()

    def end(self) -> None:
        self._busy_s += perf_counter() - self._began

    def busy_s(self) -> float:
        """Wait for all the work so far, and return the time between each `begin` and `end`."""
        return self._busy_s

    def finish(self) -> None:
        """Wait for all the work so far, timed or not."""

    def reset(self) -> None:
        self.busy_s()
        self._busy_s = 0.0


class Cuda(Cpu):
    """Copies run on a stream of their own, while the GPU still computes earlier steps."""

    name = "cuda"

    def __init__(self) -> None:
        super().__init__()
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        self.half = torch.bfloat16 if native else torch.float16
        self._copies = torch.cuda.Stream()
        self._copied = torch.cuda.Event(blocking=True)  # Sleeps, so waiting is not CPU time.
        self._spans: deque[tuple[torch.cuda.Event, torch.cuda.Event]] = deque()

    def put(self, batch: Batch) -> Batch:
        compute = torch.cuda.current_stream()
        with torch.cuda.stream(self._copies):
            moved = {name: tensor.to("cuda", non_blocking=True) for name, tensor in batch.items()}
            self._copied.record()
        compute.wait_event(self._copied)
        for tensor in moved.values():
            tensor.record_stream(compute)  # or the next copy could be given this memory
        if own := {name: tensor.clone() for name, tensor in batch.items() if tensor.is_cuda}:
            self._copied.record()  # The loader may refill these on its own stream, once released.
        return moved | own

    def release(self) -> None:
        self._copied.synchronize()  # the copy alone, never the step

    def keep(self, tensor: torch.Tensor) -> torch.Tensor:
        free, _ = torch.cuda.mem_get_info()
        return tensor.cuda() if tensor.nbytes < free / 4 else tensor

    def begin(self) -> None:
        began = torch.cuda.Event(enable_timing=True)
        self._spans.append((began, torch.cuda.Event(enable_timing=True, blocking=True)))
        began.record()

    def end(self) -> None:
        self._spans[-1][1].record()
        self._add_finished()

    def busy_s(self) -> float:
        if self._spans:
            self._spans[-1][1].synchronize()
        self._add_finished()
        return self._busy_s

    def finish(self) -> None:
        torch.cuda.synchronize()

    def _add_finished(self) -> None:
        while self._spans and self._spans[0][1].query():
            began, ended = self._spans.popleft()
            self._busy_s += began.elapsed_time(ended) / 1000


def device_named(name: str) -> Cpu:
    return Cuda() if name == "cuda" else Cpu()

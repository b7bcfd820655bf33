"""Counting what one training step takes: FLOPs, bytes accessed, memory and time."""

import math
import weakref
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from loaderbench.trial.device import Cpu

WARM_UP_STEPS = 3
LEAST_TIMED_S, LEAST_TIMED_STEPS = 1.0, 3
# These read from their first argument only what they return.
_LOOK_UPS = ("embedding", "index", "index_select", "gather")


def count_flops(step: Callable[[], object]) -> int:
    """Of matrix products, convolutions and attention, at two for a multiply-add."""
    formulas = {torch.ops.aten.convolution_backward: _convolution_backward}
    counter = FlopCounterMode(display=False, custom_mapping=formulas)
    # The counter has no formula for the CPU's fused attention, and would count it as nothing.
    with torch.compiler.set_stance("force_eager"), sdpa_kernel(SDPBackend.MATH), counter:
        step()
    return counter.get_total_flops()


def _convolution_backward(
    outputs: Sequence[int], inputs: Sequence[int], weights: Sequence[int], *rest: Any, **_: Any
) -> int:
    """Each gradient costs one forward pass. torch's formula ignores groups for the weights'."""
    transposed, wanted = rest[4], rest[7]
    forward = 2 * math.prod(inputs if transposed else outputs) * math.prod(weights[1:])
    return forward * int(sum(wanted[:2]))


def count_bytes(step: Callable[[], object]) -> tuple[int, int]:
    """The bytes that the step's operators read and write, and the most that tensors hold."""
    with torch.compiler.set_stance("force_eager"), _Traffic() as traffic:
        step()  # By its end, the weights and the optimiser's state have all been seen.
        traffic.accessed = 0
        step()
    return traffic.accessed, traffic.peak


class _Traffic(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.accessed = self.peak = self._held = 0
        self._known: set[int] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        read, written = _tensors(args, kwargs), _tensors(output)
        for tensor in read + written:
            self._hold(tensor.untyped_storage())
        name = func.overloadpacket.__name__
        if func.is_view or name == "_unsafe_view" or "empty" in name:
            return output
        if name in _LOOK_UPS:
            read = read[1:] + written
        elif name.endswith("_like") or name.startswith("new_") or name in ("copy_", "fill_"):
            read = read[1:]
        if not written:  # A fused optimiser returns nothing.
            given = zip(func._schema.arguments, args, strict=False)
            written = _tensors([v for a, v in given if a.alias_info and a.alias_info.is_write])
        # A broadcast tensor is larger than its memory.
        self.accessed += sum(min(t.nbytes, t.untyped_storage().nbytes()) for t in read + written)
        return output

    def _hold(self, storage: torch.UntypedStorage) -> None:
        if id(storage) not in self._known:
            self._known.add(id(storage))
            self._held += storage.nbytes()
            self.peak = max(self.peak, self._held)
            weakref.finalize(storage, self._release, id(storage), storage.nbytes())

    def _release(self, key: int, size: int) -> None:
        self._known.remove(key)
        self._held -= size


def _tensors(*values: Any) -> list[torch.Tensor]:
    """A sparse tensor counts as its values."""
    leaves = (leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
    return [leaf._values() if leaf.is_sparse else leaf for leaf in leaves]


def time_step(step: Callable[[], object], device: Cpu) -> float:
    for _ in range(WARM_UP_STEPS):
        step()
    device.reset()
    began, steps = perf_counter(), 0
    while steps < LEAST_TIMED_STEPS or perf_counter() - began < LEAST_TIMED_S:
        step()
        steps += 1
    device.busy_s()
    return (perf_counter() - began) / steps

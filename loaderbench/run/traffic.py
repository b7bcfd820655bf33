"""A trial's reads from the bucket, as its gateway counts them."""

import time
from typing import TYPE_CHECKING

from loaderbench.records import Traffic, Transfer

if TYPE_CHECKING:
    from loaderbench.storage.gateway import Gateway, Totals


class TrafficMeter:
    def __init__(self, gateway: "Gateway") -> None:
        self._gateway = gateway
        self._marks: dict[str, tuple[float, Totals]] = {}
        self._epoch_ends: list[Transfer] = []
        self._seen_bytes = 0

    def marked(self, name: str) -> None:
        self._marks[name] = time.perf_counter(), self._gateway.totals()
        if name == "epoch":
            self._marks.setdefault("first epoch", self._marks[name])
            self._epoch_ends.append(self._transfer(name))

    def advanced(self) -> bool:
        before, self._seen_bytes = self._seen_bytes, self._gateway.totals().size_bytes
        return self._seen_bytes > before

    def traffic(self) -> Traffic:
        cores = self._cores("window", "close")
        first = self._cores("start", "first epoch") if self._epoch_ends else 0
        load = max(cores, first) / self._gateway.processes
        return Traffic(self._epoch_ends, self._transfer("close"), cores, load)

    def _cores(self, since: str, until: str) -> float:
        (began, first), (ended, last) = self._marks[since], self._marks[until]
        return max(0, last.cpu_s - first.cpu_s) / (ended - began)

    def _transfer(self, mark: str) -> Transfer:
        (began, first), (now, last) = self._marks["start"], self._marks[mark]
        size_bytes, requests = last.size_bytes - first.size_bytes, last.requests - first.requests
        return Transfer(round(now - began, 3), size_bytes, requests)

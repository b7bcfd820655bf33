"""Loaders whose delay, CPU burn and memory are known. They need no data."""

import mmap
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import Annotated

import numpy as np
import torch

from loaderbench import Loader, find_loader, option

MB = 10**6


def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


class Paced(Loader):
    """Makes a batch every `ms`, in a thread that runs up to `depth` batches ahead."""

    ms: float = 20
    start_ms: float = 0
    depth: int = 2

    def prepare(self, data, folder):
        (folder / "padding").write_bytes(bytes(1000))

    def epochs(self, copy, feed):
        size, count = feed.recipe.crop.size, feed.batch_size
        self.batch = {
            "id": torch.arange(count),
            "label": torch.arange(count) % 2,
            "image": torch.randint(256, (count, 3, size, size), dtype=torch.uint8),
        }
        self.opened = time.perf_counter()
        self.start()
        ready = queue.Queue(self.depth)
        threading.Thread(target=self.produce, args=(ready,), daemon=True).start()
        while True:
            yield (ready.get() for _ in range(copy.samples // count))

    def produce(self, ready):
        due = self.opened + self.start_ms / 1000
        while True:
            self.work()
            due += self.ms / 1000  # by deadlines, so that oversleeping does not add up
            time.sleep(max(0, due - time.perf_counter()))
            blocked = ready.full()
            ready.put(self.batch)
            due = time.perf_counter() if blocked else due

    def start(self):
        pass

    def work(self):
        pass


class Burns(Paced):
    """Uses `burn_ms` of CPU a batch: in a thread, or in a process that then exits."""

    burn_ms: float = 50
    where: str = "thread"

    def start(self):
        # From a small process, so that the cost of forking torch is not part of the planted burn.
        code = (
            "import os, sys, time\n"
            "for line in sys.stdin:\n"
            "    if os.fork() == 0:\n"
            f"        if {self.where == 'orphan'} and os.fork(): os._exit(0)\n"
            f"        while time.process_time() < {self.burn_ms / 1000}: pass\n"
            "        os._exit(0)\n"
            "    os.wait()\n"
        )
        self.spawner = subprocess.Popen(
            [sys.executable, "-S", "-c", code], stdin=subprocess.PIPE, bufsize=0
        )

    def work(self):
        if self.where == "thread":
            burn(self.burn_ms / 1000)
        else:
            self.spawner.stdin.write(b"\n")


class Holds(Paced):
    """Holds `own_mb`, and `shared_mb` that it and each of its workers all map."""

    own_mb: int = 0
    shared_mb: int = 0
    leak_mb: int = 0  # more, an epoch

    def start(self):
        # Shared from the start: moving it there would hold it twice for a moment, a true peak.
        shared = np.frombuffer(mmap.mmap(-1, max(1, self.shared_mb * MB)), np.uint8)
        shared.fill(1)
        for _ in range(self.workers):
            if os.fork() == 0:
                shared.fill(2)
                signal.pause()
        self.held = [shared, np.ones(self.own_mb * MB, np.uint8)]

    def work(self):
        if self.leak_mb:
            self.held.append(np.ones(self.leak_mb * MB // 10, np.uint8))  # ten batches an epoch


class Tunable(find_loader("torch")):
    """Slow by default. It is also quick where it drops samples, which no search may reward."""

    workers = 0
    pause_ms: Annotated[int, option("after each batch", runtime=True)] = 40
    drops: Annotated[bool, option("repeat one batch", runtime=True)] = False

    def search_space(self, fidelity):
        return {"drops": [False, True], "pause_ms": [80, 40, 0]}

    def epochs(self, copy, feed):
        for epoch in super().epochs(copy, feed):
            if self.drops:
                yield [next(iter(epoch))] * (copy.samples // feed.batch_size)
            else:
                yield (time.sleep(self.pause_ms / 1000) or batch for batch in epoch)

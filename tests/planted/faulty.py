"""Loaders and a workload that break, each in its own way."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from multiprocessing import shared_memory
from pathlib import Path

from loaderbench import find_loader
from loaderbench.workloads.classify import Classify


class Fine(find_loader("torch")):
    def epochs(self, copy, feed):
        for epoch in super().epochs(copy, feed):
            yield self.watch(epoch)

    def watch(self, epoch):
        for number, batch in enumerate(epoch):
            if number == 3:
                self.strike()
            yield batch

    def strike(self):
        print('{"libraries": "print"}')


class Raises(Fine):
    def strike(self):
        raise ValueError(f"no luck in {Path.home()}/private/shard.bin")


class Segfaults(Fine):
    def strike(self):
        ctypes.string_at(0)


class LosesAWorker(Fine):
    def strike(self):
        os.kill(multiprocessing.active_children()[0].pid, signal.SIGKILL)


class Hangs(Fine):
    def strike(self):
        time.sleep(3600)


class Declines(Fine):
    def unsupported(self, recipe, ranks):
        return "it cannot crop"


class Litters(Fine):
    """Starts a daemon and takes shared memory, says so in `note`, and hangs holding the GIL."""

    note: str = ""

    def strike(self):
        daemon = subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(3600)"], start_new_session=True
        )
        self.memory = shared_memory.SharedMemory(create=True, size=4096)
        Path(self.note + ".draft").write_text(
            f"{daemon.pid} {self.memory.name} {os.environ['TMPDIR']}"
        )
        os.rename(self.note + ".draft", self.note)
        ctypes.PyDLL(None).sleep(3600)


class StallsHalfWritten(Fine):
    """Stops in the middle of writing its copy, until the file `note` exists."""

    note: str = ""

    def prepare(self, data, folder):
        if not os.path.exists(self.note):
            (folder / "label.npy").write_bytes(b"half")
            Path(self.note).touch()
            time.sleep(3600)
        assert not any(folder.iterdir())
        super().prepare(data, folder)


class FillsTheDisk(Fine):
    def prepare(self, data, folder):
        def write():
            with open(folder / "endless", "wb") as file:
                while True:
                    file.write(bytes(1 << 20))

        # As in FFCV's writer, a worker dies and nothing notices.
        assert os.statvfs(folder).f_blocks * os.statvfs(folder).f_frsize < 10**9
        multiprocessing.get_context("fork").Process(target=write).start()
        time.sleep(3600)


class NeedsAPetabyte(Fine):
    def expected_bytes(self, data):
        return 10**15


class Diverges(Classify):
    def loss(self, model, batch):
        loss = super().loss(model, batch)
        return (
            loss if batch["id"].tolist() == list(range(len(batch["id"]))) else loss * float("nan")
        )

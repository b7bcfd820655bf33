"""The parent of every job: whatever ends the job, it leaves no process or scratch file behind.

loaderbench holds a socket to this process. Over it come a job's channel and log, and later a byte
that ends the job; the job's exit status goes back. When the socket closes, because loaderbench is
done or was killed, the guard ends its job and then itself.
"""

import contextlib
import ctypes
import gc
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import psutil

PR_SET_CHILD_SUBREAPER = 36
SHARED_MEMORY = Path("/dev/shm")


def main() -> NoReturn:
    # Orphaned workers become children of this process, so they can be counted and ended.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    control = socket.socket(fileno=int(sys.argv[1]))
    gc.disable()
    for name in sys.argv[2:]:
        with contextlib.suppress(Exception):  # The job's own import then fails, and says why.
            import_module(name)
    gc.freeze()
    gc.enable()
    with contextlib.suppress(ConnectionError):
        while descriptors := socket.recv_fds(control, 1, 2)[1]:
            _guard(control, *descriptors)
    os._exit(0)


def _guard(control: socket.socket, channel: int, log: int) -> None:
    scratch = tempfile.mkdtemp(prefix="loaderbench-")
    shared_before = set(SHARED_MEMORY.glob("*"))
    job = os.fork()
    if job == 0:
        from loaderbench.jobs.job import serve

        control.close()
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        serve(channel, Path(scratch))

    os.close(channel)
    os.close(log)
    over = threading.Event()
    statuses: list[int] = []

    def reap() -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == job:
                    statuses.append(os.waitstatus_to_exitcode(status))
                    over.set()

    def watch_lifeline() -> None:
        with contextlib.suppress(ConnectionError):
            control.recv(1)
        over.set()

    reaper, watcher = threading.Thread(target=reap), threading.Thread(target=watch_lifeline)
    reaper.start()
    watcher.start()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    over.wait()
    for file in _end_descendants(reaper) - shared_before:
        file.unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    watcher.join()
    control.sendall(b"%d" % statuses[0])


def _end_descendants(reaper: threading.Thread) -> set[Path]:
    """Kill them all, and return the shared-memory files that they had in use."""
    used: set[Path] = set()
    sweeps = 0
    while reaper.is_alive():
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error, OSError):
                # Left alone for a moment, Python's tracker frees what the others had registered.
                if sweeps < 20 and "resource_tracker" in "".join(process.cmdline()):
                    continue
                used.update(_shared_files(process))
            with contextlib.suppress(psutil.Error):
                process.kill()
        reaper.join(0.1)
        sweeps += 1
    return used


def _shared_files(process: psutil.Process) -> list[Path]:
    mappings = Path(f"/proc/{process.pid}/maps").read_text(errors="replace").splitlines()
    paths = [line.split(maxsplit=5)[-1] for line in mappings]
    paths += [file.path for file in process.open_files()]
    return [Path(path) for path in paths if os.path.dirname(path) == str(SHARED_MEMORY)]  # noqa: PTH120


if __name__ == "__main__":
    main()

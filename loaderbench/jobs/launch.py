"""Running a job: starting its process, hearing from it, and naming the cause if it dies."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any, TypeVar, get_args

import msgspec
import psutil

from loaderbench.errors import UsageError
from loaderbench.jobs.environment import lent_code
from loaderbench.jobs.job import Job, Kind, exit_cause

T = TypeVar("T")

DEFAULT_TIMEOUT_S = 300.0
IMPORT_ALLOWANCE_S = 120.0
LOG_TAIL_BYTES = 64_000
SHOWN_LINES = 25

ENVIRONMENT = {
    # Thread counts are set, not inherited. A trial then gives the model its own share.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # as NVML numbers them
    # No telemetry, and no look-up of a cloud's metadata service.
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "LITDATA_DISABLE_VERSION_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
}
# Libraries shard by these. Inherited from a user's own launcher, they would cut an epoch short.
OUTER_RANKS = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "NODE_RANK")

# What a worker prints when it dies of these, often leaving its library to wait for it for ever.
_NO_SHARED_MEMORY = (
    "too little shared memory: enlarge /dev/shm (docker run --shm-size), or use fewer workers"
)
_FATAL = {
    "insufficient shared memory": _NO_SHARED_MEMORY,
    "out of shared memory": _NO_SHARED_MEMORY,
    "unable to allocate shared memory": _NO_SHARED_MEMORY,
    "unable to write to file </torch_": _NO_SHARED_MEMORY,
    "No space left on device": "the disk is full: free some space, or move --cache-dir or TMPDIR",
}


class JobFailed(Exception):
    def __init__(self, cause: str, log: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.log = log

    @property
    def last_lines(self) -> str:
        return "\n".join(line[:500] for line in self.log.splitlines()[-SHOWN_LINES:])

    def refusal(self, subject: str) -> UsageError:
        """For a job without which nothing can be done."""
        return UsageError(f"{subject}: {self.cause}\n\n{self.last_lines}".strip())


class Observer:
    """Hears what happens while a job runs. Subclasses override what they need."""

    def started(self, guard: psutil.Process) -> None:
        return

    def progressed(self, text: str) -> None:
        return

    def marked(self, name: str) -> None:
        return

    def tick(self) -> None:
        """Called at least once a second."""

    def advanced(self) -> bool:
        """Whether a job that has been silent for the whole timeout is still getting somewhere."""
        return False


class Guard:
    """Runs jobs one after another, each in a new process.

    Those processes start with the `preloaded` modules imported, which saves seconds a job. They
    run under another environment's `python` if one is given, and inherit `variables` in place of
    this process's.
    """

    def __init__(
        self,
        preloaded: Sequence[str] = (),
        python: str | None = None,
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        self._preloaded, self._python, self._variables = preloaded, python, variables
        self._lent = contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._control, theirs = socket.socketpair()
        variables = {n: v for n, v in self._variables.items() if n not in OUTER_RANKS} | ENVIRONMENT
        if self._python:
            folder = self._lent.enter_context(tempfile.TemporaryDirectory(prefix="loaderbench-"))
            variables |= lent_code(Path(folder))
        with theirs:
            # -P: a `datasets.py` or `loaders.py` in the working folder must not shadow a library.
            command = [self._python or sys.executable, "-P", "-m", "loaderbench.jobs.guard"]
            return subprocess.Popen(
                [*command, str(theirs.fileno()), *self._preloaded],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=variables,
                start_new_session=True,
            )

    def _stop(self) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        self._control.close()
        process.wait()
        with contextlib.suppress(ProcessLookupError):  # in case the guard itself was killed
            os.killpg(process.pid, signal.SIGKILL)
        self._lent.close()
        return process.returncode

    def _end_job(self) -> int:
        """Returns the job's exit status."""
        with contextlib.suppress(ConnectionError):
            self._control.sendall(b".")
            if status := self._control.recv(16):
                return int(status)
        return self._stop()

    def launch(
        self, job: Job[T], observer: Observer | None = None, timeout_s: float = DEFAULT_TIMEOUT_S
    ) -> T:
        """The job's value. Raises `JobFailed`, or the `UsageError` that the job raised."""
        self._process = self._process or self._start()
        cls: Any = type(job)
        ours, theirs = Pipe()
        with ours, theirs, tempfile.TemporaryFile() as log:
            socket.send_fds(self._control, [b"+"], [theirs.fileno(), log.fileno()])
            try:
                theirs.close()
                ours.send_bytes(msgspec.json.encode([f"{cls.__module__}:{cls.__name__}", job]))
                process = psutil.Process(self._process.pid)
                kind, content = _listen(ours, process, observer or Observer(), timeout_s, log)
            finally:
                status = self._end_job()
            if kind == "done":
                try:
                    value: T = msgspec.json.decode(content, type=get_args(cls.__orig_bases__[0])[0])
                except msgspec.ValidationError as error:  # Much of it comes from a user's class.
                    raise JobFailed(f"a value has the wrong type: {error}", "") from None
                return value
            cause = msgspec.json.decode(content, type=str)
            if kind == "refused":
                raise UsageError(cause)
            text = _tail(log)
            raise JobFailed(_fatal(text) or cause or exit_cause(status), text)


def launch(
    job: Job[T],
    observer: Observer | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    python: str | None = None,
    variables: Mapping[str, str] = os.environ,
) -> T:
    """Run one job in a process that starts from nothing."""
    with Guard((), python, variables) as guard:
        return guard.launch(job, observer, timeout_s)


def _listen(
    channel: Connection, guard: psutil.Process, observer: Observer, timeout_s: float, log: IO[bytes]
) -> tuple[Kind, bytes]:
    observer.started(guard)
    heard = time.monotonic()
    allowed = max(timeout_s, IMPORT_ALLOWANCE_S)
    while True:
        observer.tick()
        if not channel.poll(1.0):
            if cause := _fatal(_tail(log)):
                return "failed", msgspec.json.encode(cause)
            if time.monotonic() - heard < allowed:
                continue
            if not observer.advanced():
                _dump_stacks(guard)
                cause = f"hung: no progress for {allowed:g} s (--timeout sets this)"
                return "failed", msgspec.json.encode(cause)
            heard = time.monotonic()
            continue
        try:
            message = channel.recv_bytes()
        except (EOFError, ConnectionError):
            return "failed", b'""'
        kind, content = _MESSAGE.decode(message)
        heard, allowed = time.monotonic(), timeout_s
        if kind == "progress":
            observer.progressed(msgspec.json.decode(content))
        elif kind == "mark":
            name, waiting = msgspec.json.decode(content)
            observer.marked(name)
            if waiting:
                with contextlib.suppress(ConnectionError):
                    channel.send_bytes(b"")
        else:
            return kind, bytes(content)


_MESSAGE = msgspec.json.Decoder(tuple[Kind, msgspec.Raw])


def _dump_stacks(guard: psutil.Process) -> None:
    for process in guard.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.send_signal(signal.SIGUSR1)
            time.sleep(0.05)


def _tail(log: IO[bytes]) -> str:
    start = max(0, os.fstat(log.fileno()).st_size - LOG_TAIL_BYTES)
    return os.pread(log.fileno(), LOG_TAIL_BYTES, start).decode(errors="replace")


def _fatal(log: str) -> str | None:
    return next((cause for sign, cause in _FATAL.items() if sign in log), None)

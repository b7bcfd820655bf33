"""A job as its own process sees it: its description arrives as JSON, and messages go back."""

import faulthandler
import gc
import os
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, Literal, NoReturn, TypeVar

import msgspec

from loaderbench.errors import UsageError

T = TypeVar("T")
Kind = Literal["progress", "mark", "done", "refused", "failed"]


class Stopped(Exception):
    """A failure whose message is its whole cause."""


class Link:
    """The private channel to loaderbench. Standard output is no use: libraries print.

    Where ranks share it, one `speaks`, and the others tell only of their failure.
    """

    def __init__(self, connection: Connection, scratch: Path, speaks: bool = True) -> None:
        self.connection, self.scratch, self._speaks = connection, scratch, speaks
        self._lock = threading.Lock()
        self._next_beat = 0.0

    def send(self, kind: Kind, content: object) -> None:
        if self._speaks or kind in ("refused", "failed"):
            with self._lock:
                self.connection.send_bytes(msgspec.json.encode([kind, content]))

    def progress(self, text: str = "") -> None:
        """Show that the job is not hung. Cheap enough to call for every batch."""
        if (now := time.perf_counter()) >= self._next_beat:
            self._next_beat = now + 0.25
            self.send("progress", text)

    def mark(self, name: str, *, wait: bool) -> None:
        """Have the monitor take a reading now, and perhaps hold still until it has."""
        self.send("mark", [name, wait])
        if wait and self._speaks:
            self.connection.recv_bytes()

    @contextmanager
    def patient(self) -> Iterator[None]:
        """For long work that is not a loader's, and that cannot report its own progress."""
        over = threading.Event()

        def beat() -> None:
            while not over.wait(1):
                self.progress()

        heart = threading.Thread(target=beat)
        heart.start()
        try:
            yield
        finally:
            over.set()
            heart.join()

    @contextmanager
    def importing(self, *, gpu: bool = False) -> Iterator[None]:
        """Imports, after which the job counts as started and `--timeout` applies."""
        if not gpu:  # FFCV starts CUDA wherever it sees a GPU, at a cost in time and memory.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        # Later collections then skip the libraries' million objects: a pause of 100 ms at a
        # random moment in a trial, and pages copied in every forked worker.
        gc.disable()
        yield
        gc.freeze()
        gc.enable()
        self.progress()


class Job(msgspec.Struct, Generic[T], frozen=True):
    """Work for a fresh process. Its module must be quick to import; `run` imports the rest."""

    def run(self, link: Link) -> T:
        raise NotImplementedError


def serve(channel: int, scratch: Path) -> NoReturn:
    os.set_inheritable(channel, False)
    connection = Connection(channel)
    link = Link(connection, scratch)

    def work() -> object:
        name, fields = msgspec.json.decode(connection.recv_bytes(), type=tuple[str, msgspec.Raw])
        job: Job[Any] = msgspec.json.decode(fields, type=resolve_name(name))
        return job.run(link)

    carry_out(work, link)


def carry_out(work: Callable[[], object], link: Link, who: str = "") -> NoReturn:
    """Send the work's value, or the cause of its failure after `who`, and end this process."""
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    pid = os.getpid()

    def leave(kind: Kind, content: object) -> NoReturn:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
            if os.getpid() == pid:
                link.send(kind, content)
        finally:
            # No exit handlers: Deep Lake's contacts a telemetry host, and others can hang.
            os._exit(0 if os.getpid() == pid else 1)

    def fail(error: BaseException | None) -> NoReturn:
        traceback.print_exception(error)
        leave("failed", who + _cause(error))

    # A library whose thread has died would otherwise wait for it for ever.
    threading.excepthook = lambda event: (
        None if event.exc_type is SystemExit else fail(event.exc_value)
    )
    try:
        try:
            leave("done", work())
        except UsageError as error:
            leave("refused", str(error))
        except Exception:
            # A worker's death can show first as a broken pipe. A moment later the DataLoader's
            # handler of SIGCHLD raises the error that names it.
            time.sleep(0.2)
            raise
    except BaseException as error:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        fail(error)


def _cause(error: BaseException | None) -> str:
    if isinstance(error, Stopped):
        return str(error)
    lines = str(error).strip().splitlines() or [""]
    if "Original Traceback" in str(error):  # A DataLoader raises its worker's error again.
        return next((line for line in lines[::-1] if re.match(r"[\w.]+: ", line)), lines[-1])
    return f"{type(error).__name__}: {lines[0]}".rstrip(": ")


def exit_cause(status: int) -> str:
    number = -status
    if number == signal.SIGKILL:
        return "killed (SIGKILL), most often for want of memory"
    if 0 < number < signal.NSIG:
        return f"died of signal {number}: {signal.strsignal(number)}"
    return f"exited with status {status}"

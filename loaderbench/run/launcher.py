"""Where a run's jobs start: in a process that has imported torch already, or else in a new one."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from loaderbench.errors import UsageError
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import Guard, JobFailed, Observer, launch

T = TypeVar("T")


class Launcher:
    def __init__(self) -> None:
        self._guard: Guard | None = None

    @property
    def preloaded(self) -> bool:
        return self._guard is not None

    @contextlib.contextmanager
    def preloading(self, modules: Sequence[str]) -> Iterator[None]:
        with Guard(modules) as self._guard:
            try:
                yield
            finally:
                self._guard = None

    def launch(
        self,
        job: Job[T],
        observer: Observer,
        timeout_s: float,
        python: str | None,
        variables: Mapping[str, str] = os.environ,
    ) -> T:
        if self._guard and not python and variables is os.environ:
            return self._guard.launch(job, observer, timeout_s)
        return launch(job, observer, timeout_s, python, variables)


@contextlib.contextmanager
def failing_alone() -> Iterator[None]:
    """A refusal fails one row, not the run: too little disk for one loader may do for the rest."""
    try:
        yield
    except UsageError as error:
        raise JobFailed(str(error), "") from None

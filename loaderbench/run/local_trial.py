"""This machine's part of a trial: its copy, its page cache, its gateway and its monitor."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from loaderbench.errors import Interrupted, UsageError
from loaderbench.jobs.launch import JobFailed, Observer
from loaderbench.records import PageCache
from loaderbench.run.launcher import Launcher, failing_alone
from loaderbench.run.monitor import Monitor
from loaderbench.run.setup import Contestant, Setup
from loaderbench.trial.job import Measured, TrialJob
from loaderbench.trial.torchrun import Place, RanksJob


class LocalTrial:
    """Making one brings the contestant's copy into `state`. `job` need not name the contestant."""

    def __init__(
        self,
        setup: Setup,
        job: TrialJob,
        contestant: Contestant | None,
        state: PageCache | None,
        observer: Observer,
    ) -> None:
        self._setup, self._python = setup, contestant.python if contestant else None
        if contestant:
            job = replace(job, loader=contestant.loader, copy=contestant.copy)
            job = replace(job, remote=contestant.remote)
        if job.copy and state and not job.remote:
            setup.set_page_cache(job.copy, state)
        self._job = job
        fresh = self._python or job.remote or job.ranks > 1
        self._launcher = Launcher() if fresh else setup.launcher
        gpus = min(job.ranks, setup.request.nproc) if job.bench.device == "cuda" else 0
        self.monitor = Monitor(job.copy, gpus, observer, self._launcher.preloaded)

    def run(self, place: Place, timeout_s: float) -> Measured:
        job = RanksJob(self._job, place) if self._job.ranks > 1 else self._job
        with failing_alone(), self._variables() as variables:
            return self._launcher.launch(job, self.monitor, timeout_s, self._python, variables)

    @contextlib.contextmanager
    def _variables(self) -> Iterator[Mapping[str, str]]:
        """Keys that expire, or a bucket that is down, are no fault of the loader's."""
        if not (self._job.remote and (bucket := self._setup.bucket)):
            yield os.environ
            return
        from loaderbench.storage.gateway import Gateway
        from loaderbench.storage.upload import check_bucket

        with contextlib.ExitStack() as stack:
            with _interrupting():
                gateway = stack.enter_context(Gateway(bucket))
            self.monitor.count_traffic(gateway)
            try:
                yield gateway.variables
            except JobFailed:
                with _interrupting():
                    check_bucket(bucket)
                raise


@contextlib.contextmanager
def _interrupting() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise Interrupted(str(error)) from None

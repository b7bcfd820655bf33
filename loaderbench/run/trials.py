"""The one way to run a trial, on as many ranks and nodes as the run has."""

import random

from msgspec.structs import replace

from loaderbench.records import PageCache, Trial
from loaderbench.run.local_trial import LocalTrial
from loaderbench.run.orders import lead
from loaderbench.run.setup import Contestant, Setup
from loaderbench.trial.job import TrialJob
from loaderbench.trial.torchrun import Place

DISTURBED_SHARE = 0.1  # of the cores, taken by other work


def round_seed(seed: int, round: int) -> int:
    """Far apart, because libraries add the epoch's number to a seed."""
    return random.Random(f"{seed} {round}").randrange(2**30)


def run_trial(
    setup: Setup,
    job: TrialJob,
    contestant: Contestant | None = None,
    state: PageCache | None = None,
    *,
    entry: int | None = None,
    round: int = 0,
    ranks: int | None = None,
    timeout_s: float | None = None,
) -> Trial:
    """`state` is that of the copy in the page cache. The last two default to the run's."""
    job = replace(job, ranks=ranks or setup.request.ranks)
    timeout_s = timeout_s or setup.request.timeout
    if setup.nodes and job.ranks > 1:
        measured, usage = lead(setup, setup.nodes, job, contestant, state, timeout_s)
    else:
        trial = LocalTrial(setup, job, contestant, state, setup.progress)
        measured = trial.run(Place(), timeout_s)
        assert trial.monitor.usage
        usage = trial.monitor.usage
    # The kernel counts in hundredths of a second, which is coarse for a very short window.
    allowed = setup.machine.cores * (DISTURBED_SHARE + 0.03 / measured.timing.window_s)
    serves_itself = bool(usage.traffic and setup.storage and setup.storage.loopback)
    return Trial(
        entry=entry,
        round=round,
        seed=job.seed,
        timing=measured.timing,
        usage=usage,
        checks=measured.checks,
        disturbed=usage.other_cores > allowed and not serves_itself,
        inference_s=measured.inference_s,
        versions=measured.versions,
        ranks=job.ranks,
    )

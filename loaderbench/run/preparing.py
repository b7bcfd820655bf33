"""Making each loader ready for its trials: its copy, the upload of that, and the audit's probe."""

from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from loaderbench import plugins
from loaderbench.audit.job import Findings, ProbeJob
from loaderbench.data.cache import folder_bytes
from loaderbench.data.copies import PrepareJob
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import JobFailed, Observer
from loaderbench.records import Prepared
from loaderbench.run.keys import own_code
from loaderbench.run.launcher import failing_alone
from loaderbench.run.progress import Progress
from loaderbench.run.setup import Contestant, Setup

T = TypeVar("T")


class _Building(Observer):
    """A library that is writing says nothing, but its folder grows."""

    def __init__(self, progress: Progress, folder: Path) -> None:
        self._progress, self._folder, self._size = progress, folder, 0

    def tick(self) -> None:
        self._progress.tick()

    def advanced(self) -> bool:
        before, self._size = self._size, folder_bytes(self._folder)
        return self._size != before


def prepare_loaders(setup: Setup) -> None:
    for contestant in setup.contestants:
        if contestant.running and not contestant.entry.pipeline:
            try:
                prepare(setup, contestant)
                if setup.request.audit:
                    _probe(setup, contestant)
            except JobFailed as failure:
                contestant.failure = failure


def prepare(setup: Setup, contestant: Contestant) -> None:
    assert setup.data
    key = f"copy-{plugins.digest(contestant.stored, setup.data.facts.fingerprint)}"
    job = PrepareJob(loader=contestant.loader, scan=setup.data.scan, cache=setup.cache, key=key)
    prepared = _cached(setup, job, key, Prepared, "Preparing", contestant)
    contestant.entry = replace(contestant.entry, prepared=prepared)
    if setup.bucket and key not in setup.uploads:
        from loaderbench.storage.upload import upload

        setup.progress.stage(f"Bringing the bucket's copy for {contestant.spec.text} up to date")
        folder = setup.cache.folder(key) / "copy"
        setup.uploads[key] = upload(setup.bucket, folder, key, setup.progress.tick)
    contestant.copy, contestant.remote = str(setup.cache.folder(key)), setup.uploads.get(key)


def _probe(setup: Setup, contestant: Contestant) -> None:
    assert setup.data
    job = ProbeJob(
        loader=contestant.loader,
        scan=setup.data.scan,
        recipe=setup.workload.recipe,
        batch_size=setup.batch_size,
        device=setup.device,
        seed=setup.request.seed % 2**30,
        cache=setup.cache,
        key="",
    )
    loader = (contestant.stored, contestant.loader.options, contestant.entry.options)
    feed = (job.recipe, job.batch_size, job.device, job.seed)
    key = "audit-" + plugins.digest(
        loader,
        feed,
        setup.versions | contestant.entry.versions,
        own_code(),
        setup.data.facts.fingerprint,
    )
    found = _cached(setup, replace(job, key=key), key, Findings, "Auditing", contestant)
    images = found.images if setup.request.images else None
    contestant.entry = replace(contestant.entry, checks=found.checks, images=images)


def _cached(setup: Setup, job: Job[T], key: str, type: type[T], stage: str, whose: Contestant) -> T:
    if (found := setup.cache.find(key, type)) is not None:
        return found
    setup.progress.stage(f"{stage} {whose.spec.text}")
    building = _Building(setup.progress, setup.cache.folder(key))
    try:
        with failing_alone():
            return setup.launcher.launch(job, building, setup.request.timeout, whose.python)
    finally:
        setup.cache.release(key)

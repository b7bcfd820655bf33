"""The three ways through a run: a new comparison, the rest of one, and the audit alone."""

import contextlib
import dataclasses
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loaderbench.analysis.prices import price_of
from loaderbench.errors import UsageError
from loaderbench.jobs.launch import JobFailed
from loaderbench.records import Failure, Result
from loaderbench.run import folder as folders
from loaderbench.run.plan import new_result
from loaderbench.run.progress import Progress
from loaderbench.run.request import Request
from loaderbench.run.rounds import Rounds, round_seed, run_trial
from loaderbench.run.setup import Setup
from loaderbench.run.target import check_scores, choose_target, decode_validation
from loaderbench.store import FILE, read_result, result_file, save_result
from loaderbench.trial.job import Bench, TrialJob


class Run(NamedTuple):
    result: Result
    folder: Path | None
    typed: list[str]  # the specs with their paths, which the result leaves out


def run_comparison(request: Request, progress: Progress) -> Run:
    setup = Setup(request, progress)
    check_scores(setup)
    price_of(setup.machine, request.price, request.instance)
    folders.check_destinations(request, setup.cache.root)
    with setup.cache.in_use():
        bench = _bench(setup)
        target, origin = choose_target(setup, bench) if request.measure == "tta" else (None, None)
        setup.prepare_loaders()
        result = new_result(setup, target, origin)
        if result.plan.exceeds_memory:
            progress.say("The whole data would not fit in memory: only cold reads give a verdict.")
        folder = folders.new_folder(request, result.workload.name)
        with folders.writing_to(folder):
            if (folder / FILE).exists():
                raise UsageError(
                    f"Another run has just written {folder / FILE}. Use another --out."
                )
            folders.save_bookmark(result, request)
            save_result(result, folder)
            return _finish(setup, bench, result, folder)


def resume_comparison(path: str, changes: dict[str, object], progress: Progress) -> Run:
    """`changes` may hold the options that do not change what is measured."""
    folder = result_file(path).parent
    result = read_result(path)
    if result.finished:
        progress.say("That run has already finished.")
        return Run(result, folder, [entry.spec for entry in result.entries])
    bookmark = folders.read_bookmark(result)
    request = dataclasses.replace(bookmark.request, **changes)  # type: ignore[arg-type]
    absolute = folder.resolve()
    if not Path(bookmark.working_folder).is_dir():
        raise UsageError(
            f"Cannot resume: the run started in {bookmark.working_folder}, which is gone."
        )
    with folders.writing_to(absolute), contextlib.chdir(bookmark.working_folder):
        setup = Setup(request, progress)
        with setup.cache.in_use():
            bench = _bench(setup)
            _refuse_changes(
                result, new_result(setup, result.plan.target, result.plan.target_origin)
            )
            for contestant, entry in zip(setup.contestants, result.entries, strict=True):
                contestant.entry = entry
            setup.prepare_loaders()
            return _finish(setup, bench, result, absolute)._replace(folder=folder)


def audit_alone(request: Request, progress: Progress) -> Run:
    """The probe, then two whole epochs of each loader. Nothing is stored but the cache."""
    setup = Setup(request, progress)
    folders.check_source_is_apart(request, "--cache-dir", setup.cache.root)
    with setup.cache.in_use():
        bench = _bench(setup)
        setup.prepare_loaders()
        trials, seed = [], round_seed(request.seed, 0)
        for index, contestant in enumerate(setup.contestants):
            if contestant.running and not contestant.entry.pipeline:
                progress.stage(f"Two epochs of {contestant.spec.text}")
                job = TrialJob(
                    bench=bench,
                    feeder="loader",
                    goal="two epochs",
                    seed=seed,
                    loader=contestant.spec,
                    copy=contestant.copy,
                    audited=True,
                )
                try:
                    trials.append(run_trial(setup, job, index, 0))
                except JobFailed as failure:
                    contestant.failure = failure
            if contestant.failure:
                progress.say(f"{contestant.spec.text} failed:\n{contestant.failure.log[-2000:]}")
                contestant.entry = replace(
                    contestant.entry, failure=Failure(contestant.failure.cause)
                )
    result = replace(new_result(setup, None, None), trials=trials, finished=True)
    return Run(result, None, _typed(setup))


def _bench(setup: Setup) -> Bench:
    setup.read_data()
    return setup.bench(decode_validation(setup) if setup.request.measure == "tta" else None)


def _finish(setup: Setup, bench: Bench, result: Result, folder: Path) -> Run:
    try:
        result = Rounds(setup, bench, result, folder).run()
    except KeyboardInterrupt:
        setup.progress.say(f"Stopped. To finish the run: loaderbench compare --resume {folder}")
        raise
    folders.bookmark_file(result).unlink(missing_ok=True)
    return Run(result, folder, _typed(setup))


def _typed(setup: Setup) -> list[str]:
    return [contestant.spec.text for contestant in setup.contestants]


def _refuse_changes(before: Result, now: Result) -> None:
    """Trials of unlike work must not end up in one result."""

    def aspects(result: Result) -> dict[str, object]:
        return {
            "the data": result.data and result.data.fingerprint,
            "the workload": result.workload,
            "the machine": replace(result.machine, memory_bytes=1),
            "a library's version": [result.versions, *(e.versions for e in result.entries)],
            "a loader's code or options": [(e.code, e.options) for e in result.entries],
        }

    for aspect, value in aspects(before).items():
        if aspects(now)[aspect] != value:
            raise UsageError(f"Cannot resume: {aspect} has changed since the run began.")

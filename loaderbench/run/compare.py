"""The three ways through a run: a new comparison, the rest of one, and the audit alone."""

import contextlib
import dataclasses
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loaderbench import specs
from loaderbench.errors import Interrupted, UsageError
from loaderbench.jobs.launch import JobFailed
from loaderbench.records import Failure, Plan, Result
from loaderbench.run import folder as folders
from loaderbench.run import orders, tuning
from loaderbench.run.curves import check_premise, learn_enough
from loaderbench.run.forecast import forecast
from loaderbench.run.nodes import Nodes, meeting
from loaderbench.run.plan import new_plan, new_result
from loaderbench.run.preparing import prepare_loaders
from loaderbench.run.progress import Progress
from loaderbench.run.request import Request
from loaderbench.run.rounds import Rounds
from loaderbench.run.setup import Setup, loaders_named
from loaderbench.run.target import check_scores, choose_target, decode_validation
from loaderbench.run.trials import round_seed, run_trial
from loaderbench.store import FILE, read_result, save_result
from loaderbench.trial.job import Bench, TrialJob
from loaderbench.trial.stages import StagesJob


class Run(NamedTuple):
    result: Result
    folder: Path | None
    typed: list[str]  # the specs with their paths, which the result leaves out


class _Begun(NamedTuple):
    setup: Setup
    bench: Bench
    result: Result
    folder: Path


def run_comparison(request: Request, progress: Progress) -> list[Run]:
    """A run for each point of the workload's grid: most often, one. Only node 0 has any."""
    with meeting(request, progress) as nodes:
        return _compare(request, progress, nodes)


def _compare(request: Request, progress: Progress, nodes: Nodes | None) -> list[Run]:
    loaders = loaders_named(request.loaders, progress)
    request, grids = dataclasses.replace(request, loaders=loaders), specs.parse_grids(loaders)
    if request.tune:
        request = tuning.starting_points(request, grids)
    specs.parse(request.workload)  # One spec, though it may be a grid.
    points = specs.parse_list(request.workload)
    setups = [Setup(dataclasses.replace(request, workload=p.text), progress, nodes) for p in points]
    if nodes and nodes.number:
        orders.follow(setups, nodes)
        return []
    for setup in setups:
        check_scores(setup)
    folders.check_destinations(request, setups[0].cache.root)
    with setups[0].cache.in_use(), contextlib.ExitStack() as locks:
        planned: list[tuple[Bench, Result]] = []
        for setup in setups:
            planned.append(
                _plan(setup, grids, planned[0][1].plan if planned else None, len(setups))
            )
        top = folders.new_folder(request, planned[0][1].workload.name)
        begun = []
        for number, (setup, (bench, result)) in enumerate(zip(setups, planned, strict=True), 1):
            folder = top if len(setups) == 1 else top / f"{folders.POINT}{number:02}"
            folder.mkdir(exist_ok=True)
            locks.enter_context(folders.writing_to(folder))
            if (folder / FILE).exists():
                raise UsageError(
                    f"Another run has just written {folder / FILE}. Use another --out."
                )
            folders.save_bookmark(result, setup.request)
            save_result(result, folder)
            begun.append(_Begun(setup, bench, result, folder))
        return _finish(begun, top)


def _plan(
    setup: Setup, grids: list[specs.Spec], first: Plan | None, points: int
) -> tuple[Bench, Result]:
    """All that comes before the rounds. The points of a grid take the `first` one's target."""
    request, bench = setup.request, _bench(setup)
    if estimate := request.measure == "estimate":
        check_premise(setup)
    with setup.preloading():
        target, origin = (first.target, first.target_origin) if first else (None, None)
        if request.has_target and not first:
            forecast(setup, bench, points)
            target, origin = choose_target(setup, bench)
        if request.tune:
            tuning.add_tuned(setup, grids)
        prepare_loaders(setup)
        if estimate:  # again, since a copy may be larger than its source
            check_premise(setup)
        if request.ranks == 1 and not request.storage:
            _time_stages(setup)
        curves = learn_enough(setup, bench, new_plan(setup, target, origin)) if estimate else []
        result = new_result(setup, target, origin, curves)
    if result.plan.exceeds_memory:
        setup.progress.say(
            "The whole data would not fit in memory: only cold reads give a verdict."
        )
    return bench, result


def resume_comparison(path: str, changes: dict[str, object], progress: Progress) -> list[Run]:
    """`changes` may hold the options that do not change what is measured."""
    stored = {file.parent: read_result(file) for file in folders.results_at(path)}
    runs = {f: Run(r, f, [entry.spec for entry in r.entries]) for f, r in stored.items()}
    pending = {folder: folder.resolve() for folder, result in stored.items() if not result.finished}
    if not pending:
        progress.say("That run has already finished.")
    with contextlib.ExitStack() as held:
        begun: list[_Begun] = []
        for folder, absolute in pending.items():
            result = stored[folder]
            bookmark = folders.read_bookmark(result)
            request = dataclasses.replace(bookmark.request, **changes)  # type: ignore[arg-type]
            if not Path(bookmark.working_folder).is_dir():
                raise UsageError(
                    f"Cannot resume: the run started in {bookmark.working_folder}, which is gone."
                )
            held.enter_context(folders.writing_to(absolute))
            held.enter_context(contextlib.chdir(bookmark.working_folder))
            nodes = (
                begun[0].setup.nodes if begun else held.enter_context(meeting(request, progress))
            )
            if nodes and nodes.number:
                raise UsageError(
                    "Resume on node 0, and start the first command again on the others."
                )
            setup = Setup(request, progress, nodes)
            held.enter_context(setup.cache.in_use())
            bench = _bench(setup)
            _refuse_changes(
                result,
                new_result(setup, result.plan.target, result.plan.target_origin, result.curves),
            )
            for contestant, entry in zip(setup.contestants, result.entries, strict=True):
                contestant.entry = entry
            with setup.preloading():
                prepare_loaders(setup)
            begun.append(_Begun(setup, bench, result, absolute))
        for folder, run in zip(pending, _finish(begun, Path(path)), strict=True):
            runs[folder] = run._replace(folder=folder)
    return list(runs.values())


def audit_alone(request: Request, progress: Progress) -> Run:
    """The probe, then two whole epochs of each loader. Nothing is stored but the cache."""
    setup = Setup(request, progress)
    folders.check_source_is_apart(request, "--cache-dir", setup.cache.root)
    with setup.cache.in_use(), setup.preloading():
        bench = _bench(setup)
        prepare_loaders(setup)
        trials, seed = [], round_seed(request.seed, 0)
        for index, contestant in enumerate(setup.contestants):
            if contestant.running and not contestant.entry.pipeline:
                progress.stage(f"Two epochs of {contestant.spec.text}")
                job = TrialJob(bench, "loader", "two epochs", seed, audited=True)
                try:
                    trials.append(run_trial(setup, job, contestant, entry=index))
                except JobFailed as failure:
                    contestant.failure = failure
            if contestant.failure:
                progress.say(f"{contestant.spec.text} failed:\n{contestant.failure.last_lines}")
                contestant.entry = replace(
                    contestant.entry, failure=Failure(contestant.failure.cause)
                )
    result = replace(new_result(setup, None, None, []), trials=trials, finished=True)
    return Run(result, None, _typed(setup))


def _bench(setup: Setup) -> Bench:
    setup.read_data()
    if setup.nodes:
        orders.check_same_work(setup, setup.nodes)
    return setup.bench(decode_validation(setup) if setup.request.has_target else None)


def _time_stages(setup: Setup) -> None:
    state = setup.page_cache_state()
    for contestant in setup.contestants:
        if contestant.running and contestant.copy and contestant.entry.prepared and setup.data:
            setup.progress.stage(f"Timing only the reading and decoding of {contestant.spec.text}")
            setup.set_page_cache(contestant.copy, state)
            job = StagesJob(
                loader=contestant.loader,
                scan=setup.data.scan,
                copy=contestant.copy,
                disk_bytes=contestant.entry.prepared.disk_bytes,
                recipe=setup.workload.recipe,
                device=setup.device,
                cold=state == "cold",
                seconds=setup.request.window / 10,
            )
            try:
                stages = setup.launcher.launch(
                    job, setup.progress, setup.request.timeout, contestant.python
                )
                contestant.entry = replace(contestant.entry, stages=stages)
            except JobFailed as failure:  # Its trials may still work.
                setup.progress.say(f"No diagnosis of {contestant.spec.text}: {failure.cause}")


def _finish(begun: list[_Begun], top: Path) -> list[Run]:
    """The points of a grid take turns, a round each, so that drift of the machine is shared."""
    rounds = [Rounds(*each) for each in begun]
    try:
        for number in range(1, begun[0].result.plan.repeats) if len(begun) > 1 else ():
            for each in rounds:
                each.run(number)
        results = [each.run() for each in rounds]
    except (KeyboardInterrupt, Interrupted):
        begun[0].setup.progress.say(
            f"Stopped. To finish the run: loaderbench compare --resume {top}"
        )
        raise
    for result in results:
        folders.bookmark_file(result).unlink(missing_ok=True)
    return [Run(r, b.folder, _typed(b.setup)) for r, b in zip(results, begun, strict=True)]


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

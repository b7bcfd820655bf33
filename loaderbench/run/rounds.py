"""The timed rounds. Each runs every loader once, in a shuffled order, from the same weights."""

import contextlib
import random
import re
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from loaderbench import units
from loaderbench.analysis.summary import summarise
from loaderbench.jobs.launch import JobFailed
from loaderbench.records import Failure, Measure, Result, Trial
from loaderbench.run.control import ControlJob
from loaderbench.run.curves import learn_enough
from loaderbench.run.privacy import public
from loaderbench.run.setup import Contestant, Setup
from loaderbench.run.trials import round_seed, run_trial
from loaderbench.store import save_result
from loaderbench.trial.job import Bench, TrialJob

YARDSTICK_ROUNDS = 3  # that also have the ceiling, and the trials of scaling
_YARDSTICKS = {"ceiling": "the step alone", "control": "the machine's own speed"}
_GOALS: dict[str, Any] = {"tta": "score", "estimate": "probe"}


class Scaling(NamedTuple):
    """A loader's throughput on a number of ranks."""

    entry: int
    ranks: int


Task = int | Scaling | Literal["ceiling", "control"]  # an int is a loader's index


class Rounds:
    """Runs what a result's plan still lacks, and saves the result after each trial."""

    def __init__(self, setup: Setup, bench: Bench, result: Result, folder: Path) -> None:
        self._setup, self._bench, self._result = setup, bench, result
        self._folder = folder
        self._repeat_disturbed = True

    def run(self, rounds: int | None = None) -> Result:
        """All that is lacking, or only as far as a number of rounds."""
        estimate = self._result.plan.measure == "estimate"
        for index, contestant in enumerate(self._setup.contestants):
            if contestant.failure and not self._result.entries[index].failure:
                self._fail(index, contestant.failure)
        with self._setup.preloading() if estimate else contextlib.nullcontext():
            self._run_tasks(rounds or self._result.plan.repeats)
            if not self._to_come():
                if estimate:
                    self._learn_own_curves()
                self._update(finished=True)
        return self._result

    def _learn_own_curves(self) -> None:
        """A lossy copy or a weak shuffle may change the samples needed, so those are counted."""
        for row in summarise(self._result).loaders:
            if row.needs_own_curve:
                contestant = self._setup.contestants[row.index]
                noted = {check.name for check in row.checks if check.outcome == "note"}
                plan, own_order = self._result.plan, bool(noted - {"pixels", "fidelity"})
                try:
                    own = learn_enough(self._setup, self._bench, plan, contestant, own_order)
                    self._update(curves=[*self._result.curves, *own])
                except JobFailed as failure:
                    self._fail(row.index, failure)

    def _run_tasks(self, rounds: int) -> None:
        while (to_come := self._to_come()) and to_come[0][0] < rounds:
            round, task = to_come[0]
            stage = f"Round {round + 1} of {self._result.plan.repeats}: {self._name(task)}"
            self._setup.progress.stage(stage, [task for _, task in to_come])
            began = time.monotonic()
            if task == "control":
                job = ControlJob(round=round, cores=self._setup.machine.cores)
                self._update(
                    controls=[*self._result.controls, self._setup.required(job, "control")]
                )
            else:
                self._measure(None if task == "ceiling" else task, round)
            self._setup.progress.timed(task, time.monotonic() - began)

    def _name(self, task: Task) -> str:
        if isinstance(task, Scaling):
            return f"{self._name(task.entry)} on {units.counted(task.ranks, 'rank')}, for scaling"
        return (
            self._setup.contestants[task].spec.text if isinstance(task, int) else _YARDSTICKS[task]
        )

    def _scaling_tasks(self) -> list[Scaling]:
        plan, entries = self._result.plan, range(len(self._result.entries))
        sizes = [1] if plan.measure == "throughput" else [1, plan.ranks]
        return [Scaling(index, ranks) for index in entries for ranks in sizes if plan.ranks > 1]

    def _to_come(self) -> list[tuple[int, Task]]:
        result = self._result
        done: set[tuple[int, Task]] = {(control.round, "control") for control in result.controls}
        done |= {(t.round, "ceiling" if t.entry is None else t.entry) for t in result.trials}
        done |= {(t.round, Scaling(t.entry or 0, t.ranks)) for t in result.scaling}
        over: set[Task] = {i for i, e in enumerate(result.entries) if e.out}
        if len(over) == len(result.entries):
            return []
        # One trial of an unfair loader shows its figures. More would not get it ranked.
        for index in {trial.entry for trial in result.trials if trial.entry is not None}:
            if any(check.outcome == "fail" for check in result.checks_of(index)):
                over.add(index)
        if result.ceiling_failure:
            over.add("ceiling")
        over |= {task for task in self._scaling_tasks() if task.entry in over}
        to_come = []
        for round in range(result.plan.repeats):
            tasks: list[Task] = [*range(len(result.entries)), "control"]
            if round < YARDSTICK_ROUNDS:
                tasks += ["ceiling", *self._scaling_tasks()]
            random.Random(round_seed(result.plan.seed, round)).shuffle(tasks)
            to_come += [(round, t) for t in tasks if t not in over and (round, t) not in done]
        return to_come

    def _measure(self, task: int | Scaling | None, round: int) -> None:
        try:
            if self._trial(task, round).disturbed and self._repeat_disturbed:
                self._setup.progress.say("Other work disturbed that trial. Repeating it.")
                # Disturbed twice running, the load is here to stay, and trials are only marked.
                self._repeat_disturbed = not self._trial(task, round).disturbed
        except JobFailed as failure:
            self._fail(task.entry if isinstance(task, Scaling) else task, failure)

    def _trial(self, task: int | Scaling | None, round: int) -> Trial:
        plan, bench, seed = (
            self._result.plan,
            self._bench,
            round_seed(self._result.plan.seed, round),
        )
        index, ranks = task if isinstance(task, Scaling) else (task, None)
        contestant = None if index is None else self._setup.contestants[index]
        if contestant:
            job = self._loader_job(contestant, seed, "throughput" if ranks else plan.measure)
        else:
            job = TrialJob(replace(bench, window_s=bench.window_s / 3), "ceiling", "steady", seed)
        trial = run_trial(
            self._setup, job, contestant, plan.page_cache, entry=index, round=round, ranks=ranks
        )
        if ranks:
            self._update(scaling=[*self._result.scaling, trial])
        else:
            self._update(trials=[*self._result.trials, trial])
        return trial

    def _loader_job(self, contestant: Contestant, seed: int, measure: Measure) -> TrialJob:
        plan, pipeline = self._result.plan, contestant.entry.pipeline
        cold = plan.page_cache == "cold" and not pipeline
        return TrialJob(
            bench=self._bench,
            feeder="pipeline" if pipeline else "loader",
            goal=_GOALS.get(measure, "cold" if cold else "steady"),
            seed=seed,
            stop_score=None if plan.target is None or plan.to_end else plan.goals[-1],
            inference=plan.inference,
            audited=plan.audited and not pipeline,
        )

    def _fail(self, index: int | None, error: JobFailed) -> None:
        entries = list(self._result.entries)
        name = "ceiling" if index is None else f"{index + 1}-{entries[index].name}"
        log = None
        if error.log:
            log = f"logs/{re.sub(r'[^A-Za-z0-9-]+', '-', name)[:80]}.log"
            (self._folder / "logs").mkdir(exist_ok=True)
            (self._folder / log).write_text(public(error.log), encoding="utf-8")
        failure = Failure(public(error.cause)[:500], log)
        label = name if index is None else self._setup.contestants[index].spec.text
        self._setup.progress.say(f"{label} failed: {error.cause[:500]}")
        if index is None:
            self._update(ceiling_failure=failure)
        else:
            entries[index] = replace(entries[index], failure=failure)
            self._update(entries=entries)

    def _update(self, **changes: Any) -> None:
        self._result = replace(self._result, **changes)
        save_result(self._result, self._folder)

"""Searching each loader's settings with short probes, within a budget of time."""

import contextlib
import dataclasses
import math
import time
from collections import defaultdict

from msgspec.structs import replace

from loaderbench import specs
from loaderbench.analysis.prediction import epoch_s
from loaderbench.analysis.search import Setting, leader, next_setting
from loaderbench.errors import UsageError
from loaderbench.jobs.launch import JobFailed
from loaderbench.records import Search, Tried
from loaderbench.run.preparing import prepare
from loaderbench.run.privacy import public
from loaderbench.run.request import Request
from loaderbench.run.setup import Contestant, Setup
from loaderbench.run.trials import run_trial
from loaderbench.trial.job import TrialJob

PROBE_SHARE = 2 / 3  # of --window


def starting_points(request: Request, grids: list[specs.Spec]) -> Request:
    """A grid in a spec is a space to search, and its first values are where the search starts."""
    firsts = [
        specs.make(grid.name, {name: text.split("|")[0] for name, text in grid.options.items()})
        if "|" in grid.text
        else grid
        for grid in grids
    ]
    return dataclasses.replace(request, loaders=",".join(spec.text for spec in firsts))


def add_tuned(setup: Setup, grids: list[specs.Spec]) -> None:
    """Put each loader's best setting after it, unless that is the one that it has already."""
    contestants: list[Contestant] = []
    for start, grid in zip(setup.contestants, grids, strict=True):
        contestants.append(start)
        if start.running and not start.entry.pipeline:
            winner, search = _Search(setup, start, grid).run(len(contestants) - 1)
            if winner is not start:
                contestants.append(winner)
            winner.entry = replace(winner.entry, search=search)
    setup.contestants = contestants
    setup.request = dataclasses.replace(
        setup.request,
        loaders=",".join(contestant.spec.text for contestant in contestants),
        tune=False,
        budget=Request.budget,
        tune_fidelity=False,
    )


class _Search:
    def __init__(self, setup: Setup, start: Contestant, grid: specs.Spec) -> None:
        self._setup, self._start = setup, start
        self._space = {
            name: list(dict.fromkeys(map(specs.as_typed, [start.entry.options[name], *values])))
            for name, values in start.space.items()
            if name not in grid.options
        }
        if typed := {name: text.split("|") for name, text in grid.options.items() if "|" in text}:
            self._space = typed
        self._sizes = [len(values) for values in self._space.values()]
        self._contestants = {(0,) * len(self._sizes): start}
        self._accepted: set[str] = set()  # the audit's notes on the setting that the user chose
        self._too_slow: set[str] = set()
        for name, values in typed.items():  # A value that cannot be is the user's mistake.
            for value in values[1:]:
                setup.contestant(specs.make(grid.name, start.spec.options | {name: value}))

    def run(self, index: int) -> tuple[Contestant, Search]:
        setup, budget_s = self._setup, self._setup.request.budget
        rates: dict[Setting, list[float]] = defaultdict(list)
        tried: list[Tried] = []
        with contextlib.suppress(JobFailed):  # Needed anyway, so not the search's time.
            prepare(setup, self._start)
        began, shortest_s = time.monotonic(), math.inf
        self._ends = began + budget_s
        while (setting := next_setting(rates, self._sizes)) is not None:
            now = time.monotonic()
            if tried and now + shortest_s > self._ends:
                break
            spec = self._spec(setting)
            left = f"{max(0, self._ends - now):.0f} s of its budget left"
            setup.progress.stage(f"Trying {spec.text} · {left}")
            try:
                with setup.progress.until(self._ends):
                    rate = self._probe(setting, len(tried))
            except TimeoutError:
                break
            rates[setting] = [*rates[setting], rate] if rate else []
            tried.append(Tried(public(spec.text), rate))
            shortest_s = min(shortest_s, time.monotonic() - now)
        spent_s, complete = time.monotonic() - began, setting is None and not self._too_slow
        search = Search(index, math.prod(self._sizes), budget_s, spent_s, tried, complete)
        best = leader(rates)
        return self._start if best is None else self._contestants[best], search

    def _spec(self, setting: Setting) -> specs.Spec:
        axes = zip(self._space.items(), setting, strict=True)
        changed = {name: values[choice] for (name, values), choice in axes if choice}
        return specs.make(self._start.spec.name, self._start.spec.options | changed)

    def _probe(self, setting: Setting, seed: int) -> float | None:
        """Samples a second over an epoch, or None for a setting that cannot be used."""
        setup = self._setup
        assert setup.data
        try:
            if setting not in self._contestants:
                self._contestants[setting] = setup.contestant(self._spec(setting))
            contestant = self._contestants[setting]
            if not contestant.running:
                return None
            if not self._converted(contestant):
                return None
            state = setup.page_cache_state(contestant)
            whole = (
                setup.bucket or setup.request.ranks > 1
            )  # A probe's shortcuts do not hold there.
            job = TrialJob(
                bench=replace(setup.bench(), window_s=PROBE_SHARE * setup.request.window),
                feeder="loader",
                goal="cold" if state == "cold" else "steady" if whole else "probe",
                seed=seed,
                audited=setup.request.audit,
            )
            measured = run_trial(setup, job, contestant, state)
        except (JobFailed, UsageError) as error:
            setup.progress.say(f"{self._spec(setting).text} failed: {str(error).splitlines()[0]}")
            return None
        noted = {check.name for check in measured.checks if check.outcome == "note"}
        if not any(setting):
            self._accepted = noted
        unfair = any(check.outcome == "fail" for check in measured.checks)
        if unfair or (noted - self._accepted and not setup.request.tune_fidelity):
            return None
        return setup.data.facts.train / epoch_s(measured.timing, setup.data.facts.train)

    def _converted(self, contestant: Contestant) -> bool:
        """Another stored form gets half of the time left, so that other options get their turn."""
        if contestant.copy or contestant.stored in self._too_slow:
            return bool(contestant.copy)
        try:
            with self._setup.progress.until((time.monotonic() + self._ends) / 2):
                prepare(self._setup, contestant)
        except TimeoutError:
            self._setup.progress.say(f"{contestant.spec.text} converts too slowly for the budget.")
            self._too_slow.add(contestant.stored)
        return contestant.stored not in self._too_slow

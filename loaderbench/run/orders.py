"""Trials on several machines: the first node orders each, and the others take part."""

import contextlib
import math
import socket
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from loaderbench import plugins
from loaderbench.errors import Interrupted, UsageError
from loaderbench.jobs.launch import JobFailed, Observer
from loaderbench.records import PageCache, Usage
from loaderbench.run.keys import own_code
from loaderbench.run.local_trial import LocalTrial
from loaderbench.run.nodes import Finished, Nodes
from loaderbench.run.preparing import prepare
from loaderbench.run.privacy import public
from loaderbench.run.setup import Contestant, Setup
from loaderbench.run.totals import added_up
from loaderbench.trial.job import Measured, TrialJob
from loaderbench.trial.torchrun import Place


class _Order(msgspec.Struct, frozen=True):
    """A trial or, without a `job`, a request to describe the work. Paths in it are not used."""

    workload: str
    job: TrialJob | None = None
    entry: int | None = None
    state: PageCache | None = None


class _Failure(msgspec.Struct, frozen=True):
    cause: str
    log: str


class _Reply(msgspec.Struct, frozen=True):
    machine: str
    usage: Usage | None


class _Watch(Observer):
    """Ends this node's part of a trial as soon as another node's has failed."""

    def __init__(self, setup: Setup, nodes: Nodes) -> None:
        self._progress, self._nodes, self._number = setup.progress, nodes, nodes.orders

    def key(self, name: str) -> str:
        return f"{self._number}/{name}"

    def tick(self) -> None:
        self._progress.tick()
        self._nodes.check_alive()
        if failure := self._nodes.peek(self.key("failure"), _Failure):
            raise JobFailed(failure.cause, failure.log)

    def fail(self, error: JobFailed) -> None:
        cause = f"node {self._nodes.number}, {error.cause}"
        self._nodes.post(self.key("failure"), _Failure(public(cause), public(error.log)))


def check_same_work(setup: Setup, nodes: Nodes) -> None:
    ours, watch = _work(setup), _order(setup, nodes, _Order(setup.request.workload))
    for node in nodes.others:
        setup.progress.stage(f"Waiting for node {node} to read its data")
        try:
            theirs = nodes.wait_for(watch.key(f"work/{node}"), dict[str, str], setup.progress.tick)
        except Interrupted as error:
            raise UsageError(str(error)) from None
        if unlike := [aspect for aspect in ours if ours[aspect] != theirs.get(aspect)]:
            raise UsageError(f"Nodes 0 and {node} differ in {unlike[0]}. They must be alike.")


def _work(setup: Setup) -> dict[str, str]:
    request, entries = setup.request, [contestant.entry for contestant in setup.contestants]
    aspects = {
        "--nproc or --storage": (request.nproc, request.storage),
        "their cores or GPUs": (setup.machine.cores, setup.machine.gpu),
        "their loaders": [(entry.name, entry.options, entry.code) for entry in entries],
        "their libraries' versions": [own_code(), setup.versions, *(e.versions for e in entries)],
        "their workload": setup.workload.facts,
        "their data": setup.data and setup.data.facts.fingerprint,
    }
    return {aspect: plugins.digest(value) for aspect, value in aspects.items()}


def _order(setup: Setup, nodes: Nodes, order: _Order) -> _Watch:
    nodes.orders += 1
    watch = _Watch(setup, nodes)
    nodes.post(watch.key("order"), order)
    return watch


def lead(
    setup: Setup,
    nodes: Nodes,
    job: TrialJob,
    contestant: Contestant | None,
    state: PageCache | None,
    timeout_s: float,
) -> tuple[Measured, Usage]:
    entry = setup.contestants.index(contestant) if contestant else None
    watch = _order(setup, nodes, _Order(setup.request.workload, job, entry, state))
    trial, measured = LocalTrial(setup, job, contestant, state, watch), None
    try:
        for node in nodes.others:
            nodes.wait_for(watch.key(f"ready/{node}"), bool, watch.tick)
        with socket.socket() as free:
            free.bind(("", 0))
            port = free.getsockname()[1]
        nodes.post(watch.key("port"), port)
        measured = trial.run(_place(nodes, port), timeout_s)
    except JobFailed as error:
        watch.fail(error)
    replies = [_Reply(_machine(), trial.monitor.usage)]
    for node in nodes.others:
        replies.append(nodes.wait_for(watch.key(f"reply/{node}"), _Reply, setup.progress.tick))
    if measured and len(usages := [r.usage for r in replies if r.usage]) == nodes.count:
        return measured, added_up(usages, [reply.machine for reply in replies])
    failure = nodes.wait_for(watch.key("failure"), _Failure, setup.progress.tick)
    raise JobFailed(failure.cause, failure.log)


def follow(setups: Sequence[Setup], nodes: Nodes) -> None:
    """Take part in whatever the first node orders, until it has finished."""
    progress, by_workload = setups[0].progress, {s.request.workload: s for s in setups}
    progress.say(f"This is node {nodes.number}. Node 0 shows the progress and writes the result.")
    with setups[0].cache.in_use(), contextlib.suppress(Finished):
        for setup in setups:
            setup.read_data()
        while True:
            nodes.orders += 1
            watch = _Watch(setups[0], nodes)
            order = nodes.wait_for(watch.key("order"), _Order, progress.tick)
            setup = by_workload.get(order.workload, setups[0])
            if order.job:
                usage = _take_part(setup, nodes, order, order.job, watch)
                nodes.post(watch.key(f"reply/{nodes.number}"), _Reply(_machine(), usage))
            else:
                nodes.post(watch.key(f"work/{nodes.number}"), _work(setup))


def _take_part(
    setup: Setup, nodes: Nodes, order: _Order, job: TrialJob, watch: _Watch
) -> Usage | None:
    contestant, trial = None if order.entry is None else setup.contestants[order.entry], None
    job = replace(
        job, bench=replace(setup.bench(), step=job.bench.step, window_s=job.bench.window_s)
    )
    try:
        if contestant and not (contestant.copy or contestant.entry.pipeline):
            prepare(setup, contestant)
        trial = LocalTrial(setup, job, contestant, order.state, watch)
        nodes.post(watch.key(f"ready/{nodes.number}"), True)
        port = nodes.wait_for(watch.key("port"), int, watch.tick)
        trial.run(_place(nodes, port), math.inf)  # Only the first node hears of evaluations.
    except JobFailed as error:
        watch.fail(error)  # The first node ignores this if it has all that it needs.
    return trial.monitor.usage if trial else None


def _place(nodes: Nodes, port: int) -> Place:
    return Place(nodes.number, nodes.count, nodes.address, port, nodes.own)


def _machine() -> str:
    """The same for launchers that share one kernel, and so its cores."""
    return plugins.digest(Path("/proc/sys/kernel/random/boot_id").read_text())

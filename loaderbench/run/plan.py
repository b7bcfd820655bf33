"""From a prepared set-up to a result that has its plan, and no trials yet."""

import dataclasses
import uuid
from datetime import UTC, datetime

from msgspec.structs import replace

from loaderbench.analysis.prices import price_of
from loaderbench.records import FORMAT, Curve, Plan, Price, Result, TargetOrigin
from loaderbench.run.machine import current_commit
from loaderbench.run.privacy import public, public_options
from loaderbench.run.setup import Setup
from loaderbench.run.step import PROFILES
from loaderbench.run.target import choose_thresholds


def new_plan(setup: Setup, target: float | None, origin: TargetOrigin | None) -> Plan:
    request = setup.request
    return Plan(
        measure=request.measure,
        step=setup.step,
        device=setup.device,
        repeats=request.repeats,
        seed=request.seed,
        window_s=request.window,
        page_cache=setup.page_cache_state(),
        exceeds_memory=setup.exceeds_memory(),
        audited=request.audit,
        price=_price(setup),
        target=target,
        target_origin=origin,
        thresholds=[] if target is None else choose_thresholds(setup, target),
        lower_is_better=setup.workload.lower_is_better,
        step_origin=setup.accelerator and public(setup.accelerator.description),
        to_end=request.to_end,
        inference=request.inference,
        nproc=request.nproc,
        nodes=request.nnodes,
        storage=setup.storage,
    )


def _price(setup: Setup) -> Price:
    request = setup.request
    node = price_of(setup.machine, request.price, request.instance, request.nproc)
    return replace(node, usd_per_hour=round(node.usd_per_hour * request.nnodes, 9))


def new_result(
    setup: Setup, target: float | None, origin: TargetOrigin | None, curves: list[Curve]
) -> Result:
    request, workload, plan = setup.request, setup.workload.facts, new_plan(setup, target, origin)
    entries = [contestant.entry for contestant in setup.contestants]
    repeatable = dataclasses.replace(
        request,
        loaders=",".join(entry.spec for entry in entries),
        data=public(request.data.rstrip("/")),
        workload=public(request.workload),
        storage=request.storage and public(request.storage),
        target=plan.target,
        step=request.step if request.step.lower() in PROFILES else plan.step,
    )
    data = setup.data.facts if setup.data else None
    return Result(
        format=FORMAT,
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).replace(microsecond=0),
        finished=False,
        command=repeatable.command(),
        commit=current_commit(),
        versions=setup.versions,
        machine=setup.machine,
        plan=plan,
        workload=replace(
            workload,
            spec=public(workload.spec),
            name=public(workload.name),
            options=public_options(workload.options),
        ),
        data=data
        and replace(
            data,
            name=public(data.name),
            left_out=[replace(file, name=public(file.name)) for file in data.left_out],
        ),
        entries=entries,
        trials=[],
        controls=[],
        curves=curves,
    )

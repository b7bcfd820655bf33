"""From a prepared set-up to a result that has its plan, and no trials yet."""

import dataclasses
import uuid
from datetime import UTC, datetime

from msgspec.structs import replace

from loaderbench.analysis.prices import price_of
from loaderbench.data import page_cache
from loaderbench.records import FORMAT, PageCache, Plan, Result, TargetOrigin
from loaderbench.run.machine import current_commit
from loaderbench.run.privacy import public, public_options
from loaderbench.run.setup import Setup
from loaderbench.run.target import choose_thresholds

PADDING_BYTES = 16_000_000  # a core


def new_result(setup: Setup, target: float | None, origin: TargetOrigin | None) -> Result:
    request, workload = setup.request, setup.workload.facts
    exceeds_memory = _exceeds_memory(setup)
    state: PageCache = "cold" if exceeds_memory else "warm"
    plan = Plan(
        measure=request.measure,
        step=request.step,
        device=setup.device,
        repeats=request.repeats,
        seed=request.seed,
        window_s=request.window,
        page_cache=state if request.page_cache == "auto" else request.page_cache,
        exceeds_memory=exceeds_memory,
        audited=request.audit,
        price=price_of(setup.machine, request.price, request.instance),
        target=target,
        target_origin=origin,
        thresholds=[] if target is None else choose_thresholds(setup, target),
    )
    entries = [contestant.entry for contestant in setup.contestants]
    repeatable = dataclasses.replace(
        request,
        loaders=",".join(entry.spec for entry in entries),
        data=public(request.data.rstrip("/")),
        workload=public(request.workload),
        target=plan.target,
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
    )


def _exceeds_memory(setup: Setup) -> bool:
    """Whether the whole source, or any loader's copy of the whole of it, would not fit."""
    if not setup.data:
        return False
    facts = setup.data.facts
    copies = [c.entry.prepared.disk_bytes for c in setup.contestants if c.entry.prepared]
    # FFCV pads its file to whole pages, which must not be multiplied up with a small sample.
    padding = PADDING_BYTES * setup.machine.cores
    largest = max(facts.size_bytes, max(copies, default=0) - padding)
    return not page_cache.fits(largest * facts.source_train / facts.train)

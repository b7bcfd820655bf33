"""What a reader must know before trusting a row's figures, or a whole result's."""

import math
from collections.abc import Iterator

from loaderbench import units
from loaderbench.analysis import reads
from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.versions import changed_versions, versions_of
from loaderbench.records import Result
from loaderbench.report.sentences import grouped, names


def faults(row: Row) -> Iterator[str]:
    """Why a row is not ranked, or its figures are only bounds. Each follows the row's name."""
    if row.status == "missed":
        yield f"{row.reason}."
    elif row.reason:
        verb = "failed" if row.status == "failed" else f"is {row.status}"
        yield f"{verb}: {row.reason.rstrip('.')}."
    elif row.curves and row.metrics["tta_s"].high == math.inf:
        yield "has only a lower bound: one of the untimed trainings missed the target."
    elif row.misses:
        yield f"missed the target in {row.misses} of {len(row.trials)} rounds."
    if row.gateway_bound:
        load = units.percent(row.metrics["gateway_load"].value)
        yield f"may be faster than shown: it waited on the gateway, which was {load} busy."


def noted(row: Row) -> str:
    return f"is ranked with a note: {'; '.join(row.notes)}."


def row_remarks(summary: Summary) -> Iterator[tuple[Row, str]]:
    """Each row's faults, and what else sets it apart."""
    for row in summary.loaders:
        if row.status == "ok" and row.entry.pipeline:
            sizes = {t.timing.samples / t.ranks / t.timing.batches for t in row.trials.values()}
            counted = f", counted at about {max(sizes):,.0f} samples a batch" if sizes else ""
            yield row, f"is your own unaudited pipeline, on its own data{counted}."
        elif row.status == "ok" and row.own_count:
            reasons = "; ".join(
                dict.fromkeys([*(row.learns_differently or [row.own_count]), *row.notes])
            )
            yield row, f"is ranked on its own count of samples: {reasons}."
        elif row.status == "ok" and row.notes:
            yield row, noted(row)
        yield from ((row, fault) for fault in faults(row))


def version_caveats(summary: Summary) -> Iterator[str]:
    result, rows = summary.result, [row for row in summary.loaders if row.trials]
    # A build's tag, as in 2.14.1+cpu, is a difference too.
    torches = grouped(rows, lambda row: versions_of(result, row.index).get("torch", "unknown"))
    if len(torches) > 1:
        most = max(torches, key=lambda version: len(torches[version]))
        parts = [
            f"{v} for {units.few([r.spec for r in group])}"
            for v, group in torches.items()
            if v != most
        ]
        rest = "the rest" if len(torches[most]) > 1 else torches[most][0].spec
        yield (
            f"The version of torch differs, and may account for part of a gap: {'; '.join(parts)}; "
            f"{most} for {rest}."
        )
    for change, group in grouped(rows, lambda row: _changes(row, result)).items():
        if change:
            who = units.few([row.spec for row in group])
            yield f"Versions changed between the trials of {who}: {change}. Run it afresh."


def _changes(row: Row, result: Result) -> str:
    changed = changed_versions(result, row.index)
    return ", ".join(f"{package} {' → '.join(seen)}" for package, seen in changed.items())


def caveats(summary: Summary) -> Iterator[str]:
    result, data = summary.result, summary.result.data
    measured = [row for row in summary.loaders if row.trials]
    if not result.finished:
        yield "The run did not finish: these are the trials that it completed."
    if result.plan.measure == "estimate":
        trainings = units.counted(sum(c.entry is None for c in result.curves), "untimed training")
        yield (
            f"Times and costs are estimates, from {trainings} and a short probe a round. "
            "A time's interval includes the spread between seeds."
        )
    if data and data.synthetic:
        whose = "The libraries' data" if any(row.entry.pipeline for row in measured) else "The data"
        yield f"{whose} is synthetic. Use --data for an answer about your own."
    if data and data.train < data.source_train:
        yield f"This is a sample of {data.train:,} of the {data.source_train:,} training samples."
    if data and data.left_out:
        shown = ", ".join(file.name for file in data.left_out[:3])
        count = units.counted(len(data.left_out), "unusable file")
        yield f"Left out for all loaders: {count} ({shown}{', …' * (len(data.left_out) > 3)})."
    if data and data.converted:
        yield f"{units.counted(data.converted, 'image')} had to be converted to upright RGB."
    whole = {r.index for r in measured if any(t.timing.epoch_ends_s for t in r.trials.values())}
    if unproven := [row for row in measured if row.checks and row.index not in whole]:
        yield (
            f"No trial of {names(unproven)} ran a whole epoch, so samples dropped at full size "
            'would not show. "loaderbench audit" checks that.'
        )
    if disturbed := [row for row in measured if row.disturbed]:
        marked = sum(row.disturbed for row in disturbed)
        trials = units.counted(sum(len(row.trials) for row in measured), "trial")
        yield f"Other work on the machine disturbed {marked:,} of {trials}: {names(disturbed)}."
    yield from version_caveats(summary)
    if not result.plan.storage:
        yield from _read_caveats(measured, result)
        yield from _file_systems(measured)
    elif result.plan.storage.loopback:
        yield (
            "The bucket's server ran on this machine. It and the gateway took cores from the "
            "loaders, and are not in their CPU figures."
        )


def _file_systems(rows: list[Row]) -> Iterator[str]:
    stored = [row for row in rows if row.entry.prepared]
    systems = grouped(
        stored, lambda row: row.entry.prepared.file_system if row.entry.prepared else ""
    )
    if len(systems) > 1:
        places = "; ".join(f"{names(group)} on {system}" for system, group in systems.items())
        yield f"The loaders read from different file systems: {places}."


def _read_caveats(rows: list[Row], result: Result) -> Iterator[str]:
    found = ((row, reads.share_from_storage(row, result)) for row in rows)
    shares = [(row, share) for row, share in found if share is not None]
    if result.plan.page_cache == "warm":
        if cold := [row for row, share in shares if share > reads.WARM_SHARE]:
            yield f"The page cache was meant to be warm, but {names(cold)} read from storage."
    elif result.plan.measure == "tta":
        if not result.plan.exceeds_memory:
            yield "Only the first epoch of each trial was cold."
    elif ahead := [(row, share) for row, share in shares if share < reads.FULLY_COLD_SHARE]:
        parts = units.listed([f"{row.spec} ({share:.0%})" for row, share in ahead])
        yield f"Start-up read ahead, which flatters a cold rate. Read while timed: {parts}."

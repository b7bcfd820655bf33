"""Sorting many results into those that may be set side by side."""

from collections.abc import Sequence

from loaderbench.analysis.likeness import differences
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result


def by_work(summaries: Sequence[Summary]) -> list[list[Summary]]:
    """Results of the same work, on any machine, oldest first. A copy of a result counts once."""
    groups: list[list[Summary]] = []
    for summary in sorted(summaries, key=lambda summary: summary.result.created):
        result = summary.result
        alike = (g for g in groups if not differences(g[0].result, result, ignore_device=True))
        if (group := next(alike, None)) is None:
            groups.append([summary])
        elif all(known.result != result for known in group):
            group.append(summary)
    return groups


def by_machine(summaries: Sequence[Summary]) -> list[list[Summary]]:
    """Results from the same kind of machine, in the order given."""
    groups: dict[object, list[Summary]] = {}
    for summary in summaries:
        groups.setdefault(_hardware(summary.result), []).append(summary)
    return list(groups.values())


def newest_of_each_loader(history: Sequence[Summary]) -> list[Summary]:
    """The newest result, then each older one that is the last to have listed or run some loader."""
    kept: list[Summary] = []
    shown: set[tuple[str, str]] = set()
    for summary in reversed(history):
        holds = {(row.spec, "listed") for row in summary.loaders}
        holds |= {(row.spec, "run") for row in summary.loaders if row.trials}
        if not kept or holds - shown:
            kept.append(summary)
            shown |= holds
    return kept


def _hardware(result: Result) -> object:
    machine = result.machine
    # Usable memory moves by a few megabytes from one boot or kernel to the next.
    gibibytes = round(machine.memory_bytes / 2**30)
    return machine.cpu, machine.cores, gibibytes, machine.gpu, result.plan.device

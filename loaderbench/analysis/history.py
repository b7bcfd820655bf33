"""Like results in order of date: each figure's series, and where versions changed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.versions import all_versions
from loaderbench.records import Result


class VersionChange(NamedTuple):
    """`position` is that of the first result with the new version."""

    position: int
    package: str
    old: str
    new: str


def series(history: Sequence[Summary], metric: str) -> dict[str, list[Estimate | None]]:
    """By spec, a figure for each result. Unfair and failed runs, and lower bounds, leave a gap."""
    found: dict[str, list[Estimate | None]] = defaultdict(lambda: [None] * len(history))
    for position, summary in enumerate(history):
        for row in summary.loaders:
            estimate = row.metrics.get(metric)
            if estimate and estimate.high != math.inf and row.status in ("ok", "missed"):
                found[row.spec][position] = estimate
    return dict(found)


def version_changes(results: Sequence[Result]) -> list[VersionChange]:
    """A package is compared with the last result that had it."""
    known: dict[str, str] = {}
    changes = []
    for position, result in enumerate(results):
        for package, version in all_versions(result).items():
            if known.get(package, version) != version:
                changes.append(VersionChange(position, package, known[package], version))
            known[package] = version
    return changes

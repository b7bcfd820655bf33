"""Checks on which samples came, and in what order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loaderbench import units
from loaderbench.dataset import Dataset, Integers
from loaderbench.records import Check

GROUP = 32  # Smaller batches are judged this many samples at a time.
PARTS = 16  # runs of the source, which stand for the classes of data that has none
# Mixing is 1 for a true shuffle and 0 for sorted data.
WEAK_MIXING = 0.95
UNFAIR_MIXING = 0.5
# The share of batch-mates that meet again, beyond chance: 0 for a true shuffle.
WEAK_RENEWAL = 0.25
UNFAIR_RENEWAL = 0.9
STANDARD_ERRORS = 5


class Epoch(NamedTuple):
    """The integer fields as delivered, and each batch's size. A trial may stop within an epoch."""

    fields: dict[str, Integers]
    sizes: Integers
    complete: bool

    @property
    def ids(self) -> Integers:
        return self.fields["id"]


def check_delivery(
    epochs: Sequence[Epoch], data: Dataset, batch_size: int, workers: int, padded: bool = False
) -> list[Check]:
    return [
        _coverage(epochs, len(data), batch_size, padded),
        _fields(epochs, data),
        _batch_sizes(epochs, batch_size, workers),
        check_renewal("new order", list(pairwise(epochs)), batch_size, "the next epoch"),
    ]


def _coverage(epochs: Sequence[Epoch], samples: int, batch_size: int, padded: bool) -> Check:
    for number, epoch in enumerate(epochs, 1):
        known = epoch.ids[(epoch.ids >= 0) & (epoch.ids < samples)]
        times = np.bincount(known, minlength=samples)
        counts = {
            "had no known id": len(epoch.ids) - len(known),
            "came more than once": 0 if padded else int((times > 1).sum()),
            "never came": int((times == 0).sum()) if epoch.complete else 0,
        }
        if faults := [f"{count:,} {fault}" for fault, count in counts.items() if count]:
            detail = f"of {samples:,} samples, {units.listed(faults)} in epoch {number}"
            if 0 < samples - len(epoch.ids) == samples % batch_size:
                detail += ", as with drop_last=True"
            return Check("coverage", "fail", detail)
    if whole := sum(epoch.complete for epoch in epochs):
        detail = f"all {samples:,} samples came once in each of {units.counted(whole, 'epoch')}"
    else:
        detail = (
            f"no repeat in {len(epochs[0].ids):,} of {samples:,} samples; no epoch ran to its end"
        )
    return Check("coverage", "pass", detail)


def _fields(epochs: Sequence[Epoch], data: Dataset) -> Check:
    counts = data.counts
    for number, epoch in enumerate(epochs, 1):
        known = (epoch.ids >= 0) & (epoch.ids < len(data))
        for name, truth in counts.items():
            if wrong := int((epoch.fields[name][known] != truth[epoch.ids[known]]).sum()):
                detail = f"{units.counted(wrong, 'sample')} had the wrong {name} in epoch {number}"
                return Check("fields", "fail", detail)
    return Check("fields", "pass", f"every sample had its own {units.listed(list(counts)) or 'id'}")


def _batch_sizes(epochs: Sequence[Epoch], batch_size: int, workers: int) -> Check:
    for number, epoch in enumerate(epochs, 1):
        odd = epoch.sizes[epoch.sizes != batch_size]
        if len(odd) > max(1, workers) or (odd > batch_size).any():
            detail = (
                f"{units.counted(len(odd), 'batch', 'batches')} in epoch {number} did not hold "
                f"{batch_size} samples (the first held {odd[0]})"
            )
            return Check("batch size", "fail", detail)
    return Check("batch size", "pass", "batches were full, but for at most one a worker")


def check_renewal(
    name: str, pairs: Sequence[tuple[Epoch, Epoch]], batch_size: int, other: str
) -> Check:
    """Whether batches are drawn anew. Reordering the same batches is no new order."""
    shares = [_met_again(*pair, max(batch_size, GROUP)) for pair in pairs]
    worst = max((share for share in shares if share is not None), default=None)
    if worst is None:
        return Check(name, "unjudged", "too few batches")
    if worst > UNFAIR_RENEWAL:
        return Check(name, "fail", f"the same batches came again with {other}", worst)
    detail = f"{max(0, worst):.0%} of batch-mates met again with {other}, beyond chance"
    return Check(name, "note" if worst > WEAK_RENEWAL else "pass", detail, worst)


def _met_again(first: Epoch, second: Epoch, group: int) -> float | None:
    """The adjusted Rand index of two groupings: 1 if they are the same, near 0 if unrelated."""
    _, here, there = np.intersect1d(first.ids, second.ids, return_indices=True)
    if len(here) < 4 * group:
        return None
    one, two = _groups(first, group)[here], _groups(second, group)[there]

    def pairs_within(groups: Integers) -> float:
        sizes = np.unique(groups, return_counts=True)[1]
        return float((sizes * (sizes - 1)).sum())

    in_one, in_two = pairs_within(one), pairs_within(two)
    by_chance = in_one * in_two / (len(here) * (len(here) - 1))
    room = (in_one + in_two) / 2 - by_chance
    return (pairs_within(one * (two.max() + 1) + two) - by_chance) / room if room else None


def _groups(epoch: Epoch, group: int) -> Integers:
    """For each delivered sample, the number of its batch, or of its run of small batches."""
    merged = max(1, group // int(epoch.sizes.max()))
    return np.repeat(np.arange(len(epoch.sizes)) // merged, epoch.sizes)


def check_mixing(epochs: Sequence[Epoch], data: Dataset, batch_size: int) -> Check:
    """The entropy of the classes in a batch, as a share of what true shuffles give."""
    labels, rng = np.zeros(1, np.int64), np.random.default_rng(0)
    if "label" in data.integers:
        labels, mixed = np.unique(data.integers["label"], return_inverse=True)[1], "the classes"
    if not labels.any():  # Neighbours in a source are alike too, as are an article's questions.
        labels, mixed = np.arange(len(data)) * PARTS // len(data), "the parts of the source"
    found = []
    for epoch in epochs:
        groups = _groups(epoch, max(batch_size, GROUP))[: len(labels)]
        if groups[-1] < 2:
            continue
        ids = epoch.ids[: len(groups)].clip(0, len(labels) - 1)
        draws = [_entropy(rng.choice(labels, len(groups), replace=False), groups) for _ in range(8)]
        if expected := float(np.mean(draws)):
            figure = _entropy(labels[ids], groups) / expected
            found.append(
                (figure + STANDARD_ERRORS * float(np.std(draws, ddof=1)) / expected, figure)
            )
    if not found:
        return Check("shuffle", "unjudged", "too few batches")
    at_most, figure = min(found)
    detail = f"batches mix {mixed} {figure:.0%} as well as a true shuffle"
    if at_most < UNFAIR_MIXING:
        return Check("shuffle", "fail", f"not shuffled: {detail}", figure)
    if at_most < 1 and figure < WEAK_MIXING:
        return Check("shuffle", "note", f"weak shuffle: {detail}", figure)
    return Check("shuffle", "pass", detail, figure)


def _entropy(labels: Integers, groups: Integers) -> float:
    """Of the labels within a group, averaged over the samples."""
    span = int(labels.max()) + 1
    cells, counts = np.unique(groups * span + labels, return_counts=True)
    return float((counts * np.log(np.bincount(groups)[cells // span] / counts)).sum() / len(labels))

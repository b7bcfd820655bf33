"""Checks on a trial's whole delivery, whose ranks must be disjoint and together complete."""

from collections.abc import Sequence

import numpy as np

from loaderbench import units
from loaderbench.audit.order import Epoch, check_delivery, check_mixing
from loaderbench.dataset import Dataset
from loaderbench.records import Check


def check_trial(
    ranks: Sequence[Sequence[Epoch]], data: Dataset, batch_size: int, workers: int, pads: bool
) -> list[Check]:
    """`ranks` holds each rank's epochs. A loader that `pads` may repeat under a batch a rank."""
    shares = [epoch for epoch in zip(*ranks, strict=False) if any(len(e.ids) for e in epoch)]
    epochs, checks, padded = [_joined(epoch) for epoch in shares], [], False
    if len(ranks) > 1:
        repeats = max(len(epoch.ids) - len(np.unique(epoch.ids)) for epoch in epochs)
        if padded := pads and 0 < repeats < min(batch_size * len(ranks), len(data)):
            count = units.counted(repeats, "sample")
            detail = f"{count} came twice an epoch, to even out the ranks"
            checks.append(Check("padding", "note", detail, repeats))
        checks.append(_disjoint(shares, len(ranks), padded))
    return [
        *checks,
        *check_delivery(epochs, data, batch_size, max(1, workers) * len(ranks), padded),
        check_mixing(epochs, data, batch_size),
    ]


def _disjoint(shares: Sequence[Sequence[Epoch]], ranks: int, padded: bool) -> Check:
    for number, epoch in enumerate(() if padded else shares, 1):
        ids = np.concatenate([np.unique(share.ids) for share in epoch])
        if common := int((np.unique(ids, return_counts=True)[1] > 1).sum()):
            detail = f"{units.counted(common, 'sample')} came to several ranks in epoch {number}"
            return Check("ranks", "fail", f"{detail}: shard by feed.rank and feed.world_size")
    detail = f"the {ranks} ranks had no sample in common" + ", but for the padding" * padded
    return Check("ranks", "pass", detail)


def _joined(shares: Sequence[Epoch]) -> Epoch:
    fields = {name: np.concatenate([s.fields[name] for s in shares]) for name in shares[0].fields}
    sizes = np.concatenate([share.sizes for share in shares])
    return Epoch(fields, sizes, all(share.complete for share in shares))

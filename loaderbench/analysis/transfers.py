"""One trial over storage: its first and later epochs, and what came from the bucket in each."""

from typing import NamedTuple

import numpy as np

from loaderbench.analysis.metrics import rate_of
from loaderbench.records import Storage, Traffic, Transfer, Trial

LEAST_PART = 0.2  # of a second epoch, from which a training's pace after the first can be told


class Amount(NamedTuple):
    size_bytes: float
    requests: float

    def usd(self, storage: Storage) -> float:
        by_size = self.size_bytes / 1e9 * storage.usd_per_gb
        return by_size + self.requests / 1000 * storage.usd_per_1000_requests


def transfer_metrics(trial: Trial, storage: Storage, epoch_samples: int) -> dict[str, float]:
    """A training that reached its target early may have no later epoch, or no whole first."""
    timing, traffic = trial.timing, trial.usage.traffic
    if not traffic:
        return {}
    metrics = {
        "remote_bytes": traffic.close.size_bytes,
        "requests": traffic.close.requests,
        "gateway_load": traffic.gateway_load,
        "gateway_cores": traffic.gateway_cores,
    }
    epochs = {}
    if timing.epoch_ends_s and traffic.epoch_ends:
        first = traffic.epoch_ends[0]
        epochs["first"] = timing.epoch_ends_s[0], Amount(first.size_bytes, first.requests)
        if later := _later_epoch(trial, traffic, epoch_samples):
            epochs["later"] = later
    for name, (time_s, amount) in epochs.items():
        metrics |= {
            f"{name}_epoch_s": time_s,
            f"{name}_epoch_bytes": amount.size_bytes,
            f"{name}_epoch_requests": amount.requests,
            f"{name}_epoch_transfer_usd": amount.usd(storage),
        }
    return metrics


def _later_epoch(trial: Trial, traffic: Traffic, epoch_samples: int) -> tuple[float, Amount] | None:
    """Of those within the window: a throughput trial holds still in its second, to be measured."""
    timing = trial.timing
    ends = list(zip(timing.epoch_ends_s, traffic.epoch_ends, strict=False))
    within = ends[max(0, timing.epochs_before_window - 1) :]
    if len(within) < 2:
        return None
    (start_s, start), (end_s, end), count = within[0], within[-1], len(within) - 1
    time_s = (end_s - start_s) / count if timing.evaluations else epoch_samples / rate_of(trial)
    return time_s, _each(start, end, count)


def _each(start: Transfer, end: Transfer, count: float) -> Amount:
    size_bytes, requests = end.size_bytes - start.size_bytes, end.requests - start.requests
    return Amount(max(0, size_bytes) / count, max(0, requests) / count)


def transferred_by(trial: Trial, time_s: float, epoch_samples: int) -> Amount:
    """In a training of this length. Beyond the trial's end, at the pace of its later epochs."""
    traffic = trial.usage.traffic
    assert traffic
    marks = [Transfer(0, 0, 0), *traffic.epoch_ends, traffic.close]
    times = [mark.time_s for mark in marks]
    so_far = (
        float(np.interp(time_s, times, [getattr(mark, name) for mark in marks]))
        for name in Amount._fields
    )
    since = marks[trial.timing.samples >= (1 + LEAST_PART) * epoch_samples]
    pace = _each(since, traffic.close, max(traffic.close.time_s - since.time_s, 1e-9))
    beyond_s = max(0, time_s - traffic.close.time_s)
    return Amount(*(done + beyond_s * more for done, more in zip(so_far, pace, strict=True)))

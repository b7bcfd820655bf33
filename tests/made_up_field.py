"""Results over storage and with ranks, with known answers, and one of all thirteen libraries."""

from dataclasses import dataclass

import made_up
from made_up import TRAIN, Planted
from msgspec.structs import replace

from loaderbench import records as r

BUCKET = r.Storage(20, 100, 0.09, 0.0004, loopback=True)
LIBRARIES = [
    "torch",
    "webdataset",
    "ffcv",
    "datasets",
    "deeplake",
    "dali",
    "torchdata",
    "litdata",
    "mosaic",
    "spdl",
    "grain",
    "ray",
    "tfdata",
]


@dataclass
class Reads:
    """What an epoch fetches. A loader that `keeps` it fetches nothing after the first."""

    size_bytes: int = 80 * 10**6
    requests: int = 10
    keeps: bool = False
    gateway_load: float = 0.2


def over_storage(result, reads, storage=BUCKET):
    def remote(trial):
        if trial.entry is None:
            return trial
        timing, own = trial.timing, reads[trial.entry]

        def by(time_s, epochs):
            epochs = min(1, epochs) if own.keeps else epochs
            return r.Transfer(time_s, round(epochs * own.size_bytes), round(epochs * own.requests))

        ends = [by(at, number) for number, at in enumerate(timing.epoch_ends_s, 1)]
        close = by(timing.window_start_s + timing.window_s, timing.samples / TRAIN)
        traffic = r.Traffic(ends, close, own.gateway_load, own.gateway_load)
        return replace(trial, usage=replace(trial.usage, traffic=traffic))

    plan = replace(result.plan, storage=storage)
    return replace(result, plan=plan, trials=list(map(remote, result.trials)))


def with_ranks(result, alone, every=None, nproc=2, nodes=1, **how):
    """`alone` and `every` are the loaders' throughputs with one rank and, beside a target, all."""
    ranks, scaling = nproc * nodes, []
    for count, rates in ((1, alone), (ranks, every or [])):
        if rates:
            loaders = [Planted(e.spec, rate) for e, rate in zip(result.entries, rates, strict=True)]
            trials = made_up.result(loaders, measure="throughput", **how).trials
            scaling += [
                replace(t, ranks=count) for t in trials if t.entry is not None and t.round < 3
            ]
    plan = replace(result.plan, nproc=nproc, nodes=nodes)
    trials = [replace(trial, ranks=ranks) for trial in result.trials]
    return replace(result, plan=plan, trials=trials, scaling=scaling)


def elsewhere(name, version, torch="2.14.1", **figures):
    """A loader in the environment "old"."""
    versions = {name: version, "python": "3.11.7", "torch": torch}
    return Planted(f"{name}[python=old]", entry={"python": "old", "versions": versions}, **figures)


def thirteen(measure):
    """Over storage and with two ranks, one loader in another environment and one downloading."""
    loaders = []
    for number, name in enumerate(LIBRARIES):
        figures = {
            "rate": 700 + 97 * (number * 5 % 13),
            "startup_s": 0.1 + 0.4 * (number * 3 % 7),
            "cpu_ms": 1 + 0.06 * (number * 7 % 13),
            "memory_bytes": 8e8 + 9e7 * (number * 4 % 13),
        }
        traits = r.Traits(f"original bytes in {name}'s shards", "opencv", converts=number > 0)
        entry = {"traits": traits, "downloads": name == "ffcv"}
        own = Planted(name, entry=entry, **figures)
        loaders.append(elsewhere(name, "0.13", "2.11.0", **figures) if name == "mosaic" else own)
    reads = [Reads(requests=10 if n % 3 else TRAIN, keeps=n in (2, 7, 8)) for n in range(13)]
    result = made_up.result(loaders, measure=measure, noise=0.02, luck=0.05)
    alone, every = [0.6 * each.rate + 100 for each in loaders], [each.rate for each in loaders]
    return with_ranks(over_storage(result, reads), alone, every if measure == "tta" else None)

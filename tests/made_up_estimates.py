"""Estimates with known answers, from made-up probes and learning curves."""

import made_up
from made_up import TARGET, TRAIN
from msgspec.structs import replace

from loaderbench import records as r
from loaderbench.analysis.summary import summarise


def curve(count, entry=None):
    """It meets the target at `count` samples, or never."""
    samples = range(300, (count or 8 * TRAIN) + 1, 300)
    return r.Curve(entry, 0, [r.Point(n, TARGET * (n / (count or 10 * TRAIN))) for n in samples])


def estimate(loaders, curves, evaluation_s=0.0, change_s=0.0, **options):
    base = made_up.result(loaders, measure="throughput", **{"noise": 0.002} | options)
    probed = r.Probed(evaluation_s, evaluation_s, change_s, 1.0, 0)
    trials = [
        t if t.entry is None else replace(t, timing=replace(t.timing, probed=probed))
        for t in base.trials
    ]
    goals = {"target": TARGET, "target_origin": "given", "thresholds": [0.3, TARGET]}
    plan = replace(base.plan, measure="estimate", step="model", **goals)
    return summarise(replace(base, plan=plan, trials=trials, curves=curves))

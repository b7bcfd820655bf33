"""Grids with known answers, of a loader's options and of the workload's."""

import made_up
from made_up import Planted
from made_up_estimates import curve, estimate

from loaderbench import records as r
from loaderbench.analysis.summary import summarise
from loaderbench.specs import written


def setting(name, rate, *, traits=None, entry=None, count=6000, **options):
    """A loader with these options, and next to no start-up."""
    fields = {"options": {"workers": 2} | options, "traits": r.Traits(**(traits or {}))}
    spec = f"{name}[{written(options)}]" if options else name
    return Planted(spec, rate, startup_s=1e-4, count=count, entry=fields | (entry or {}))


def square(name="torch", joint=6.0):
    """Four workers triple the rate and OpenCV doubles it. `joint` is what both do."""
    gains = {(1, "pil"): 1, (1, "opencv"): 2, (4, "pil"): 3, (4, "opencv"): joint}
    return [setting(name, 500 * g, workers=w, decoder=d) for (w, d), g in gains.items()]


def summary(loaders, **how):
    if how.get("measure") == "estimate":
        del how["measure"]
        return estimate(loaders, [curve(loaders[0].count)] * 2, **how)
    return summarise(made_up.result(loaders, **how))


def point(loaders, options, **how):
    """The result at one setting of the workload."""
    everything = {"batch_size": 32, "epochs": 8} | options
    facts = r.WorkloadFacts(f"classify[{written(options)}]", "classify", everything, "accuracy")
    return summary(loaders, workload=facts, **how)


def workload_grid(seed=0, **how):
    """A batch of 512 doubles the rate, and Adam halves the samples. FFCV is 1.5 times as fast."""
    points = [(size, optimizer) for size in (128, 512) for optimizer in ("sgd", "adam")]
    summaries = []
    for number, (size, optimizer) in enumerate(points):
        rate, count = (1000 if size == 128 else 2000), (6000 if optimizer == "sgd" else 3000)
        loaders = [setting("torch", rate, count=count), setting("ffcv", 1.5 * rate, count=count)]
        options = {"batch_size": size, "optimizer": optimizer}
        summaries.append(point(loaders, options, seed=4 * seed + number, **how))
    return summaries

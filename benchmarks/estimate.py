"""`--measure estimate` against `--measure tta`: wall time, error at equal samples, and leaders.

python benchmarks/estimate.py FOLDER DATA WORKLOAD TARGET [ROUNDS [LOADERS]]

Each measure starts from an empty cache. The estimate is then repeated with its cache kept.
"""

import statistics
import sys
import tempfile
import time

import loaderbench
from loaderbench.analysis.prediction import predicted
from loaderbench.records import Point

SOONER, SOONER_CACHED, MEDIAN_ERROR = 5, 10, 0.05


def timed(measure, name, cache):
    began = time.perf_counter()
    summary = loaderbench.compare(
        more[1:] or None,
        data=data,
        workload=workload,
        target=float(target),
        repeats=int(more[0]) if more else 5,
        measure=measure,
        out=f"{folder}/{name}",
        cache_dir=cache,
    )
    wall_s = time.perf_counter() - began
    print(f"{name}: {wall_s:.0f} s, best {summary.verdict.best}", flush=True)
    return summary, wall_s


def errors(estimate, truth):
    """For each loader, its probes' prediction for the samples that each real trial took."""
    for row, real in zip(estimate.loaders, truth.loaders, strict=True):
        ratios = [
            predicted(probe, [Point(count, 0)], truth.result.data.train)
            .timing.evaluations[0]
            .time_s
            / real.values["tta_s"][round]
            for probe in row.trials.values()
            for round, count in real.values["samples_to_target"].items()
        ]
        yield row.spec, statistics.geometric_mean(ratios) - 1


folder, data, workload, target, *more = sys.argv[1:]
with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
    first = timed("estimate", "estimate", one)
    truth, truth_s = timed("tta", "tta", other)
    again = timed("estimate", "estimate-cached", one)

print("trainings:", ", ".join(f"{r.spec} {r.metrics['tta_s'].value:.0f} s" for r in truth.loaders))
met = True
for (estimate, wall_s), sooner in ((first, SOONER), (again, SOONER_CACHED)):
    found = dict(errors(estimate, truth))
    median = statistics.median(map(abs, found.values()))
    print(f"{truth_s / wall_s:.1f} times sooner (target {sooner}), median error {median:.1%}:")
    print("  " + ", ".join(f"{spec} {error:+.1%}" for spec, error in found.items()))
    # Neither may rule out the other's leader.
    agree = all(
        a.ranking[0].spec in b.verdict.best for a, b in ((estimate, truth), (truth, estimate))
    )
    print(f"  leaders {'agree' if agree else 'differ'}")
    met &= truth_s / wall_s >= sooner and median <= MEDIAN_ERROR and agree
sys.exit(not met)

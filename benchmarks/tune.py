"""`tune` against a comparison of the whole grid: the rate that it finds, and its wall time.

python benchmarks/tune.py DATA WORKLOAD GRID [ROUNDS]

Both start from an empty cache. The tuned setting is judged by its rate in the grid's own trials.
"""

import sys
import tempfile
import time

import loaderbench
from loaderbench.analysis.tuned import tunings

SHORTFALL, TIME_SHARE = 0.05, 0.2


def timed(command, **options):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        summary = command(
            grid,
            data=data,
            workload=workload,
            step="none",
            out=f"{folder}/out",
            cache_dir=f"{folder}/cache",
            **options,
        )
        return summary, time.perf_counter() - began


data, workload, grid, *rounds = sys.argv[1:]
tuned, tune_s = timed(loaderbench.tune)
whole, whole_s = timed(loaderbench.compare, repeats=int(rounds[0]) if rounds else 3)
(tuning,) = tunings(tuned)
chosen = next(row for row in whole.loaders if row.entry.options == tuning.advised.entry.options)
for row in whole.ranking:
    print(
        f"{row.metrics['samples_per_s'].value:8,.0f}/s  {row.spec}{'  <- tuned' * (row is chosen)}"
    )
shortfall = (
    1 - chosen.metrics["samples_per_s"].value / whole.ranking[0].metrics["samples_per_s"].value
)
print(f"{shortfall:.1%} short of the best of {len(whole.loaders)} settings")
print(f"{tune_s:.0f} s against {whole_s:.0f} s: {tune_s / whole_s:.0%} of the time")
sys.exit(shortfall > SHORTFALL or tune_s > TIME_SHARE * whole_s)

"""How far the meters are from planted values. Targets: 3% for time and CPU, 5% for memory."""

import sys
import tempfile
from pathlib import Path

import loaderbench

KNOWN = Path(__file__).resolve().parent.parent / "tests/planted/known.py"
FORKS = "Holds[workers=3]"  # taken off the shared memory's figure
PLANTED = [
    ("Paced[ms=40,start_ms=1460,depth=1]", "startup_s", 1.5),
    ("Paced[ms=40,start_ms=1460,depth=1]", "samples_per_s", 800),
    ("Paced[ms=40,depth=64]", "samples_per_s", 800),
    ("Burns[ms=150,burn_ms=100,where=thread]", "cpu_ms_per_sample", 100 / 32),
    ("Burns[ms=150,burn_ms=100,where=child]", "cpu_ms_per_sample", 100 / 32),
    ("Burns[ms=150,burn_ms=100,where=orphan]", "cpu_ms_per_sample", 100 / 32),
    ("Holds[workers=0,own_mb=800]", "loader_memory_bytes", 800e6),
    ("Holds[workers=3,shared_mb=800]", "memory_bytes", 800e6),
    ("Holds[workers=0,leak_mb=50]", "memory_growth_bytes", 50e6),
]


def main():
    names = sorted({FORKS, *(name for name, _, _ in PLANTED)})
    with tempfile.TemporaryDirectory() as out:
        summary = loaderbench.compare(
            [f"{KNOWN}:{name}" for name in names],
            data="synthetic[samples=320,classes=2,width=32,height=32]",
            workload="classify[size=16]",
            step="none",
            repeats=1,
            audit=False,
            out=out,
        )
    metrics = {name: row.metrics for name, row in zip(names, summary.loaders, strict=True)}
    met = True
    for name, metric, planted in PLANTED:
        floor = metrics[FORKS][metric].value if metric == "memory_bytes" else 0
        error = (metrics[name][metric].value - floor) / planted - 1
        print(f"{name:<40} {metric:<20} {error:+.1%}")
        met &= abs(error) <= (0.05 if "memory" in metric else 0.03)
    return not met


if __name__ == "__main__":
    sys.exit(main())

"""The CI gate on real runs: false alarms, and how often a planted 15% slowdown is caught.

    python benchmarks/gate.py FOLDER [RUNS]

Each run is a whole `--preset ci` comparison of torch and webdataset. Runs cycle through four
kinds: plain or slowed, on an idle machine or beside a busy process. Every plain run is then the
baseline for every other run. Runs already in FOLDER are kept.

Targets: at least 9 in 10 caught, at most 1 false alarm in 20, and under 4 minutes a run.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import loaderbench

KINDS = ["plain-idle", "plain-loaded", "slowed-idle", "slowed-loaded"]
SLOWED = Path(__file__).with_name("slowed.py")


@contextlib.contextmanager
def busy_process():
    spin = subprocess.Popen(
        [sys.executable, "-c", "import time\nwhile time.process_time() < 900: pass"]
    )
    try:
        yield
    finally:
        spin.kill()
        spin.wait()


def run(kind, out):
    os.environ["SLOWDOWN"] = "0.15" if kind.startswith("slowed") else "0"
    began = time.perf_counter()
    with busy_process() if kind.endswith("loaded") else contextlib.nullcontext():
        loaderbench.compare([f"{SLOWED}:Slowed", "webdataset"], preset="ci", out=out)
    print(f"{out.name}: {time.perf_counter() - began:.0f} s", flush=True)


def main(folder, runs=14):
    results = {}
    for number, kind in enumerate(itertools.islice(itertools.cycle(KINDS), int(runs))):
        out = Path(folder, f"{number:02}-{kind}")
        if not out.exists():
            run(kind, out)
        results[out] = kind.split("-")

    statuses = defaultdict(list)
    for baseline, current in itertools.permutations(results, 2):
        if results[baseline][0] == "plain":
            (_, before), (code, now) = results[baseline], results[current]
            statuses[code, before, now].append(loaderbench.check(baseline, current).exit_status)
    for (code, before, now), found in sorted(statuses.items()):
        counts = ", ".join(f"{found.count(status)} exit {status}" for status in (0, 1, 2))
        print(f"{code:<6} {before:>6} → {now:<6} {counts}")
    plain, slowed = (
        [s for key in statuses if key[0] == code for s in statuses[key]]
        for code in ("plain", "slowed")
    )
    alarms, caught = len(plain) - plain.count(0), slowed.count(1)
    print(f"false alarms: {alarms} of {len(plain)}; caught: {caught} of {len(slowed)}")
    return alarms > len(plain) / 20 or caught < 0.9 * len(slowed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

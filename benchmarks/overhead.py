"""What loaderbench itself costs: the commands that should answer at once, and the monitor.

    python benchmarks/overhead.py [RESULT]

Targets: --help and list within 0.5 s; the monitor under 1% of the cores' time. Without RESULT, a
short comparison is run.
"""

import statistics
import subprocess
import sys
import tempfile
import time

import loaderbench


def seconds(*words):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "loaderbench", *words], check=True, capture_output=True)
    return time.perf_counter() - began


def main(result=None):
    met = True
    for words in (["--help"], ["compare", "--help"], ["list"]):
        median = statistics.median(seconds(*words) for _ in range(11))
        print(f"{' '.join(words):<15} {median:.2f} s")
        met &= median <= 0.5
    with tempfile.TemporaryDirectory() as out:
        summary = (
            loaderbench.load(result)
            if result
            else loaderbench.compare(step="none", repeats=1, out=out)
        )
    for row in summary.loaders:
        used = statistics.fmean(trial.usage.monitor_cores for trial in row.trials.values())
        share = used / summary.result.machine.cores
        print(f"monitor, {row.spec:<11} {share:.2%} of the cores' time")
        met &= share < 0.01
    return not met


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

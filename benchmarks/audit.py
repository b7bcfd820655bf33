"""The audit's margins: honest loaders on many seeds, beside the mildest planted faults.

    python benchmarks/audit.py DATA [SEEDS [SIZE [LOADER ...]]]

Targets: no honest loader gets a note or fails; the probe takes under 15 s beyond start-up.
"""

import os
import sys
import time
from collections import defaultdict
from pathlib import Path

from loaderbench import plugins, specs
from loaderbench.contracts import Source
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import launch
from loaderbench.records import Check
from loaderbench.workloads.classify import Classify

HERE = Path(__file__).resolve().parent
MILD = ["EncodesAgain[quality=95]", "EncodesAgain[quality=50]", "Shrinks", "SkipsAntialiasing"]
SHOWN = ("pixels", "fidelity", "shuffle", "new order")


class Seeds(Job[tuple[float, list[Check]]], frozen=True):
    spec: str
    scan: str
    seeds: int
    size: int

    def run(self, link):
        with link.importing():
            from auditing import Audit

            loader = plugins.make_loader(specs.parse(self.spec))
            loader.import_library()
        data, began = Dataset.load(self.scan), time.perf_counter()
        audit = Audit(loader, data, link.scratch / "audit", self.size, whole=False)
        checks = audit.probe(0)
        probe_s = time.perf_counter() - began
        audit.write_whole()
        for seed in range(self.seeds):
            checks += audit.full_size(seed) + (audit.probe(seed) if seed else [])
            link.progress()
        return probe_s, checks


def main(data, seeds=20, size=64, *loaders):
    from audit import Seeds  # under the name that the job's process will import

    os.environ["PYTHONPATH"] = f"{HERE}:{HERE.parent}:{HERE.parent / 'tests'}"
    scan, _ = Classify().read(Source(data, None, 0, Cache.at(None), lambda _: None))
    faulty = [f"{HERE.parent}/tests/planted/unfair.py:{name}" for name in MILD]
    met = True
    for spec in loaders or [*plugins.CORE_LOADERS, *faulty]:
        honest = spec not in faulty
        probe_s, checks = launch(
            Seeds(spec, str(scan / "train"), int(seeds) if honest else 1, int(size))
        )
        figures = defaultdict(list)
        for check in checks:
            figures[check.name] += [] if check.figure is None else [check.figure]
        flagged = sorted({f"{c.name} {c.outcome}" for c in checks if c.outcome in ("note", "fail")})
        ranges = "  ".join(f"{n} {min(figures[n]):.2f}..{max(figures[n]):.2f}" for n in SHOWN)
        print(
            f"{spec.rpartition(':')[2]:<25} {probe_s:4.1f} s  {ranges}  {flagged or 'passed'}",
            flush=True,
        )
        met &= not (honest and flagged)
    return not met


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""What the harness adds to a trial, and the most batches a second that its loop can pass.

python benchmarks/waste.py

Targets: under 0.5 s beyond imports and the clock; 50,000 batches a second with --step none.
"""

import statistics
import sys
import time
from pathlib import Path

from loaderbench import Loader
from loaderbench.jobs.launch import launch
from loaderbench.run.describe import ImportLoader
from loaderbench.run.preparing import prepare_loaders
from loaderbench.run.progress import Progress
from loaderbench.run.request import make_request
from loaderbench.run.setup import Setup
from loaderbench.run.target import decode_validation
from loaderbench.run.trials import run_trial
from loaderbench.trial.job import TrialJob

ADDED_S, BATCHES_A_SECOND = 0.5, 50_000


class Instant(Loader):
    """Every batch is made before the first is asked for."""

    def prepare(self, data, folder):
        (folder / "labels").write_bytes(data.integers["label"].tobytes())

    def epochs(self, copy, feed):
        import torch

        labels = torch.frombuffer(bytearray(Path(copy.location, "labels").read_bytes()), dtype=int)
        image = torch.zeros(feed.batch_size, 3, 64, 64, dtype=torch.uint8)
        batches = [
            {"id": ids, "label": labels[ids], "image": image[: len(ids)]}
            for ids in torch.randperm(copy.samples).split(feed.batch_size)
        ]
        while True:
            yield batches


def trials(loader, count, goal, **options):
    """Each with its wall time. The imports are done once, in a guard that is kept."""
    setup = Setup(
        make_request({"loaders": loader, "audit": False, "device": "cpu", **options}), Progress()
    )
    setup.read_data()
    prepare_loaders(setup)
    (contestant,) = setup.contestants
    bench = setup.bench(decode_validation(setup) if goal == "score" else None)
    job = TrialJob(bench, "loader", goal, 0, stop_score=0.4, audited=True)
    with setup.preloading():
        for number in range(count + 1):
            began = time.perf_counter()
            trial = run_trial(setup, job, contestant)
            if number:
                yield trial.timing, time.perf_counter() - began


def guard_start_s():
    began = time.perf_counter()
    launch(ImportLoader(name=f"{__file__}:Instant"))
    return time.perf_counter() - began


def main():
    own = statistics.median(
        wall_s - timing.window_start_s - timing.window_s
        for timing, wall_s in trials("torch", 5, "score")
    )
    start_s = statistics.median(guard_start_s() for _ in range(5))
    print(f"off the clock: {own:.2f} s, and {start_s:.2f} s to start Python and import loaderbench")
    rate = statistics.median(
        timing.window_samples / 32 / timing.window_s
        for timing, _ in trials(f"{__file__}:Instant", 3, "steady", step="none", window=0.5)
    )
    print(f"--step none, with the audit's ledger: {rate:,.0f} batches a second")
    return own >= ADDED_S or rate < BATCHES_A_SECOND


if __name__ == "__main__":
    sys.exit(main())

"""The meters against planted loaders: time and CPU within 3%, memory within 5%."""

import subprocess
import sys

import pytest
from driving import planted, quick

from loaderbench.host import usable_cores

pytestmark = pytest.mark.alone

DATA = "synthetic[samples=320,classes=2,width=32,height=32]"  # ten batches an epoch
MB = 10**6


def measured(*specs, **options):
    options = {"data": DATA, "workload": "classify[size=16]", "window": 2} | options
    summary = quick(*(planted("known", spec) for spec in specs), **options)
    assert summary.ok
    return summary, [{n: e.value for n, e in row.metrics.items()} for row in summary.loaders]


def test_rate_start_up_and_waiting_match_a_planted_delay_at_any_queue_depth():
    specs = [f"Paced[ms=40,start_ms=1460,depth={depth}]" for depth in (1, 64)]
    summary, figures = measured(*specs, step="10ms")
    for found in figures:
        assert found["samples_per_s"] == pytest.approx(800, rel=0.03)
        assert found["startup_s"] == pytest.approx(1.5, rel=0.03)
        assert found["wait_fraction"] == pytest.approx(0.75, rel=0.03)
    assert summary.ceiling["samples_per_s"].value == pytest.approx(3200, rel=0.03)


def test_a_step_slower_than_the_loader_sets_the_rate():
    _, (found,) = measured("Paced[ms=10,depth=64]", step="35ms")
    assert found["samples_per_s"] == pytest.approx(32 / 0.035, rel=0.03)
    assert found["wait_fraction"] < 0.03


def test_time_to_accuracy_includes_evaluation_and_its_parts_add_up():
    specs = [f"Paced[ms=50,depth={depth}]" for depth in (2, 64)]
    options = {"step": "model", "measure": "tta", "target": 1.0}
    summary, figures = measured(*specs, **options, workload="classify[size=16,epochs=4]")
    for row, found in zip(summary.loaders, figures, strict=True):
        assert row.status == "missed"
        assert found["tta_s"] == pytest.approx(40 * 0.05, rel=0.03)
        parts = [found[name] for name in ("startup_s", "wait_s", "compute_s", "evaluate_s")]
        assert min(parts) > 0
        assert sum(parts) == pytest.approx(found["tta_s"])


def test_cpu_time_includes_workers_that_exited_and_orphans():
    # Long burns, beside which the real cost of forking and exiting is small.
    specs = [f"Burns[ms=300,burn_ms=200,where={where}]" for where in ("thread", "child", "orphan")]
    for found in measured(*specs, window=4)[1]:
        assert found["cpu_ms_per_sample"] == pytest.approx(200 / 32, rel=0.03)
        assert found["cpu_cores"] == pytest.approx(200 / 300, rel=0.03)


def test_memory_shared_among_workers_counts_once_and_a_leak_shows_as_growth():
    specs = [
        "Holds[workers=0,own_mb=800]",
        "Holds[workers=3,shared_mb=800]",
        "Holds[workers=3]",  # what three forks cost by themselves
        "Holds[workers=0,leak_mb=50]",
    ]
    _, (own, shared, forks, leaky) = measured(*specs, window=3)
    assert own["loader_memory_bytes"] == pytest.approx(800 * MB, rel=0.05)
    assert shared["memory_bytes"] - forks["memory_bytes"] == pytest.approx(800 * MB, rel=0.05)
    assert leaky["memory_growth_bytes"] == pytest.approx(50 * MB, rel=0.05)
    assert abs(own["memory_growth_bytes"]) < 1 * MB


def test_workers_that_come_and_go_count_in_the_peak_and_are_no_leak():
    (row,) = quick(planted("pipelines", "with_workers"), repeats=2).loaders
    assert row.metrics["loader_memory_bytes"].value > 150 * MB
    assert max(map(abs, row.values["memory_growth_bytes"].values())) < 2 * MB


def test_a_trial_disturbed_by_other_load_is_repeated_and_then_marked():
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 120: pass"]
    load = [subprocess.Popen(spin) for _ in range(max(1, usable_cores() // 2))]
    try:
        summary, _ = measured("Paced", window=0.5)
    finally:
        for process in load:
            process.kill()
            process.wait()
    assert [trial.disturbed for trial in summary.result.trials] == [True] * 3
    assert summary.loaders[0].disturbed == 1

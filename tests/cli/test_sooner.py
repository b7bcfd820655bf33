"""Estimates, tuning, grids of workloads and the scorecard, from the command line."""

import json
from pathlib import Path

from driving import SMALL, planted, run, run_json

import loaderbench

SHORT = ["--data", SMALL, "--device", "cpu", "--window", 0.3, "--repeats", 1]


def test_an_estimate_trains_twice_for_all_and_again_only_for_a_lossy_copy():
    flags = [*SHORT, "--workload", "classify[size=16,epochs=4]", "--measure", "estimate"]
    done = run("compare", "--loaders", "torch,torch[mode=jpg]", *flags, "--target", 0.45, "--json")
    printed = json.loads(done.stdout)
    assert [(row["status"], row["estimated"]) for row in printed["loaders"]] == [("ok", True)] * 2
    curves = loaderbench.load(printed["result"]).result.curves
    assert [curve.entry for curve in curves] == [None, None, 1, 1]
    assert done.stderr.count("Untimed training") == 4 and "long run" not in done.stderr

    easier = run("compare", "--loaders", "torch", *flags, "--target", 0.42)
    assert "Untimed training" not in easier.stderr
    assert "est. time to 42%" in easier.stdout and "are estimates" in easier.stdout

    cold = run(
        "compare", "--loaders", "torch", *flags, "--target", 0.42, "--page-cache", "cold", status=2
    )
    assert "No estimate can be made" in cold.stderr


def test_tune_finds_the_planted_setting_and_prints_a_spec_that_says_so():
    spec = planted("known", "Tunable")
    flags = [*SHORT, "--step", "none", "--repeats", 2]
    (row,) = run_json("tune", "--loaders", spec, "--workload", "classify[size=16]", *flags)[
        "loaders"
    ]
    assert (row["spec"], row["default"]["spec"]) == (f"{spec}[pause_ms=0]", spec)
    assert row["gain"]["value"] > 1
    tried = [each["spec"] for each in row["search"]["tried"]]
    assert sum("pause_ms=80" in each for each in tried) == 1
    assert not any(
        "drops=true" in each["spec"] and each["samples_per_s"] for each in row["search"]["tried"]
    )
    assert "Default and tuned" in next(Path("results").glob("*/report.md")).read_text()


def test_a_grid_of_workloads_runs_each_to_one_target_where_lower_is_better():
    workload = planted("workloads", "ErrorRate") + "[batch_size=16|32]"
    flags = [*SHORT, "--no-audit", "--to-end", "--inference", "--price", 36, "--out", "grid"]
    printed = run_json("compare", "--loaders", "torch", "--workload", workload, *flags)
    points = [loaderbench.load(row["result"]) for row in printed["loaders"]]
    assert [point.result.workload.options["batch_size"] for point in points] == [16, 32]
    (target,) = {point.result.plan.target for point in points}
    assert target < 0.66 and printed["verdict"]["best"]
    for point in points:
        (row,) = point.loaders
        evaluations = row.trials[0].timing.evaluations
        first = next((e for e in evaluations if e.score <= target), evaluations[-1])
        assert row.values["samples_to_target"][0] == first.samples
        assert evaluations[-1].samples == 3 * 321
        assert row.metrics["final_score"].value == evaluations[-1].score
        latency, cost = (row.metrics[f"inference_{n}"].value for n in ("latency_ms", "cost_usd"))
        assert abs(cost / (latency / 10) - 1) < 1e-9
    assert "batch_size" in Path("grid/report.md").read_text()
    assert "already finished" in run("compare", "--resume", "grid").stderr

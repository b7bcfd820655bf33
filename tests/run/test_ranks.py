"""Several ranks and nodes, with real launchers, torchrun and gloo on loopback."""

import json
import os

import numpy as np
import psutil
import pytest
from driving import QUICK_FLAGS, SMALL, free_port, launcher, planted, quick, wait_for

import loaderbench
from loaderbench.records import GpuUsage, Reading, Traffic, Transfer, Usage
from loaderbench.run.totals import added_up


def sharded(name):
    return planted("sharded", name)


def left_running():
    found = (process.info for process in psutil.process_iter(["environ", "cmdline"]))
    return [p["cmdline"] for p in found if (p["environ"] or {}).get("LAUNCHED_IN") == os.getcwd()]


def test_uneven_shares_train_as_one_process_would_on_each_steps_samples():
    options = {"step": "model", "target": 1, "to_end": True, "nproc": 2}
    summary = quick(sharded("Lopsided"), workload=sharded("MeanId"), **options)
    (row,) = summary.loaders
    assert row.status == "ok", row.reason
    first, last = np.arange(281), np.arange(281, 321)
    weight = 0
    for start in 2 * list(range(0, 281, 32)):
        weight += 0.1 * (np.r_[first[start:][:32], last[start:][:32]].mean() - weight)
    trial = row.trials[0]
    assert trial.timing.evaluations[-1].score == pytest.approx(weight, rel=1e-5)
    assert (trial.ranks, trial.timing.samples, trial.timing.batches) == (2, 642, 18)

    alone, both = map({trial.ranks: trial for trial in summary.result.scaling}.get, (1, 2))
    assert both.usage.memory_bytes > 1.3 * alone.usage.memory_bytes
    rates = [t.timing.window_samples / t.timing.window_s for t in (alone, both)]
    assert row.metrics["scaling_efficiency"].value == pytest.approx(rates[1] / rates[0] / 2)


def test_two_nodes_make_one_result_and_a_dead_rank_fails_only_its_loader():
    flags = ["--loaders", f"torch,{sharded('LosesARank')}", "--data", SMALL, "--step", "none"]
    flags += ["--device", "cpu", "--window", 0.2, "--repeats", 1, "--price", 2, "--json"]
    flags += ["--nnodes", 2, "--rdzv-endpoint", f"127.0.0.1:{free_port()}"]
    nodes = [launcher(*flags) for _ in range(2)]
    ended = [(*node.communicate(timeout=600), node.returncode) for node in nodes]
    (silent, _, _), (printed, errors, status) = sorted(ended)
    assert (silent, status) == ("", 1), errors
    content = json.loads(printed)
    fine, dead = content["loaders"]
    assert (fine["status"], dead["status"]) == ("ok", "failed")
    assert "node 1, rank 1: killed (SIGKILL)" in dead["reason"]
    outcomes = {check["name"]: check["outcome"] for check in fine["audit"]}
    assert (outcomes["ranks"], outcomes["coverage"], outcomes["padding"]) == (
        "pass",
        "pass",
        "note",
    )

    result = loaderbench.load(content["result"]).result
    assert (result.plan.ranks, result.plan.price.usd_per_hour) == (2, 4)
    both, alone = (next(t for t in ts if t.entry == 0) for ts in (result.trials, result.scaling))
    assert both.usage.memory_bytes > 1.3 * alone.usage.memory_bytes
    assert "127.0.0.1" not in result.command
    wait_for(lambda: not left_running(), 10)


def test_nodes_with_other_data_are_refused_before_anything_is_timed():
    flags = ["--loaders", "torch", *QUICK_FLAGS, "--nnodes", 2, "--out", "out"]
    flags += ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    other = ["--data", "synthetic[samples=40,width=32,height=32]"]
    nodes = [launcher(*flags, "--node-rank", 0), launcher(*flags, "--node-rank", 1, *other)]
    errors = [node.communicate(timeout=300)[1] for node in nodes]
    assert [node.returncode for node in nodes] == [2, 1], errors
    assert all("differ in their data" in error for error in errors)
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nproc": 2, "measure": "estimate"}, "one rank"),
        ({"nproc": 2, "inference": True}, "one rank"),
        ({"nnodes": 2}, "--rdzv-endpoint"),
        ({"nnodes": 2, "node_rank": 2, "master_addr": "localhost"}, "below --nnodes 2"),
        ({"nnodes": 2, "rdzv_backend": "static", "master_addr": "localhost"}, "--node-rank"),
        ({"nnodes": 2, "tune": True, "master_addr": "localhost"}, "one node"),
    ],
)
def test_what_ranks_cannot_do_is_refused_at_once(options, words):
    with pytest.raises(loaderbench.UsageError, match=words):
        loaderbench.compare("torch", **options)


def usage(scale, other_cores, read_bytes=0):
    readings = [
        Reading(0, 0, 100 * scale),
        Reading(2 * scale, 2 * scale**2, 100 * scale, 0.25 * scale),
    ]
    close = Transfer(scale, 1000 * scale, 10 * scale)
    gpu, traffic = (
        GpuUsage(0.25 * scale, scale, scale, scale),
        Traffic([close], close, 0.1, scale / 4),
    )
    return Usage(scale, other_cores, 0, 100 * scale, 0, read_bytes, 0, readings, gpu, traffic)


def test_nodes_add_up_and_do_not_disturb_each_other_on_one_machine():
    nodes = [usage(1, other_cores=2), usage(2, other_cores=1.5, read_bytes=None)]
    total = added_up(nodes, ["one", "one"])
    assert (total.cpu_cores, total.memory_bytes, total.read_bytes) == (3, 300, None)
    assert total.readings[-1] == Reading(2, 2 + 4, 300, 0.25)
    assert total.gpu == GpuUsage(0.375, 3, 3, 3)
    assert total.traffic == Traffic([Transfer(1, 3000, 30)], Transfer(1, 3000, 30), 0.2, 0.5)
    assert (total.other_cores, added_up(nodes, ["one", "two"]).other_cores) == (0.5, 2)

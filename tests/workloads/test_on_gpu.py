"""Workloads, loaders and ranks on a GPU. `make gpu-check` runs these, several at a time."""

import json

import pytest
import torch
from driving import free_port, launcher, require_loader

import loaderbench
from loaderbench import plugins

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]

TINY = "synthetic[samples=4096,classes=3,width=32,height=32]"
DETECTOR = "coco[backbone=resnet18,weights=none,size=64,width=64,depth=1,optimizer=adam,lr=0.002"
EXTRAS = {"squad": "transformers", "coco": "pycocotools"}
CASES = {
    "cifar10[epochs=10]": (TINY, 0.6),
    "cifar10[epochs=10,width=16,compile=true]": (TINY, 0.6),
    "imagenet[epochs=12,batch_size=64,size=64,top=1]": ("synthetic[samples=2048,classes=3]", 0.5),
    "squad[model=small,epochs=4]": ("synthetic", 0.3),
    f"{DETECTOR},epochs=8]": ("synthetic[samples=320,width=160,height=120]", 0.05),
}


@pytest.mark.parametrize("workload", CASES)
def test_a_workload_learns_and_answers(workload):
    pytest.importorskip(EXTRAS.get(workload.partition("[")[0], "torch"))
    data, target = CASES[workload]
    options = {"device": "cuda", "repeats": 1, "window": 1, "inference": True}
    summary = loaderbench.compare(
        "torch[workers=3]", data=data, workload=workload, target=target, **options
    )
    (row,) = summary.loaders
    assert (row.status, row.reason) == ("ok", None)
    assert 0 < row.metrics["inference_latency_ms"].value < 1000
    assert row.metrics["energy_to_target_j"].value > 0
    assert row.metrics["gpu_memory_bytes"].value > 10**8
    assert 0 <= row.metrics["gpu_utilization"].value <= 1
    assert 0 < row.metrics["compute_s"].value < row.metrics["tta_s"].value


def test_an_estimates_probes_can_start_cuda_after_a_fork():
    options = {"device": "cuda", "measure": "estimate", "repeats": 1, "window": 1}
    summary = loaderbench.compare("torch[workers=3]", data=TINY, target=0.5, **options)
    (row,) = summary.loaders
    assert row.status == "ok" and row.metrics["gpu_memory_bytes"].value > 10**8
    assert row.entry.stages.decode_ms > 0


@pytest.mark.parametrize("name", [name for name in plugins.registered("loader") if name != "torch"])
def test_a_loader_passes_the_audit_and_its_batches_train_the_model(name):
    options = {"device": "cuda", "repeats": 1, "window": 1, "workload": "classify[size=32]"}
    data = "synthetic[samples=2048,classes=3,width=96,height=80]"
    summary = loaderbench.compare(
        require_loader(f"{name}[workers=2]"), data=data, target=0.7, **options
    )
    (row,) = summary.loaders
    assert (row.status, row.reason, row.notes) == ("ok", None, [])


def test_two_ranks_train_over_nccl():
    """As two nodes with names of their own, NCCL lets them share the one GPU."""
    flags = ["--loaders", "torch[workers=2]", "--data", TINY, "--workload", "cifar10[epochs=20]"]
    flags += ["--target", 0.6, "--device", "cuda", "--repeats", 1, "--window", 1, "--json"]
    flags += ["--nnodes", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    nodes = [launcher(*flags, "--node-rank", n, NCCL_HOSTID=f"node{n}") for n in range(2)]
    (printed, errors), _ = (node.communicate(timeout=400) for node in nodes)
    assert printed, errors
    (row,) = json.loads(printed)["loaders"]
    assert (row["status"], row["reason"]) == ("ok", None), errors
    assert row["metrics"]["scaling_efficiency"]["value"] > 0

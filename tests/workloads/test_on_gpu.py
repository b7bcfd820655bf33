"""Every workload on a GPU, on generated data. `make gpu-check` runs these, several at a time."""

import pytest
import torch

import loaderbench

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
    assert summary.diagnosis(row).cores_needed > 0

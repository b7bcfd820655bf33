"""The workloads in examples/, which users copy."""

import numpy as np
from driving import CHECKOUT, quick

EXAMPLE = CHECKOUT / "examples/my_workload.py"
DATA = "synthetic[samples=160,classes=2,width=64,height=64]"


def scores(workload, target):
    summary = quick(
        "torch[workers=1]", workload=f"{EXAMPLE}:{workload}", data=DATA, step="model", target=target
    )
    assert summary.loaders[0].status == "ok"
    *_, trial = (trial for trial in summary.result.trials if trial.entry == 0)
    return [evaluation.score for evaluation in trial.timing.evaluations]


def test_a_replaced_model_trains_until_its_accuracy_rises_to_the_target():
    *before, last = scores("Mine", 0.8)
    assert max(before) < 0.8 <= last


def test_a_whole_workload_trains_until_its_error_falls_to_the_target():
    *before, last = scores("Autoencoder[channels=12]", 0.12)
    assert last <= 0.12 < min(before)


def test_a_table_is_split_limited_and_learnt():
    x = np.random.default_rng(0).normal(size=(1000, 2))
    np.savetxt("table.csv", np.c_[x, x @ [2, -1]], delimiter=",", header="a,b,y")
    workload = f"{CHECKOUT}/examples/my_table.py:Regression[inputs=2]"
    options = {"data": "table.csv", "limit": 500, "step": "model", "target": 0.3}
    summary = quick("torch[workers=0]", workload=workload, **options)
    data = summary.result.data
    assert (data.name, data.train, data.source_train, data.validation) == (
        "table.csv",
        500,
        800,
        200,
    )
    assert summary.loaders[0].status == "ok"

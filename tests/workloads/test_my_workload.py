"""examples/my_workload.py, which users copy."""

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

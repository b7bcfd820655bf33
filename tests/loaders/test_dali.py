"""What the contract suite does not ask of DALI."""

import pytest
import torch
from driving import SMALL, require_loader, run_json
from native_jobs import ReadDamaged, Threads, negative, outcomes

from loaderbench.jobs.launch import JobFailed, launch
from loaderbench.loaders.dali import DALI
from loaderbench.recipe import ColourJitter, RandAugment, Recipe, Resize

pytestmark = pytest.mark.extra


def test_rand_augment_and_a_users_function_pass_the_audit(tmp_path):
    found = outcomes(require_loader("dali"), (negative(tmp_path), RandAugment()), tmp_path)
    assert found["steps"] == found["pixels"] == "pass"


def test_it_declines_to_change_the_hue():
    assert "hue" in DALI().unsupported(Recipe(Resize(32), steps=(ColourJitter(hue=0.1),)), 1)


def test_closing_ends_its_own_threads():
    assert len(set(launch(Threads(require_loader("dali"))))) == 1


def test_an_index_that_lost_its_samples_is_an_error():
    with pytest.raises(JobFailed, match="list 33 of 45 samples"):
        launch(ReadDamaged(require_loader("dali"), ".idx"))


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("workload", ["classify", "cifar10"])
def test_it_is_fair_on_a_gpu_wherever_it_decodes(workload):
    loaders = require_loader("dali[decode_on=auto|cpu]")
    words = ["--loaders", loaders, "--data", SMALL, "--workload", workload, "--device", "cuda"]
    assert [row["status"] for row in run_json("audit", *words)["loaders"]] == ["ok", "ok"]

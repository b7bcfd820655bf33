"""Grain's worker processes."""

import pytest
from driving import require_loader, scanned
from loader_contract import Deliver

from loaderbench.jobs.launch import launch
from loaderbench.recipe import RandomResizedCrop, Recipe

pytestmark = pytest.mark.extra


def test_worker_processes_deliver_whole_epochs_with_draws_of_their_own_and_end(tmp_path):
    spec = require_loader("grain[method=process,workers=2]")
    _, scan, _ = scanned("synthetic[samples=5,classes=2,width=120,height=96]")
    # Three batches an epoch, so the workers take turns at the short one.
    recipe = Recipe(RandomResizedCrop(32), flip=0.5)
    found = launch(Deliver(spec, str(scan / "train"), recipe, 2, 20, str(tmp_path)))
    assert [sorted(ids) for ids in found.ids] == [[0, 1, 2, 3, 4]] * 20
    assert found.sizes == [[2, 2, 1]] * 20
    assert len({digest for epoch in found.digests for digest in epoch.values()}) >= 98
    # Grain keeps one idle ThreadPool a process, with which it frees shared memory.
    assert [name for name in found.left_running if "process" in name or "grain" in name] == []

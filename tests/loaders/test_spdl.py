"""SPDL's own decoder, and its worker processes."""

from ctypes.util import find_library

import pytest
from driving import SMALL, require_loader, scanned
from loader_contract import AuditCases, Case, Deliver
from sample_data import SCENES, scenes

from loaderbench.jobs.launch import launch
from loaderbench.recipe import Cutout, RandomResizedCrop, Recipe

pytestmark = pytest.mark.extra
RECIPE = Recipe(RandomResizedCrop(32, (0.35, 1.0)), flip=0.5)


@pytest.mark.skipif(not find_library("avdevice"), reason="FFmpeg's libraries are not installed")
def test_its_own_decoder_follows_the_recipe_beside_every_kind_of_field(tmp_path):
    require_loader("spdl")
    scenes(SCENES).save(tmp_path / "scenes")
    recipe = Recipe(RECIPE.crop, RECIPE.flip, (Cutout(8),))
    cases = {
        mode: Case({"decoder": "spdl", "mode": mode}, str(tmp_path / "scenes"), recipe, probed)
        for mode, probed in (("original", True), ("raw", False))
    }
    found = launch(AuditCases(["spdl"], cases))["spdl"]
    outcomes = {check.name: check.outcome for check in found["original"].checks}
    assert "fail" not in outcomes.values(), found["original"].checks
    assert {outcomes[name] for name in ("crops", "flips", "steps", "arrays")} == {"pass"}
    assert found["raw"].error < 2


def test_worker_processes_deliver_whole_epochs_and_end_on_closing(tmp_path):
    data, scan, _ = scanned(SMALL)
    spec = require_loader("spdl[method=process,workers=3]")
    found = launch(Deliver(spec, str(scan / "train"), RECIPE, 32, 2, str(tmp_path)))
    assert [sorted(ids) for ids in found.ids] == [list(range(len(data)))] * 2
    assert found.ids[0] != found.ids[1]
    assert len({digest for epoch in found.digests for digest in epoch.values()}) > 1.96 * len(data)
    assert found.left_running == []

"""torchdata's worker processes, and an exit that leaves its nodes running."""

import subprocess
import sys

import pytest
from driving import SMALL, require_loader, scanned
from loader_contract import Deliver

from loaderbench import find_loader
from loaderbench.jobs.launch import launch
from loaderbench.recipe import ColourJitter, Recipe, Resize

pytestmark = pytest.mark.extra


def test_worker_processes_draw_apart_from_torchs_generator_and_end_on_closing(tmp_path):
    spec = require_loader("torchdata[method=process,workers=2,decoder=pil]")
    _, scan, _ = scanned("synthetic[samples=2,classes=2,width=40,height=40]")
    # With Pillow, the jitter draws from torch's generator. Each epoch is one worker's task.
    recipe = Recipe(Resize(16), steps=(ColourJitter(0.9, 0.9, 0.9, 0.4),))
    found = launch(Deliver(spec, str(scan / "train"), recipe, 2, 40, str(tmp_path)))
    assert [sorted(ids) for ids in found.ids] == [[0, 1]] * 40
    assert len({digest for epoch in found.digests for digest in epoch.values()}) >= 78
    assert found.left_running == []


def test_a_script_that_never_closes_its_epochs_still_exits():
    script = (
        "import loaderbench\n"
        f"epochs = loaderbench.epochs({require_loader('torchdata')!r}, data={SMALL!r})\n"
        "print(len(next(iter(next(epochs)))['id']))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert done.stdout == b"32\n", done.stderr


@pytest.mark.parametrize("name", ["torchdata", "spdl", "grain"])
def test_many_workers_are_processes_unless_told_otherwise(name):
    cls = find_loader(name)
    loaders = cls(workers=4), cls(workers=5), cls(workers=5, method="thread")
    assert [loader.method for loader in loaders] == ["thread", "process", "thread"]

"""Setting up the model and the data in a job that trains without a loader or a clock."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from loaderbench import plugins
from loaderbench.contracts import Feed, Workload
from loaderbench.dataset import Dataset
from loaderbench.jobs.job import Link
from loaderbench.trial.job import Bench

if TYPE_CHECKING:
    from loaderbench.trial.steps import ModelStep


def open_bench(bench: Bench, link: Link) -> tuple[Workload, Dataset]:
    with link.importing(gpu=bench.device == "cuda"):
        import torch

        workload = plugins.make_workload(bench.workload)
    torch.set_num_threads(bench.model_threads)
    assert bench.scan
    return workload, Dataset.load(Path(bench.scan, "train"))


def model_step_for(bench: Bench, workload: Workload, seed: int) -> ModelStep:
    from loaderbench.trial.device import device_named
    from loaderbench.trial.steps import ModelStep

    assert bench.data
    return ModelStep(device_named(bench.device), workload, bench.data, seed)


def feed_for(bench: Bench, workload: Workload, seed: int, link: Link) -> Feed:
    return Feed(workload.batch_size, seed, workload.recipe(True), bench.device, link.scratch)

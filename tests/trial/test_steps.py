from types import SimpleNamespace

import pytest
import torch
from made_up import result

from loaderbench.contracts import Feed
from loaderbench.trial import steps
from loaderbench.trial.device import Cpu, device_named
from loaderbench.trial.feeders import sample_batch
from loaderbench.trial.steps import ModelStep
from loaderbench.workloads.classify import Classify

needs_gpu = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def make(device, seed=0, **options):
    workload = Classify(size=32, **options)
    batch = sample_batch(None, Feed(workload.batch_size, 0, workload.recipe(True), device, None))
    return ModelStep(device_named(device), workload, result([]).data, seed), batch


@pytest.mark.parametrize("device", DEVICES)
def test_the_step_learns_a_batch_by_heart(device):
    step, batch = make(device)
    for _ in range(120):
        step(batch, 32)
    assert step.busy_s() > 0
    assert step.score(batch) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_of_one_trains_a_model_whose_last_maps_are_one_pixel(device):
    step, batch = make(device, model="resnet18")
    before = step.model.fc.weight.clone()
    step({name: tensor[:1] for name, tensor in batch.items()}, 1)
    assert not torch.equal(step.model.fc.weight, before)


def test_the_seed_decides_the_initial_weights():
    first, again, other = (next(make("cpu", seed)[0].model.parameters()) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_the_schedule_is_torchs_one_cycle():
    optimizer = torch.optim.AdamW([torch.zeros(1)])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=1000)
    for number in range(999):
        assert Classify().learning_rate(number / 1000) == pytest.approx(
            schedule.get_last_lr()[0], abs=1e-4
        )
        optimizer.step()
        schedule.step()


@pytest.mark.parametrize(("fetch_s", "whole_s"), [(0.004, 0.404), (0.05, 0.54)])
def test_an_emulated_step_overlaps_the_fetching_of_the_next_batch(fetch_s, whole_s, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    clock.perf_counter = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(steps, "time", clock)
    step = steps.EmulatedStep(Cpu(), 0.04, 32)
    for _ in range(10):
        clock.sleep(fetch_s)
        step({}, 32)
    assert (step.busy_s(), clock.now) == pytest.approx((0.4, whole_s))

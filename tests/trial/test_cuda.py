"""The CUDA path. `make gpu-check` runs these."""

import time

import pytest
import torch

from loaderbench.trial.device import Cuda

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]

CYCLES = 200_000_000  # about a tenth of a second


def test_a_pinned_buffer_may_be_reused_after_release_while_steps_are_still_queued():
    device, buffer, sums = Cuda(), torch.empty(1 << 24, dtype=torch.uint8).pin_memory(), []
    for value in range(8):
        buffer.fill_(value)
        batch = device.put({"image": buffer})
        torch.cuda._sleep(CYCLES // 4)
        sums.append(batch["image"].sum())
        device.release()
    assert [int(total) for total in sums] == [value << 24 for value in range(8)]


def test_a_buffer_on_the_gpu_may_be_refilled_on_another_stream_after_release():
    device, buffer, own = Cuda(), torch.ones(1 << 20, device="cuda"), torch.cuda.Stream()
    batch = device.put({"image": buffer})
    torch.cuda._sleep(CYCLES)
    total = batch["image"].sum()
    device.release()
    with torch.cuda.stream(own):
        buffer.zero_()
    assert int(total) == 1 << 20


def test_copies_do_not_wait_for_earlier_steps():
    device, batch = Cuda(), {"image": torch.zeros(1 << 20).pin_memory()}
    spare = [device.put(batch) for _ in range(2)]  # so that no memory is allocated below
    del spare
    torch.cuda.synchronize()
    device.begin()
    torch.cuda._sleep(10 * CYCLES)
    device.end()
    device.put(batch)
    device.release()
    assert not torch.cuda.current_stream().query()


def test_events_time_the_gpus_work_and_not_the_gaps():
    device = Cuda()
    torch.cuda.synchronize()
    worked_s = 0
    for _ in range(4):
        began = time.perf_counter()
        device.begin()
        torch.cuda._sleep(2 * CYCLES)
        device.end()
        torch.cuda.synchronize()
        worked_s += time.perf_counter() - began
        time.sleep(0.1)
    assert device.busy_s() == pytest.approx(worked_s, rel=0.03)

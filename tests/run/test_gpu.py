"""Reading NVML, from a planted driver with two cards. `make gpu-check` uses a real one."""

from types import SimpleNamespace

import pynvml
import pytest

from loaderbench.run import gpu

CARDS = {"GPU-11aa-22": "first", "GPU-33bb-44": "second"}
DEVICES = CARDS | {"MIG-55cc": "slice"}


def found(uuid):
    if uuid not in DEVICES:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
    return uuid


@pytest.fixture
def driver(monkeypatch):
    now = SimpleNamespace(s=0.0, busy=0, used=0, mj=0)
    answers = {
        "Count": lambda: len(CARDS),
        "HandleByIndex": lambda index: found(dict(enumerate(CARDS)).get(index)),
        "HandleByUUID": found,
        "UUID": str,
        "Name": DEVICES.get,
        "UtilizationRates": lambda _: SimpleNamespace(gpu=now.busy),
        "MemoryInfo": lambda _: SimpleNamespace(used=now.used),
        "TotalEnergyConsumption": lambda _: now.mj,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", answer)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(gpu, "time", SimpleNamespace(monotonic=lambda: now.s))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return now


@pytest.mark.parametrize(
    ("visible", "name"),
    [
        ("1,0", "second"),
        ("GPU-33bb-44", "second"),
        ("GPU-33,GPU-11", "second"),
        ("MIG-55cc", "slice"),
        *((none, None) for none in ("", "-1", "2", "GPU-77")),
    ],
)
def test_the_card_is_the_one_that_cuda_numbers_first(driver, monkeypatch, visible, name):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpu.gpu_name() == name


def test_a_window_has_its_own_energy_and_no_reading_that_overlaps_the_start_up(driver):
    meter = gpu.GpuMeter(0)
    for driver.s, driver.busy, driver.used, driver.mj, mark in [
        (0, 0, 100, 7_000, "start"),
        (5, 10, 300, 9_000, "window"),
        (5.5, 40, 900, 0, None),
        (6.5, 80, 500, 0, None),
        (7.5, 100, 500, 59_000, "close"),
    ]:
        meter.marked(mark) if mark else meter.sample()
    usage = meter.usage
    assert (usage.utilization, usage.memory_bytes) == (pytest.approx(0.9), 900)
    assert (usage.energy_before_j, usage.energy_j) == (2, 50)


def test_a_counter_that_a_card_lacks_is_absent_and_not_zero(driver, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEnergyConsumption", lambda _: found(None))
    meter = gpu.GpuMeter(0)
    for mark in ("start", "window", "close"):
        meter.marked(mark)
    assert (meter.usage.energy_j, meter.usage.utilization) == (None, 0)

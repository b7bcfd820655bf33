import pytest
from driving import quick
from msgspec.structs import replace

from loaderbench.analysis.reads import share_from_storage
from loaderbench.analysis.summary import summarise
from loaderbench.data import page_cache
from loaderbench.host import usable_memory_bytes

DATA = "synthetic[samples=1600,width=200,height=150]"


def on_disk(summary):
    if summary.loaders[0].entry.prepared.file_system in ("tmpfs", "overlay"):
        pytest.skip("the tests' folder is not on a disk whose pages can be evicted")
    return summary


def test_cold_and_warm_are_verified_by_the_bytes_really_read():
    cold = on_disk(quick("torch", data=DATA, page_cache="cold"))
    assert share_from_storage(cold.loaders[0], cold.result) > 0.8
    assert cold.loaders[0].trials[0].timing.samples == 1600
    assert cold.verdict.best == ["torch"]

    warm = quick("torch", data=DATA)
    assert share_from_storage(warm.loaders[0], warm.result) < 0.1
    as_if_cold = replace(warm.result, plan=cold.result.plan)
    assert "the reads were not cold" in summarise(as_if_cold).verdict.withheld


def test_a_sample_of_data_too_large_for_memory_is_read_cold_and_never_judged_warm(monkeypatch):
    monkeypatch.setattr(page_cache, "usable_memory_bytes", lambda: 20_000_000)
    default = on_disk(quick("torch", data=DATA, limit=800))
    assert (default.result.data.train, default.result.data.source_train) == (800, 1600)
    assert (default.result.plan.page_cache, default.verdict.best) == ("cold", ["torch"])

    trials = [
        replace(t, usage=replace(t.usage, window_read_bytes=0)) for t in default.result.trials
    ]
    assert "raise --limit" in summarise(replace(default.result, trials=trials)).verdict.withheld

    forced = quick("torch", data=DATA, limit=800, page_cache="warm")
    assert forced.verdict.best == []
    assert "would not fit in memory" in forced.verdict.withheld


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/a/b/memory.limit_in_bytes")],
)
def test_memory_is_that_of_the_control_group(line, file, tmp_path):
    for name, text in {
        "proc/self/cgroup": line,
        f"sys/fs/cgroup/{file}": "12345\n",
        "sys/fs/cgroup/memory.max": "max",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_memory_bytes(tmp_path) == 12345

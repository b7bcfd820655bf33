"""The cache: built once, trusted only when whole, and cleared with care."""

import multiprocessing
import os
import signal
import time
from pathlib import Path

import pytest

from loaderbench.data.cache import Cache
from loaderbench.errors import UsageError

FORK = multiprocessing.get_context("fork")


def build(cache, value, key="item"):
    def make(folder):
        (folder / "data").write_text(value)
        return value

    return cache.get(key, f"the {key}", str, make)


def test_the_folder_is_the_option_then_the_variable_then_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("LOADERBENCH_CACHE", "variable")
    assert Cache.at("option").root == str(Path.cwd() / "option")
    assert Cache.at(None).root == str(Path.cwd() / "variable")
    monkeypatch.delenv("LOADERBENCH_CACHE")
    assert Cache.at(None).root == str(tmp_path / "loaderbench")


def test_two_processes_build_an_item_once(cache):
    together, answers = FORK.Barrier(2), FORK.SimpleQueue()

    def make(folder):
        time.sleep(0.2)
        return os.getpid()

    def run():
        with cache.in_use():
            together.wait(20)
            answers.put(cache.get("item", "the item", int, make))

    processes = [FORK.Process(target=run) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert answers.get() == answers.get() == cache.find("item", int)


def kill_a_build(cache):
    def make(folder):
        (folder / "half").write_text("half")
        os.kill(os.getpid(), signal.SIGKILL)

    process = FORK.Process(target=cache.get, args=("item", "the item", str, make))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def test_a_killed_build_is_never_trusted(cache):
    kill_a_build(cache)
    assert cache.find("item", str) is None
    assert [(item.label, item.complete) for item in cache.items()] == [("the item", False)]
    assert build(cache, "whole") == "whole"
    assert [file.name for file in cache.folder("item").iterdir()] == ["data"]


def test_releasing_frees_only_an_unfinished_build(cache):
    kill_a_build(cache)
    build(cache, "whole", key="finished")
    for key in ("item", "finished", "never-begun"):
        cache.release(key)
    assert not cache.folder("item").exists()
    assert cache.find("finished", str) == "whole"
    assert sorted(os.listdir(cache.root)) == ["finished", "item"]


def test_a_build_that_fails_frees_its_space(cache):
    def make(folder):
        (folder / "half").write_text("half")
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        cache.get("item", "the item", str, make)
    assert not cache.folder("item").exists()


@pytest.mark.parametrize("file", ["files/data", "done.json"])
def test_an_item_is_kept_until_it_is_damaged(cache, file):
    assert [build(cache, "first"), build(cache, "second")] == ["first", "first"]
    os.truncate(Path(cache.root, "item", file), 2)
    assert build(cache, "third") == "third"


def test_clearing_deletes_and_counts_only_what_loaderbench_made(cache, tmp_path):
    other = Cache(str(tmp_path / "other"))
    build(other, "another cache's")
    mine = [tmp_path / "source/1.jpg", Path(cache.root, "scan-mine/files/a"), Path(cache.root, "b")]
    for file in mine:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(10_000))
    Path(cache.root, "linked").symlink_to(Path(other.root, "item"))

    def link(folder):
        (folder / "file").symlink_to(mine[0])
        (folder / "folder").symlink_to(mine[0].parent)
        return 1

    cache.get("links", "a copy of links", int, link)
    (removed,) = cache.clear()
    assert (removed.label, removed.folder.exists()) == ("a copy of links", False)
    assert removed.size_bytes < 1000
    assert [file.stat().st_size for file in mine] == [10_000] * 3
    assert other.find("item", str) == "another cache's"


def test_clearing_is_refused_while_a_run_holds_the_cache(cache):
    build(cache, "kept")
    with cache.in_use(), pytest.raises(UsageError, match="A run is using the cache"):
        cache.clear()
    assert cache.find("item", str) == "kept"
    assert len(cache.clear()) == 1
    assert cache.items() == []


def test_a_file_cannot_be_the_cache():
    Path("file").touch()
    with (
        pytest.raises(UsageError, match=r"Cannot use .*file as the cache"),
        Cache.at("file").in_use(),
    ):
        pass

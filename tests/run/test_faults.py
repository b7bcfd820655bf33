"""Faults and interruptions, with real processes."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from driving import (
    COMMAND,
    QUICK_FLAGS,
    planted,
    quick,
    require_namespace,
    run,
    run_json,
    wait_for,
)

import loaderbench
from loaderbench.plugins import CORE_LOADERS, find_loader, missing


def faulty(name):
    return planted("faulty", name)


def start(*words):
    return subprocess.Popen([*COMMAND, *map(str, words)], stderr=subprocess.PIPE, text=True)


def test_each_fault_is_named_with_its_log_and_the_others_finish():
    causes = {
        "Raises": "ValueError: no luck in shard.bin",
        "Segfaults": "Segmentation fault",
        "LosesAWorker": "DataLoader worker",
        "Hangs": "hung: no progress for 5 s",
        "NeedsAPetabyte": "needs about 1,000 TB of disk",
    }
    loaders = ",".join(map(faulty, [*causes, "Declines", "Fine"]))
    printed = run_json(
        "compare", "--loaders", loaders, *QUICK_FLAGS, "--repeats", 1, "--timeout", 5, status=1
    )
    *failed, skipped, fine = printed["loaders"]
    for row, cause in zip(failed, causes.values(), strict=True):
        assert row["status"] == "failed"
        assert cause in row["reason"]
    for row in failed[:4]:
        assert "faulty.py" in Path(printed["result"], row["log"]).read_text()
    assert (skipped["status"], skipped["reason"]) == ("skipped", "it cannot crop")
    assert printed["verdict"]["best"] == [fine["spec"]] == [faulty("Fine")]
    for file in Path(printed["result"]).rglob("*.*"):
        text = file.read_text(errors="replace")
        assert str(Path(__file__).parent.parent) not in text and f"{Path.home()}/" not in text


def test_a_loss_of_nan_fails_the_row():
    workload = faulty("Diverges[size=16]")
    (row,) = quick("torch", workload=workload, step="model", target=0.9).loaders
    assert (row.status, row.reason) == ("failed", "Diverged: the loss is NaN: training diverged")


def in_small_tmpfs(folder, size):
    mount = f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"'
    return [*require_namespace("--mount"), "sh", "-c", mount, str(folder)]


def test_a_full_disk_is_named_and_its_space_given_back_for_the_others(tmp_path):
    flags = [*QUICK_FLAGS, "--repeats", 1, "--cache-dir", tmp_path / "small"]
    (tmp_path / "small").mkdir()
    before = in_small_tmpfs(tmp_path / "small", "40m")
    loaders = f"{faulty('FillsTheDisk')},torch"
    full, other = run_json("compare", "--loaders", loaders, *flags, status=1, before=before)[
        "loaders"
    ]
    assert "the disk is full" in full["reason"]
    assert other["status"] == "ok"


def test_too_little_shared_memory_is_named():
    flags = [*QUICK_FLAGS, "--repeats", 1, "--loaders", "torch,torch[workers=0]"]
    printed = run_json("compare", *flags, status=1, before=in_small_tmpfs("/dev/shm", "200k"))
    assert "too little shared memory" in printed["loaders"][0]["reason"]
    assert printed["loaders"][1]["status"] == "ok"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_shared_memory_or_scratch_behind(stop, tmp_path):
    note = tmp_path / "note"
    process = start(
        "compare", "--loaders", faulty(f"Litters[note={note}]"), *QUICK_FLAGS, "--out", "out"
    )
    wait_for(note.exists)
    daemon, memory, scratch = note.read_text().split()
    tree = psutil.Process(process.pid).children(recursive=True)
    assert int(daemon) in [child.pid for child in tree] and os.path.exists(f"/dev/shm/{memory}")

    process.send_signal(stop)
    errors = process.communicate(timeout=60)[1]
    wait_for(lambda: not any(map(alive, tree)), 30)
    assert process.returncode not in (0, 1, 2) and "Traceback" not in errors
    assert not os.path.exists(f"/dev/shm/{memory}") and not os.path.exists(scratch)
    assert not loaderbench.load("out").result.finished


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_half_written_copy_is_not_trusted(tmp_path):
    spec = faulty(f"StallsHalfWritten[note={tmp_path / 'note'}]")
    process = start("compare", "--loaders", spec, *QUICK_FLAGS)
    wait_for((tmp_path / "note").exists)
    process.kill()
    process.communicate()
    assert quick(spec).loaders[0].status == "ok"


def test_resume_finishes_the_plan_and_keeps_the_finished_trials(tmp_path):
    out, mine = tmp_path / "out", tmp_path / "mine.py"
    mine.write_text("import loaderbench\nclass Mine(loaderbench.find_loader('torch')): pass\n")
    process = start(
        "compare", "--loaders", f"{mine}:Mine", *QUICK_FLAGS, "--repeats", 2, "--out", out
    )
    wait_for(lambda: (out / "result.json").exists() and loaderbench.load(out).loaders[0].trials)
    process.kill()
    process.communicate()
    before = loaderbench.load(out).result
    assert not before.finished

    assert "never overwritten" in run("compare", *QUICK_FLAGS, "--out", out, status=2).stderr
    assert "takes no --repeats" in run("compare", "--resume", out, "--repeats", 9, status=2).stderr
    original = mine.read_text()
    mine.write_text(original + "# changed\n")
    assert "code or options has changed" in run("compare", "--resume", out, status=2).stderr
    mine.write_text(original)

    assert run_json("compare", "--resume", out, cwd=tmp_path)["finished"]
    after = loaderbench.load(out)
    assert after.result.trials[: len(before.trials)] == before.trials
    assert list(after.loaders[0].trials) == [0, 1]
    assert (out / "report.html").exists()


def test_two_runs_share_a_cache(tmp_path):
    flags = ["--loaders", "torch", *QUICK_FLAGS, "--repeats", 1, "--cache-dir", tmp_path / "cache"]
    runs = [start("compare", *flags) for _ in range(2)]
    assert [process.communicate() and process.returncode for process in runs] == [0, 0]
    assert len(list(Path("results").glob("*/result.json"))) == 2
    assert run("cache", "--cache-dir", tmp_path / "cache").stdout.count("copy of 321 samples") == 1
    assert "Removed 3 items" in run("cache", "clear", "--cache-dir", tmp_path / "cache").stdout


def test_a_run_on_local_data_opens_no_outside_connection(tmp_path):
    """In a network namespace with no route, strace sees every attempt."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    trace = tmp_path / "trace"
    watch = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        str(trace),
    ]
    loaders = ",".join(name for name in CORE_LOADERS if not missing(find_loader(name)))
    flags = ["--loaders", loaders, *QUICK_FLAGS, "--repeats", 1, "--cache-dir", tmp_path / "cache"]
    run("compare", *flags, before=[*require_namespace("--net"), *watch])
    calls = trace.read_text(errors="replace")
    assert "AF_UNIX" in calls
    assert [line for line in calls.splitlines() if "AF_INET" in line] == []

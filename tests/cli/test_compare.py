"""The main job, from the command line."""

import json
import shutil
from pathlib import Path

import pytest
from driving import CHECKOUT, QUICK_FLAGS, SMALL, quick, run, run_json, scanned

import loaderbench
from loaderbench import UsageError

TTA = ["--data", SMALL, "--workload", "classify[size=32]", "--device", "cpu"]


def test_the_main_job_runs_in_a_folder_with_its_own_loaders_and_datasets_modules():
    for name in ("loaders.py", "datasets.py", "torch.py"):
        Path(name).write_text("raise SystemExit('the wrong module')")
    Path("mine").mkdir()
    shutil.copy(CHECKOUT / "examples/my_loader.py", "mine")
    specs = ["torch", "mine/my_loader.py:Packed"]
    flags = ["--loaders", ",".join(specs), *TTA, "--repeats", 2, "--price", 3.6, "--images"]
    done = run("compare", *flags, "--json")
    printed = json.loads(done.stdout)

    assert "10% short of a reference run" in done.stderr and " left" in done.stderr
    assert printed["data"] | {"name": None} == {
        "name": None,
        "synthetic": True,
        "train": 321,
        "validation": 80,
        "classes": 3,
        "converted": 0,
        "left_out": [],
    }
    assert [(row["spec"], row["status"]) for row in printed["loaders"]] == [
        (s, "ok") for s in specs
    ]
    assert printed["verdict"]["metric"] == "tta_equal_s" and printed["verdict"]["best"]
    for row in printed["loaders"]:
        metrics = row["metrics"]
        assert metrics["tta_s"]["low"] < metrics["tta_s"]["value"] < metrics["tta_s"]["high"]
        assert metrics["cost_usd"]["value"] == pytest.approx(metrics["tta_equal_s"]["value"] / 1000)
        assert {"attmt_s", "wait_fraction", "loader_memory_bytes", "prepare_s", "disk_bytes"} < set(
            metrics
        )
        assert "gpu_utilization" not in metrics
    assert printed["ceiling"]["metrics"]["samples_per_s"]["value"] > 0

    stored = loaderbench.load(printed["result"])
    assert stored.to_dict() == printed
    assert all(entry.images.startswith(b"\x89PNG") for entry in stored.result.entries)
    seeds = [[trial.seed for trial in row.trials.values()] for row in stored.loaders]
    assert seeds[0] == seeds[1] and len(set(seeds[0])) == 2
    assert "The data is synthetic" in Path(printed["result"], "report.html").read_text()


def test_a_missed_target_is_status_0_and_the_table_says_so():
    flags = ["--data", SMALL, "--workload", "classify[size=16,epochs=1]", "--device", "cpu"]
    printed = run(
        "compare", "--loaders", "torch", *flags, "--target", 1, "--repeats", 1, "--no-audit"
    ).stdout
    for words in (
        "≥",
        "No loader reached the target",
        "The data is synthetic",
        "Not audited",
        "Report: results/",
    ):
        assert words in printed


def test_a_target_that_a_constant_guess_meets_is_refused():
    with pytest.raises(UsageError, match="a constant guess scores"):
        loaderbench.compare("torch", data=SMALL, target=0.3, device="cpu")


def test_data_that_cannot_be_learnt_stops_the_run(tmp_path):
    data = scanned(SMALL)[0]
    for index in range(len(data)):
        (tmp_path / "noise" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        (tmp_path / "noise" / "ab"[index % 2] / f"{index}.jpg").write_bytes(data[index]["image"])
    flags = ["--data", tmp_path / "noise", "--workload", "classify[size=16,epochs=2]"]
    assert "no better than chance" in run("compare", "--loaders", "torch", *flags, status=2).stderr
    assert not Path("results").exists()


def test_only_stored_options_and_the_data_key_a_copy(tmp_path, capfd):
    source = shutil.copytree(scanned(SMALL)[0].images["image"].root, tmp_path / "photos")
    Path("mine.py").write_text(
        "import loaderbench\nclass Mine(loaderbench.find_loader('torch')):\n    level: int = 0\n"
        "    def epochs(self, copy, feed): raise ValueError('no need to train')\n"
    )

    def prepared(*specs):
        quick(*(f"mine.py:{spec}" for spec in specs), data=source)
        lines = capfd.readouterr().err.splitlines()
        return [line.removeprefix("Preparing mine.py:") for line in lines if "Preparing" in line]

    assert prepared("Mine", "Mine[workers=1]", "Mine[level=1]") == ["Mine", "Mine[level=1]"]
    first, second = sorted(source.glob("train/*/*"))[:2]
    first.write_bytes(second.read_bytes())
    assert prepared("Mine") == ["Mine"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--loaders", "torch,webdatset"], 'Did you mean "webdataset"?'),
        (["--loaders", "ffcv[mod=raw]"], 'Did you mean "mode"?'),
        (["--workload", "clasify"], 'Did you mean "classify"?'),
        (["--workload", "classify[model=resnet81]"], 'Did you mean "resnet18"?'),
        (["--loaders", "torch", "--data", "synthetc"], 'Did you mean "synthetic"?'),
        (["--loaders", "torch", "--target", "60"], "For 60%, write 0.6."),
        (["--loaders", "torch", "--instance", "g5.xlarg"], 'Did you mean "g5.xlarge"?'),
        (["--loaders", "torch", "--data", "."], "inside the data, which is never written to"),
        (
            ["--loaders", "needy.py:Needy"],
            "no-such-library is not installed. Run: pip install no-such-library",
        ),
        (["--loaders", "needy.py:Nedy"], 'Did you mean "Needy"?'),
        (["--loaders", "broken.py:Mine"], "broken.py:Mine: ZeroDivisionError"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_wrong_call_is_status_2_before_any_work(flags, words, tmp_path):
    Path("needy.py").write_text(
        "import loaderbench\nclass Needy(loaderbench.find_loader('torch')):\n"
        "    requires = ('no-such-library',)\n"
    )
    Path("broken.py").write_text("1 / 0")
    refused = run("compare", *flags, "--cache-dir", tmp_path / "cache", "--json", status=2)
    assert words in refused.stderr and refused.stdout == ""
    assert not list(tmp_path.glob("cache/*/")) and not Path("results").exists()


def test_python_raises_where_the_command_exits_2():
    with pytest.raises(UsageError, match='Did you mean "repeats"'):
        loaderbench.compare(["torch"], repeat=3)


def test_default_workers_follow_the_cores_that_the_process_may_use():
    printed = run_json(
        "compare", "--loaders", "torch", *QUICK_FLAGS, "--repeats", 1, before=["taskset", "-c", "0"]
    )
    assert printed["loaders"][0]["options"]["workers"] == 1


def test_list_shows_every_option_and_doctor_every_loader():
    listed = run("list").stdout
    for words in ("mode=original", "(opencv, pil, turbo)", "min_scale=0.35", "samples=1200"):
        assert words in listed
    states = dict(
        line.split(maxsplit=1) for line in run("doctor").stdout.split("\n\n")[1].splitlines()
    )
    assert set(states) == set(loaderbench.plugins.registered("loader"))
    assert states["torch"].startswith("ok, 2.")
    assert all(state.startswith("ok") or "Run: " in state for state in states.values())

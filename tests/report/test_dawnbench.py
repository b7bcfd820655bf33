"""A trial as a DAWNBench entry: its rules, and the way back through `score`."""

import csv
import dataclasses
import json
from datetime import date
from pathlib import Path

import made_up
import pytest
from made_up import Planted
from msgspec.structs import replace
from typer.testing import CliRunner

import loaderbench
from loaderbench import records as r
from loaderbench.api.scoring import score
from loaderbench.cli.main import app
from loaderbench.errors import UsageError
from loaderbench.report.dawnbench import make_entry
from loaderbench.store import save_result

AUTHOR = ["--author", "Zoë O'Neil/../x", "--email", "zoe@example.org"]
LOADERS = [Planted("torch[workers=2]", rate=900, count=5500), Planted("ffcv", count=5500)]
UNFAIR = {"checks": [r.Check("coverage", "fail", "lost samples")]}


def saved(loaders=LOADERS, score_name="accuracy", **options):
    result = made_up.result(loaders, noise=0.05, **options)
    save_result(replace(result, workload=replace(result.workload, score_name=score_name)), Path())
    return loaderbench.load(".")


def export(*words):
    words = ["export", ".", "--format", "dawnbench", *words]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def written(*words):
    done = export(*AUTHOR, "--out", "entry", *words)
    fields, table = map(Path, done.stdout.splitlines())
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    return json.loads(fields.read_text()), rows, table, done.stderr


def test_the_entry_has_the_names_fields_and_rows_that_the_rules_ask_for():
    saved()
    fields, rows, table, _ = written()
    stem = "zoe-o-neil-x_classify_2cpu_pytorch-ffcv"
    assert sorted(Path("entry").iterdir()) == [Path(f"entry/{stem}.json"), table]
    assert date.fromisoformat(fields.pop("timestamp")) and fields.pop("misc")["loader"] == "ffcv"
    assert fields == {
        "version": "v1.0",
        "author": AUTHOR[1],
        "authorEmail": AUTHOR[3],
        "framework": "PyTorch 2.14.1, ffcv 1.0",
        "model": "classify",
        "hardware": "Some CPU, 2 cores, 16 GB",
        "costPerHour": 0.36,
    }
    assert [row["epoch"] for row in rows] == ["1", "2", "3", "4", "4.75"]


@pytest.mark.parametrize(
    ("score_name", "columns", "target"),
    [
        ("accuracy", ["top1Accuracy"], 60),
        ("top-5 accuracy", ["top1Accuracy", "top5Accuracy"], 60),
        ("F1", ["f1Score"], 0.6),
    ],
)
def test_score_gives_back_the_time_of_the_leaders_median_round(score_name, columns, target):
    time_s = sorted(saved(score_name=score_name).ranking[0].values["tta_s"].values())[2]
    _, rows, table, _ = written()
    assert list(rows[0]) == ["epoch", "hours", *columns]
    metrics = score(table, target).metrics
    assert metrics["tta_s"].value == pytest.approx(time_s, rel=1e-12)
    assert metrics["cost_usd"].value == pytest.approx(time_s * 0.36 / 3600)


def test_a_target_met_exactly_and_within_an_epoch_keeps_its_row_when_the_trial_ran_on():
    summary = saved([Planted("ffcv", count=5500, best_score=0.57)], plan={"target": 0.57}, rounds=1)
    _, rows, table, _ = written()
    assert [row["epoch"] for row in rows] == ["1", "2", "3", "4", "4.25", "5", "6", "7", "8"]
    assert score(table, 57).metrics["tta_s"].value == pytest.approx(
        summary.loaders[0].values["tta_s"][0]
    )


def test_another_loader_and_round_can_be_chosen_and_replace_no_other_trial():
    time_s = saved().loaders[0].values["tta_s"][3]
    table = written("--loader", "torch", "--round", "4")[2]
    assert written("--loader", "torch[workers=2]", "--round", "4")[2] == table
    with pytest.raises(UsageError, match="holds another trial"):
        written("--loader", "torch", "--round", "1")
    assert score(table, 60).metrics["tta_s"].value == pytest.approx(time_s)


def test_standard_output_is_one_entry_that_holds_its_table():
    saved()
    Path("piped.json").write_text(export(*AUTHOR).stdout)
    table = written()[2]
    assert json.loads(Path("piped.json").read_text())["misc"]["tsv"] == table.read_text()
    assert score("piped.json", 60).metrics == score(table, 60).metrics


def test_an_estimated_price_is_left_out():
    saved(plan={"price": r.Price(0.09, "estimate")})
    fields, _, _, said = written()
    assert "costPerHour" not in fields and "only an estimate" in said


@pytest.mark.parametrize(
    ("facts", "best", "fault"),
    [
        ({}, 0.94, None),
        ({}, 0.9399, "was 93.99, below the target of 94"),
        ({"synthetic": True}, 0.95, "synthetic"),
        ({"train": 5000}, 0.95, "a sample, 5,000 of 50,000"),
        ({"validation": 1000}, 0.95, "CIFAR10 has 50,000 and 10,000"),
        ({"classes": list("ab")}, 0.95, "2 classes"),
    ],
)
def test_it_says_whether_the_entry_would_qualify(facts, best, fault):
    result = saved(rounds=1).result
    full = {
        "train": 50_000,
        "source_train": 50_000,
        "validation": 10_000,
        "classes": list("a" * 10),
    }
    for trial in result.trials[1:]:
        trial.timing.evaluations[-1] = replace(trial.timing.evaluations[-1], score=best)
    save_result(replace(result, data=replace(result.data, **full | facts)), Path())
    fields, _, _, said = written()
    faults = fields["misc"].get("doesNotQualify", [])
    assert ("would not qualify" in said) == bool(fault) == len(faults)
    assert all(fault in each and each in said for each in faults)


def test_an_estimate_is_never_an_entry():
    summary = saved()
    plan, curves = (
        replace(summary.result.plan, measure="estimate"),
        [r.Curve(None, 0, [r.Point(1, 1)])],
    )
    estimate = replace(summary.result, plan=plan, trials=[], curves=curves)
    with pytest.raises(UsageError, match="as it ran, and this result is from --measure estimate"):
        make_entry(dataclasses.replace(summary, result=estimate), "Zoë", "zoe@example.org")


def test_a_run_that_missed_its_target_is_still_written():
    saved([Planted("torch", best_score=0.5)])
    _, _, table, said = written()
    assert score(table, 60).runs[0].status == "missed" and "was 50, below" in said


@pytest.mark.parametrize(
    ("result", "words", "message"),
    [
        ({"measure": "throughput"}, AUTHOR, "--measure throughput"),
        ({"score_name": "box mAP"}, AUTHOR, "no task that is scored by box mAP"),
        ({}, AUTHOR[:2], "Give --author and --email"),
        ({}, [*AUTHOR[:3], "zoe"], "--email takes an address"),
        ({}, [*AUTHOR, "--loader", "ffvc"], 'Did you mean "ffcv"'),
        ({}, [*AUTHOR, "--round", "0"], "no round 0, only 1, 2, 3, 4 and 5"),
        ({"loaders": [Planted("a", entry=UNFAIR)]}, AUTHOR, "No loader .* fair trial"),
        ({"loaders": [Planted("a", entry=UNFAIR)]}, [*AUTHOR, "--loader", "a"], "lost samples"),
        ({}, [*AUTHOR, "--out", "result.json"], "never overwritten"),
        ({}, [*AUTHOR, "--format", "csv"], "go with --format dawnbench"),
        ({}, ["--format", "dawnbech"], 'Did you mean "dawnbench"'),
    ],
)
def test_what_cannot_be_an_entry_is_refused_and_nothing_is_written(result, words, message):
    saved(**result)
    with pytest.raises(UsageError, match=message):
        export("--out", "entry", *words)
    assert [file.name for file in Path().iterdir()] == ["result.json"]

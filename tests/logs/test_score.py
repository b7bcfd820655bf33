"""The figures of runs made elsewhere, from Python and from the command."""

import json
import math
from pathlib import Path

import pytest
from typer import Typer
from typer.testing import CliRunner

from loaderbench.api.scoring import score
from loaderbench.cli import score as cli
from loaderbench.errors import UsageError

# Verma et al., "Metrics for Machine Learning Workload Benchmarking", FastPath 2019.
VERMA = [
    ([246, 278, 294, 422, 486, 502, 694, 998], [246, 262, 272.6, 310, 345.2, 371.3, 417.4, 490]),
    ([364, 364, 424, 424, 504, 664, 704, 804], [364, 364, 384, 394, 416, 457.3, 492.6, 531.5]),
]


def log(name, score_name, *points):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"seconds,{score_name}\n" + "".join(f"{t},{s}\n" for t, s in points))
    return name


def entry(name="entry", **fields):
    rows = "1\t0.25\t80\n2\t0.5\t94.0\n3\t0.75\t93.1\n4\t1\t94.6\n"
    Path(f"{name}.tsv").write_text(f"epoch\thours\ttop1Accuracy\n{rows}")
    Path(f"{name}.json").write_text(json.dumps({"version": "v1.0", **fields}), "utf-8-sig")
    return f"{name}.tsv"


def command(*words):
    app = Typer()
    app.command()(cli.score)
    return CliRunner().invoke(app, words, catch_exceptions=False)


def values(scores):
    return {name: estimate.value for name, estimate in scores.metrics.items()}


@pytest.mark.parametrize(("times", "published"), VERMA)
def test_attmt_matches_the_published_table(times, published):
    file = log("run.csv", "accuracy", *{t: 70.4 + n for n, t in enumerate(times)}.items())
    for target, (time_s, mean_s) in enumerate(zip(times, published, strict=True), 70):
        found = values(score(file, target, thresholds=f"70:{target}:1"))
        assert found == {"tta_s": time_s, "attmt_s": pytest.approx(mean_s, abs=0.1)}


def test_json_has_the_first_row_at_the_target_and_the_entrys_price():
    done = command(entry(costPerHour=3.0), "--target", "94", "--thresholds", "80,94.5", "--json")
    assert json.loads(done.stdout)["metrics"] == {
        name: {"value": pytest.approx(value), "low": None, "high": None}
        for name, value in {"tta_s": 1800, "attmt_s": 2250, "cost_usd": 1.5}.items()
    }


@pytest.mark.parametrize(
    ("fields", "options", "usd"),
    [
        ({"costPerHour": "3.0"}, {}, 1.5),
        ({"costPerHour": 3}, {"price": 0}, 0),
        ({"costPerHour": "free"}, {"instance": "G5.xlarge"}, 0.503),
        ({"costPerHour": None}, {}, None),
        ({}, {}, None),
    ],
)
def test_a_given_price_wins_and_none_is_made_up(fields, options, usd):
    assert values(score(entry(**fields), 94, **options)).get("cost_usd") == pytest.approx(usd)


def test_an_entry_may_be_named_by_either_file_or_both():
    file = entry(costPerHour=2)
    assert [run.name for run in score(["entry.json", file], 94).runs] == [file]


def test_a_missed_target_has_no_time_and_is_no_error():
    done = command(entry(costPerHour=3), "--target", "95", "--json")
    printed = json.loads(done.stdout)
    assert (done.exit_code, printed["status"], printed["best_score"]) == (0, "missed", 94.6)
    assert printed["metrics"]["tta_s"] == {"value": None, "low": 3600, "high": None}
    assert [figure["value"] for figure in printed["metrics"].values()] == [None] * 3
    assert "never reached 95; its best was 94.6" in command("entry.tsv", "--target", "95").stdout


def test_a_missed_threshold_leaves_attmt_unknown_though_the_target_was_met():
    assert values(score(entry(), 94, thresholds=[94, 99])) == {"tta_s": 1800, "attmt_s": math.inf}


@pytest.mark.parametrize("name", ["val_loss", "top1Error", "Perplexity", "WER (%)"])
def test_lower_is_better_by_the_scores_name(name):
    scores = score(log("run.csv", name, (10, 9), (20, 5.6), (30, 5), (40, 4)), 5)
    assert scores.runs[0].thresholds == [5, 5.25, 5.5, 5.75, 6]
    assert values(scores) == {"tta_s": 30, "attmt_s": 26}
    assert score("run.csv", 3).runs[0].reason == "never reached 3; its best was 4"


def test_a_falling_score_of_unknown_direction_is_not_passed_at_once():
    file = log("run.csv", "value", (10, 2.3), (20, 0.4))
    with pytest.raises(UsageError, match="--better lower"):
        score(file, 0.5)
    assert values(score(file, 0.5, better="lower"))["tta_s"] == 20


@pytest.mark.parametrize(
    ("name", "scores", "options", "meant"),
    [
        ("accuracy", (0.5, 30, 95), {"target": 0.94}, "94"),
        ("accuracy", (0.5, 30, 95), {"target": 94, "thresholds": "0.9:0.94:0.01"}, "94"),
        ("f1", (0.3, 0.6, 0.8), {"target": 75}, "0.75"),
        ("wer", (1.02, 0.3, 0.05), {"target": 5.8}, "0.058"),
        ("error", (60, 20, 5), {"target": 0.06}, "6"),
    ],
)
def test_a_target_in_other_units_is_refused_unless_it_is_meant(name, scores, options, meant):
    file = log("run.csv", name, *enumerate(scores, 1))
    with pytest.raises(UsageError, match=rf"own units: {meant}\. "):
        score(file, **options)
    assert score(file, **options, any_scale=True).runs[0].target == options["target"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": math.nan}, "target=nan is not valid"),
        ({"price": -1}, "price=-1 is not valid"),
        ({"price": 1, "instance": "g5.xlarge"}, "not both"),
        ({"instance": "g5.xlarg"}, 'Did you mean "g5.xlarge"'),
        ({"thresholds": "94:90:1"}, "--thresholds takes"),
        ({"score": "top1"}, "Unknown column"),
        ({"time_unit": "weeks"}, "time_unit=weeks is not valid"),
        ({"logs": "absent.csv"}, "Cannot read the log absent.csv"),
        ({"logs": "dear.tsv"}, "Cannot read the price in dear.json"),
        ({"logs": ["entry.tsv", "loss.csv"]}, "lower is better for only one"),
    ],
)
def test_a_wrong_call_is_refused_with_the_cause(options, message):
    entry("dear", costPerHour="a lot"), log("loss.csv", "loss", (1, 200))
    with pytest.raises(UsageError, match=message):
        score(**{"logs": entry(), "target": 94} | options)


def test_several_logs_are_ranked_in_a_table_and_drawn_in_a_report():
    files = [
        log("a/run.csv", "top1Accuracy", (5, 60), (10, 91)),
        log("<b>/run.csv", "top1Accuracy", (100, 90), (3000, 95)),
        entry(costPerHour=3),
    ]
    files = [str(Path(file).absolute()) for file in files]
    printed = command(*files, "--target", "94", "--out", "out").stdout
    assert printed.index("entry.tsv") < printed.index("<b>/run.csv") < printed.index("a/run.csv")
    assert "entry.tsv reached 94 soonest, in 0:30:00." in printed
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;/run.csv" in page and "<b>/" not in page and str(Path.cwd()) not in page
    assert "Time to each threshold (min)" in Path("out/charts/thresholds.svg").read_text()
    content = score(files, 94).to_dict()
    assert [run["metrics"]["tta_s"]["value"] for run in content["logs"]] == [None, 3000, 1800]
    assert (content["log"], content["metrics"]) == ("entry.tsv", content["logs"][2]["metrics"])


def test_the_report_never_replaces_a_results_own():
    Path("result.json").write_text("{}")
    with pytest.raises(UsageError, match="holds a result"):
        score(entry(), 94, out=".")
    assert not Path("report.html").exists()

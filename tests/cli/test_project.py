"""`project`, by each of its three ways in."""

import json
import re
from pathlib import Path

import made_up
import pytest
from driving import planted
from made_up import Planted
from typer import Typer
from typer.testing import CliRunner

from loaderbench.api.projecting import project
from loaderbench.cli import project as command
from loaderbench.errors import UsageError
from loaderbench.store import save_result

# A hundred times the data of 1,000 samples, and ten times the model.
HUNDREDFOLD = {"exponent": -0.5, "error_now": 0.2, "wanted_error": 0.02, "samples": 1000}


def run(*words):
    app = Typer(add_completion=False)
    app.command()(command.project)
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def values(projection):
    return {name: estimate.value for name, estimate in projection.metrics.items()}


def table(*errors, name="points.csv"):
    rows = (f"{100 * 2**step},{error}" for step, error in enumerate(errors))
    Path(name).write_text("\n".join(["samples,error", *rows]))
    return name


def stored(*loaders, **options):
    save_result(made_up.result(loaders, **options), Path.cwd())
    return "."


@pytest.mark.parametrize(
    ("now", "wanted", "exponent", "model_exponent", "data", "model"),
    [
        (3.37, 2.48, -0.066, 0.68, 100, 23),
        ("28%", "12%", -0.128, 0.68, 750, 90),
        ("19.4%", 0.05, -0.309, 0.57, 81, 12),
    ],
)
def test_the_published_rows_are_met(now, wanted, exponent, model_exponent, data, model):
    laws = {"exponent": exponent, "model_exponent": model_exponent}
    found = values(project(error_now=now, wanted_error=wanted, **laws))
    assert (found["data_factor"], found["model_factor"]) == pytest.approx((data, model), rel=0.05)


def test_compute_time_cost_and_rate_follow_from_the_step():
    today = {"parameters": 1e6, "flops": 1e9, "epochs": 36, "step": "100ms", "batch_size": 100}
    options = {**HUNDREDFOLD, **today, "model_exponent": 0.5, "price": 2}
    expected = {
        "data_factor": 100,
        "samples": 1e5,
        "model_factor": 10,
        "parameters": 1e7,
        "compute_factor": 1000,
        "flops": 3.6e16,
        "time_s": 36_000,
        "cost_usd": 20,
    }
    assert values(project(**options)) == pytest.approx(expected | {"samples_per_s": 100})
    hurried = expected | {"samples_per_s": 500, "devices": 5}
    assert values(project(**options, deadline="2h")) == pytest.approx(hurried)
    assert not Path("results").exists()


def test_an_accelerators_step_is_never_priced_as_this_machine():
    found = values(project(**HUNDREDFOLD, epochs=1, step="h100"))
    assert found["samples_per_s"] == pytest.approx(400 / 0.224)
    assert "cost_usd" not in found


def test_loaders_are_judged_against_the_rate_and_the_storage_is_named():
    loaders = Planted("fast", 3000), Planted("near", 2000), Planted("slow", 500, cpu_ms=4)
    options = HUNDREDFOLD | {"result": stored(*loaders, measure="throughput"), "batch_size": 20}
    fast, near, slow = project(**options, step="10ms").loaders
    assert (fast.enough, near.enough, slow.enough) == ("yes", "unknown", "no")
    assert slow.cores == pytest.approx(8, rel=0.03)
    assert not fast.reason
    beyond_memory = project(**options | {"samples": 1e6}, step="10ms").loaders[0]
    assert "storage gives 133 MB/s" in beyond_memory.reason


def test_a_rate_under_a_model_is_a_lower_bound_and_rules_no_loader_out():
    result = stored(
        Planted("fast", 2500), Planted("slow", 500), Planted("x", entry={"skipped": "y"})
    )
    fast, slow, skipped = project(**HUNDREDFOLD, result=result, step="h100").loaders
    assert (fast.enough, slow.enough, skipped.enough) == ("yes", "unknown", "unknown")
    assert slow.lower_bound
    assert slow.cores is None


def test_a_table_is_fitted_drawn_and_projected_and_its_name_stays_text():
    file = table(0.4, 0.285, 0.2, 0.14, 0.1, name="<b>.csv")
    found = json.loads(run("--points", file, "--target", "99%", "--json"))
    data = found["metrics"]["data_factor"]
    assert data["low"] < 100 < data["high"] < 120
    assert found["extrapolation"] == pytest.approx(data["value"])
    folder = Path(found["result"])
    assert json.loads((folder / "projection.json").read_text()) == found | {"result": None}
    page = (folder / "report.html").read_text()
    assert re.search(r"This extrapolates 9\d\.\d× beyond a law seen over 16\.0×", page)
    assert "<b>" not in page
    assert "training samples" in (folder / "charts/scaling.svg").read_text()


def test_the_terminal_gives_the_answer_and_what_more_to_give():
    shown = run("--exponent", "-0.309", "--error-now", "19.4%", "--target", "0.95")
    assert "An error of 5%, against 19.4% now, takes 80.5× the data." in shown
    assert "For the time, give --samples, --epochs and --step." in " ".join(shown.split())


def test_nothing_is_projected_past_a_floor_or_from_no_law():
    floored = table(0.8, 0.4, 0.2, 0.1, 0.05, 0.04, 0.04, 0.04)
    assert values(project(points=floored, wanted_error=0.1))["samples"] == pytest.approx(800)
    beyond = project(points=floored, wanted_error=0.02)
    assert "below that floor" in beyond.declined
    assert beyond.exponent.value == pytest.approx(-1)
    lawless = project(points=table(0.5, 0.52, 0.49, 0.51, 0.5), wanted_error=0.1)
    assert "no power law" in lawless.declined
    assert not beyond.metrics and not lawless.metrics and not lawless.exponent


def test_a_report_is_never_overwritten():
    options = {"points": table(0.4, 0.2, 0.1), "out": "kept"}
    project(**options)
    with pytest.raises(UsageError, match="exists"):
        project(**options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exponent": None, "error_now": None, "samples": None}, "Give --data"),
        ({"exponent": 0.3}, "must be negative"),
        ({"exponent": float("nan")}, "not valid"),
        ({"wanted_error": None}, "needs --error-now, and --wanted-error"),
        ({"wanted_error": 5}, "over 100%"),
        ({"wanted_error": "0"}, "above zero"),
        ({"wanted_error": "5%", "error_now": 19.4}, "not known to be shares"),
        ({"wanted_error": None, "target": 95}, "write 95%"),
        ({"target": 0.9}, "one or the other"),
        ({"points": "p.csv"}, "one or the other"),
        ({"deadline": 12}, "--deadline takes"),
        ({"step": "35ms"}, "--batch-size"),
        ({"instance": "g5.xlarg"}, "g5.xlarge"),
        ({"repeats": 3}, "is for training"),
    ],
)
def test_a_wrong_call_names_its_cause(options, cause):
    with pytest.raises(UsageError, match=cause):
        project(**HUNDREDFOLD | options)


def test_training_lengthens_a_short_schedule_and_finds_the_planted_law(capsys):
    options = {"workload": planted("learner", "Learner"), "repeats": 2, "sizes": 4, "device": "cpu"}
    found = project(**options, wanted_error=0.125)
    assert [size.samples for size in found.fit.sizes] == [16, 32, 64, 128]
    assert found.training.epochs == 4
    assert found.exponent.value == pytest.approx(-0.5)
    (model,) = found.models
    assert (model.parameters, model.flops) == (100, 2 * 2 * 64 * 100)
    needed = values(found)
    assert needed["samples"] == pytest.approx(4096)
    assert needed["flops"] == pytest.approx(4096 * 4 * 400)
    assert needed["time_s"] == pytest.approx(4096 * 4 / 64 * model.step_s)
    assert str(Path(__file__).parent.parent) not in json.dumps(found.to_dict())

    assert "Training" in capsys.readouterr().err
    assert project(**options, wanted_error=0.25).points == found.points
    assert "Training" not in capsys.readouterr().err


def test_a_result_of_other_work_is_refused_before_any_training():
    with pytest.raises(UsageError, match="is not of serials"):
        project(
            workload=planted("learner", "Learner"), wanted_error=0.1, result=stored(Planted("a"))
        )


def test_a_deadline_is_refused_where_the_work_that_must_meet_it_is_unknown():
    with pytest.raises(UsageError, match="--deadline needs the --epochs"):
        project(**HUNDREDFOLD, step="h100", deadline="12h")

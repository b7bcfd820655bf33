import dataclasses

import made_up
import pytest
from driving import run, run_json
from made_up import Planted
from msgspec.structs import replace

from loaderbench import UsageError
from loaderbench.analysis.gate import check
from loaderbench.analysis.summary import summarise
from loaderbench.records import Check, Failure, Reading
from loaderbench.store import save_result

CI = {"measure": "throughput", "rounds": 10, "noise": 0.02}
PLAIN = Planted("a")


def made(loader=PLAIN, seed=1, speed=1.0, **options):
    result = made_up.result([loader, Planted("b")], **CI | options, seed=seed, speed=speed)
    return summarise(result)


def regressed(outcome):
    return [(c.spec, c.metric) for c in outcome.changes if c.state == "regressed"]


@pytest.mark.parametrize(
    ("change", "metric"),
    [
        ({"rate": 1300}, "samples_per_s"),
        ({"startup_s": 0.6}, "startup_s"),
        ({"cpu_ms": 1.4}, "cpu_ms_per_sample"),
        ({"memory_bytes": 1e9}, "memory_bytes"),
        ({"growth_bytes": 6e6}, "memory_growth_bytes"),
    ],
)
def test_each_kind_of_regression_is_caught_alone(change, metric):
    outcome = check(made(seed=0), made(dataclasses.replace(PLAIN, **change)), 0.05)
    assert (outcome.exit_status, regressed(outcome)) == (1, [("a", metric)])


def test_memory_growth_that_falls_is_better_and_one_not_measured_is_said_to_be():
    outcome = check(made(Planted("a", growth_bytes=6e6), seed=0), made(), 0.05)
    states = {c.metric: c.state for c in outcome.changes if c.spec == "a"}
    assert (outcome.exit_status, states["memory_growth_bytes"]) == (0, "better")
    result = made().result
    trials = [replace(t, timing=replace(t.timing, epoch_ends_s=[])) for t in result.trials]
    remarks = check(made(), summarise(replace(result, trials=trials)), 0.05).remarks
    assert "a: memory growth is not judged" in remarks[0]


def test_a_time_just_past_the_tolerance_may_be_the_controls_error_and_is_unclear():
    outcome = check(made(seed=0, noise=0.01), made(Planted("a", rate=1415), noise=0.01), 0.05)
    rate = outcome.changes[0]
    assert 0 < rate.worse_by.low < 0.05 < rate.worse_by.value
    assert (rate.state, outcome.exit_status) == ("unclear", 0)


def test_a_change_must_be_both_large_and_significant():
    small = check(made(seed=0, noise=1e-3), made(Planted("a", rate=1460), noise=1e-3), 0.05)
    assert small.exit_status == 0 and small.changes[0].worse_by.low > 0
    assert check(made(seed=0), made(Planted("a", rate=1300)), 0.25).exit_status == 0
    assert check(made(seed=0), made(Planted("a", startup_s=0.15)), 0.05).exit_status == 0


@pytest.mark.parametrize("speed", [0.8, 1.25])
def test_a_changed_machine_neither_raises_an_alarm_nor_hides_a_slowdown(speed):
    seeds = range(1, 101)
    alarms = [check(made(seed=-s), made(seed=s, speed=speed), 0.05) for s in seeds]
    assert sum(outcome.exit_status != 0 for outcome in alarms) <= 5
    assert alarms[0].control_change == pytest.approx(speed - 1, abs=0.04)
    slow = Planted("a", rate=1500 / 1.15)
    assert (
        sum(check(made(seed=-s), made(slow, s, speed), 0.05).exit_status == 1 for s in seeds) >= 90
    )


def test_a_start_up_on_one_core_is_not_scaled_by_the_cores_that_were_taken():
    def compiling(free_cores):
        loader = Planted("a", rate=750 * free_cores, startup_s=8, cpu_ms=4 / 3)
        result = made_up.result([loader], noise=1e-3, seed=free_cores)
        start = [Reading(0, 0, 1), Reading(8, 8, 1)]
        trials = [replace(t, usage=replace(t.usage, readings=start)) for t in result.trials]
        controls = [replace(control, cores=free_cores) for control in result.controls]
        return summarise(replace(result, trials=trials, controls=controls))

    for outcome in (
        check(compiling(1), compiling(2), 0.05),
        check(compiling(2), compiling(1), 0.05),
    ):
        assert max(abs(change.worse_by.value) for change in outcome.changes) < 0.01


def test_a_faster_machine_is_no_regression_where_an_emulated_step_sets_the_pace():
    def step_bound(speed):
        result = made(noise=1e-3, plan={"step": "35ms"}).result
        trials = [
            replace(
                t,
                timing=replace(t.timing, window_wait_s=0),
                usage=replace(t.usage, cpu_cores=1.8 / speed),
            )
            for t in result.trials
        ]
        controls = [replace(c, work_per_cpu_s=c.work_per_cpu_s * speed) for c in result.controls]
        return summarise(replace(result, trials=trials, controls=controls))

    assert check(step_bound(1), step_bound(1.3), 0.05).exit_status == 0


def test_seed_luck_is_no_regression_of_time_to_accuracy_but_a_slowdown_is():
    tta = {"measure": "tta", "rounds": 5, "luck": 0.12, "noise": 0.01}
    assert (
        sum(
            check(made(seed=-s, **tta), made(seed=s, **tta), 0.05).exit_status != 0
            for s in range(1, 41)
        )
        <= 2
    )
    slower = check(made(seed=0, **tta), made(Planted("a", rate=1250), **tta), 0.05)
    assert ("a", "tta_equal_s") in regressed(slower)


@pytest.mark.parametrize(
    ("now", "words"),
    [
        (Planted("a", entry={"failure": Failure("boom")}), "a is now failed: boom."),
        (Planted("a", entry={"checks": [Check("x", "fail", "drops")]}), "a is now unfair: drops."),
        (Planted("a", entry={"skipped": "cannot"}), "a is now skipped: cannot."),
        (Planted("a", best_score=0.3), "a is now missed"),
        (Planted("c"), "a has vanished."),
    ],
)
def test_a_loader_that_newly_broke_fails_the_gate(now, words):
    outcome = check(made(measure="tta"), made(now, measure="tta"), 0.05)
    assert outcome.exit_status == 1 and words in outcome.broken[0]
    assert check(made(now, measure="tta"), made(now, measure="tta"), 0.05).exit_status == 0


@pytest.mark.parametrize("setting", [{"rounds": 2}, {"rounds": 3, "noise": 0.2}], ids=str)
def test_too_few_rounds_to_tell_is_status_2(setting):
    assert check(made(seed=0, **setting), made(**setting), 0.05).exit_status == 2


def test_unlike_work_is_refused_and_a_changed_setting_is_reported():
    result = made().result
    for words, change in {
        "the data differs": {"data": replace(result.data, fingerprint="0" * 16)},
        "batch_size 32 against 64": {
            "workload": replace(result.workload, options={"batch_size": 64})
        },
        "the step differs": {"plan": replace(result.plan, step="35ms")},
    }.items():
        with pytest.raises(UsageError, match=words):
            check(made(), summarise(replace(result, **change)), 0.05)
    moved = replace(
        result,
        machine=replace(result.machine, cpu="Other"),
        versions={"python": "3.11.7", "torch": "3"},
    )
    outcome = check(made(), summarise(moved), 0.05)
    assert outcome.exit_status == 0
    assert outcome.remarks == [
        "CPU changed from Some CPU to Other.",
        "torch changed from 2.14.1 to 3.",
    ]


def test_the_command_prints_a_table_appends_markdown_and_sets_the_status(tmp_path):
    spec = "<b>|a"
    for name, rate in (("old", 1500), ("new", 1200)):
        (tmp_path / name).mkdir()
        save_result(made(Planted(spec, rate=rate), seed=rate).result, tmp_path / name)
    paths, summary = (tmp_path / "old", tmp_path / "new/result.json"), tmp_path / "summary.md"
    summary.write_text("earlier\n")
    printed = run("check", *paths, "--markdown", summary, status=1).stdout
    assert f"Regressed: {spec} (time/sample)." in printed and "the control" in printed
    assert summary.read_text().startswith("earlier\n### loaderbench")
    assert "REGRESSED" in summary.read_text() and spec not in summary.read_text()
    assert run_json("check", *paths, "--tolerance", "40%")["exit_status"] == 0
    assert "such as 10% or 0.1" in run("check", *paths, "--tolerance", "5", status=2).stderr


def test_an_interval_that_could_hide_a_large_slowdown_never_reads_ok():
    outcome = check(made(seed=0, noise=0.5, rounds=3), made(seed=0, noise=0.5, rounds=3), 0.05)
    states = {c.state for c in outcome.changes if c.metric == "samples_per_s"}
    assert (states, outcome.exit_status) == ({"unclear"}, 2)

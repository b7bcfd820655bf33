"""Each export holds the right figures, in the shape that its tool reads."""

import csv
import io
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import made_up
import pytest
from made_up import Planted

from loaderbench.analysis.summary import summarise
from loaderbench.errors import UsageError
from loaderbench.records import Check, Failure
from loaderbench.report.exports import FORMATS, export
from loaderbench.store import save_result

# 6,000 samples at 1,500 a second after 0.1 s: 4.1 s to the target.
GOOD = Planted("good")
MIXED = [
    Planted("slow", rate=750),
    GOOD,
    Planted("cheat", rate=9000, entry={"checks": [Check("coverage", "fail", "dropped half")]}),
    Planted("short", rate=9000, best_score=0.55),
    Planted("broken", entry={"failure": Failure("out of memory")}),
    Planted("absent", entry={"skipped": "no ragged arrays"}),
]


def summary(loaders, **options):
    return summarise(made_up.result(loaders, **{"noise": 0, **options}))


def csv_lines(summary):
    lines = csv.DictReader(io.StringIO(export(summary, "csv"), newline=""))
    return {line["loader"]: line for line in lines}


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def benches(summary):
    listed = strict_json(export(summary, "github-action-benchmark"))
    named = {bench["name"]: bench for bench in listed}
    assert len(named) == len(listed)
    return named


def bencher(summary):
    return strict_json(export(summary, "bencher"))


def suite(summary):
    (only,) = ElementTree.fromstring(export(summary, "junit"))
    return only


def cases(summary):
    return {case.get("name"): case for case in suite(summary).iter("testcase")}


def test_an_unknown_format_names_the_nearest():
    with pytest.raises(UsageError, match=r'Unknown format "junt"\. Did you mean "junit"'):
        export(summary([GOOD]), "junt")


def test_csv_has_a_line_for_every_loader_with_its_status_and_reason():
    lines = csv_lines(summary(MIXED))
    assert [(name, line["status"], line["rank"]) for name, line in lines.items()] == [
        ("slow", "ok", "2"),
        ("good", "ok", "1"),
        ("cheat", "unfair", ""),
        ("short", "missed", ""),
        ("broken", "failed", ""),
        ("absent", "skipped", ""),
    ]
    assert lines["slow"]["relation"] == "behind"
    assert float(lines["good"]["tta_equal_s"]) == pytest.approx(4.1)
    assert float(lines["slow"]["samples_per_s"]) == pytest.approx(750)
    assert lines["broken"]["notes"] == "It failed: out of memory."


def test_csv_gives_an_unfair_loader_no_figure_and_a_missed_time_only_a_lower_end():
    lines = csv_lines(summary(MIXED))
    assert set(list(lines["cheat"].values())[6:]) == {""}
    for metric in ("tta_s", "tta_equal_s", "attmt_s", "cost_usd", "samples_to_target"):
        assert (lines["short"][metric], lines["short"][f"{metric}_high"]) == ("", "")
    assert float(lines["short"]["tta_s_low"]) == pytest.approx(0.1 + 9600 / 9000)
    assert float(lines["short"]["samples_per_s"]) == pytest.approx(9000)


@pytest.mark.parametrize("spec", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1+1", "\r =1+1"])
def test_csv_keeps_a_formula_as_text(spec):
    assert list(csv_lines(summary([Planted(spec)]))) == [f"'{spec.strip()}"]


def test_csv_keeps_a_negative_figure_a_number():
    line = csv_lines(summary([Planted('a[b=1,c="2"]', memory_bytes=600e6)]))['a[b=1,c="2"]']
    assert float(line["loader_memory_bytes"]) == pytest.approx(-100e6)


def test_github_action_benchmark_turns_the_rate_into_a_time_and_swaps_its_ends():
    measured = summary([Planted("good", rate=2000)], measure="throughput", noise=0.02)
    rate, found = measured.loaders[0].metrics["samples_per_s"], benches(measured)
    assert {name: bench["unit"] for name, bench in found.items()} == {
        "good: not_ok": "count",
        "good: ms_per_sample": "ms",
        "good: startup_s": "s",
        "good: cpu_ms_per_sample": "ms",
        "good: memory_bytes": "bytes",
    }
    bench = found["good: ms_per_sample"]
    assert bench["value"] == pytest.approx(0.5, rel=0.03)
    assert bench["range"] == f"{1000 / rate.high:.4f} to {1000 / rate.low:.4f}"


def test_trackers_get_no_figure_of_a_loader_that_is_not_ok_but_a_count_that_rises():
    found = benches(summary(MIXED))
    others = {n: b["value"] for n, b in found.items() if not n.startswith(("good", "slow"))}
    assert others == {
        "cheat: not_ok": 1,
        "short: not_ok": 1,
        "short: missed_rounds": 5,
        "broken: not_ok": 1,
        "absent: not_ok": 1,
    }
    assert found["good: not_ok"]["value"] == 0
    assert "dropped half" in found["cheat: not_ok"]["extra"]
    assert bencher(summary(MIXED))["cheat"] == {"not-ok": {"value": 1}}


def test_a_lower_bound_is_left_out_where_a_loader_missed_in_a_few_rounds():
    measured = summary([Planted("lucky", count=8000)], luck=0.2, rounds=9, seed=1)
    row = measured.loaders[0]
    assert row.status == "ok" and row.misses > 0
    measures = bencher(measured)["lucky"]
    assert measures["missed-rounds"] == {"value": row.misses}
    assert not {"tta-s", "attmt-s"} & set(measures)
    assert "lucky: tta_s" not in benches(measured)
    assert f"missed the target in {row.misses} of 9 rounds" in csv_lines(measured)["lucky"]["notes"]


def test_bencher_gets_slugs_with_a_value_and_both_ends():
    measured = summary([GOOD], noise=0.02)
    measures, time = bencher(measured)["good"], measured.loaders[0].metrics["tta_equal_s"]
    assert all(re.fullmatch("[a-z]+(-[a-z]+)*", name) for name in measures)
    assert measures["tta-equal-s"] == {
        "value": pytest.approx(4.1, rel=0.03),
        "lower_value": time.low,
        "upper_value": time.high,
    }
    assert measures["samples-per-s"]["value"] == pytest.approx(1500, rel=0.03)


def test_one_round_gives_values_without_intervals():
    measured = summary([GOOD], rounds=1)
    assert bencher(measured)["good"]["tta-s"] == {"value": pytest.approx(4.1)}
    assert set(benches(measured)["good: ms_per_sample"]) == {"name", "unit", "value", "extra"}
    line = csv_lines(measured)["good"]
    assert (line["tta_s_low"], line["tta_s_high"]) == ("", "")


def test_a_spec_given_twice_gets_distinct_names():
    loaders = [Planted("a", rate=1000), Planted("a", rate=2000), Planted("a #2", rate=500)]
    measured, names = summary(loaders), ["a", "a #2", "a #2 #2"]
    assert list(csv_lines(measured)) == list(cases(measured)) == list(bencher(measured)) == names
    times = [benches(measured)[f"{name}: ms_per_sample"]["value"] for name in names]
    assert times == pytest.approx([1, 0.5, 2])


def test_long_names_fit_benchers_limit_and_stay_distinct():
    names = list(bencher(summary([Planted("\U0001f40c" * 400 + end) for end in "ab"])))
    assert [len(name.encode()) for name in names] == [960, 963]


def test_junit_tells_the_statuses_apart_and_times_only_sound_loaders():
    measured = summary(MIXED)
    assert {name: (case[0].tag, case.get("time")) for name, case in cases(measured).items()} == {
        "slow": ("system-out", "8.100"),
        "good": ("system-out", "4.100"),
        "cheat": ("failure", None),
        "short": ("skipped", None),
        "broken": ("error", None),
        "absent": ("skipped", None),
    }
    assert cases(measured)["cheat"][0].get("message") == "It is unfair: dropped half."
    counts = [suite(measured).get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["6", "1", "1", "2"]
    assert "good has the lowest time and cost" in suite(measured).findtext("system-out")


def test_junit_keeps_markup_as_text_and_drops_what_xml_cannot_hold():
    failure = Failure("\x1b[31m<b>né</b> & ]]>\x00\uffff\nnext")
    case = cases(summary([Planted('<a b="\x07">', entry={"failure": failure})]))['<a b="?">']
    assert case.findtext("error") == "It failed: ?[31m<b>né</b> & ]]>?? next."


def test_an_unfinished_run_is_marked_and_does_not_pass_as_junit():
    measured = summary([GOOD], rounds=2, finished=False)
    assert cases(measured)["finished"][0].tag == "error"
    assert csv_lines(measured)["good"]["notes"] == "The run stopped after 2 rounds."


def test_a_withheld_verdict_and_a_skipped_audit_go_with_the_figures():
    measured = summary([GOOD], plan={"exceeds_memory": True, "audited": False})
    line = csv_lines(measured)["good"]
    assert line["rank"] == ""
    assert line["notes"].startswith("Not audited. No verdict: the whole data would not fit")
    assert line["notes"] in benches(measured)["good: tta_s"]["extra"]


def test_a_pipeline_without_data_is_exported_as_unaudited():
    own = Planted("train.py:make", rate=500, entry={"pipeline": True, "prepared": None})
    measured = summary([own], measure="throughput", data=None)
    bench = benches(measured)["train.py:make: ms_per_sample"]
    assert bench["value"] == pytest.approx(2)
    assert "unaudited" in bench["extra"]
    assert bencher(measured)["train.py:make"]["samples-per-s"]["value"] == pytest.approx(500)
    assert "samples_per_s: 500.0" in cases(measured)["train.py:make"].findtext("system-out")
    assert csv_lines(measured)["train.py:make"]["rank"] == ""


def test_a_result_without_trials_still_names_its_loaders():
    measured = summary([GOOD], trials=[], finished=False)
    assert list(benches(measured)) == ["good: not_ok"]  # The action refuses an empty list.
    assert bencher(measured) == {"good": {"not-ok": {"value": 1}}}
    assert csv_lines(measured)["good"]["status"] == "skipped"


def test_exporting_imports_no_torch(tmp_path):
    save_result(made_up.result([GOOD]), tmp_path)
    script = (
        "import sys, loaderbench; from loaderbench.report.exports import FORMATS, export;"
        "texts = [export(loaderbench.load(sys.argv[1]), name) for name in FORMATS];"
        "print(sum('good' in text for text in texts), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed.split() == [str(len(FORMATS)), "False"]

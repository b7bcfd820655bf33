"""MLPerf logs: look-alikes of what submitters have really written."""

import json

import pytest

from loaderbench.errors import UsageError
from loaderbench.logs.log import Choices
from loaderbench.logs.mlperf import read_mlperf

ZERO = 1_600_000_000
POINTS = [(100, 0.5), (250, 0.76)]


def mllog(at_s, key, value=None, **metadata):
    fields = {"time_ms": 1000 * (ZERO + at_s), "key": key, "value": value, "metadata": metadata}
    return f":::MLLOG {json.dumps(fields)}\n"


def v06(at_s, key, value=None):
    return f":::MLL {ZERO + at_s}.000 {key}: {json.dumps({'value': value, 'metadata': {'a': 1}})}\n"


def v05(at_s, key, value=None):
    rest = "" if value is None else f': {{"epoch": 1, "value": {value}}}'
    return f":::MLPv0.5.0 resnet {ZERO + at_s}.0 (train.py:12) {key}{rest}\n"


def run(event=mllog, value=lambda score: score):
    scores = "".join(f"loss: 2.1\n{event(t, 'eval_accuracy', value(s))}" for t, s in POINTS)
    return event(-300, "init_start") + event(0, "run_start") + scores + event(251, "run_stop")


def read(text, **choices):
    return read_mlperf(text, Choices(**choices))


@pytest.mark.parametrize(
    "text",
    [
        run(),
        run(v06),
        run(v05),
        run(v06).replace('{"a": 1}', "{'a': 1}"),
        run(v06, str),
        run().replace(":::", " 12: :::").replace("}}\n", "}} step 7\n"),
        run().replace("\n", ""),
        run().replace("time_ms", "time_s").replace("000,", ","),
        run().replace("loss: 2.1\n", mllog(1, "run_start"), 1),
        run().replace("loss: 2.1", ':::MLLOG {"key": "train_lo'),
        run() + ':::MLLOG {"key": "eval_accuracy", "val',
        mllog(-10, "eval_accuracy", 0.9) + run() + mllog(260, "eval_accuracy", float("nan")),
    ],
)
def test_the_clock_runs_from_run_start_in_every_form(text):
    assert read(text).points == POINTS


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (lambda score: {"BBOX": score, "SEGM": 0}, "bbox"),
        (lambda score: {"accuracy": {"BBOX": 0, "SEGM": score}}, "SEGM"),
        (lambda score: [0, score], "eval_accuracy_2"),
    ],
)
def test_one_of_two_scores_must_be_named(value, name):
    with pytest.raises(UsageError, match="Name one with --score"):
        read(run(value=value))
    assert read(run(value=value), score=name).points == POINTS


def test_lower_is_better_for_benchmarks_that_log_an_error_as_accuracy():
    for benchmark, lower in {"rnnt": True, "llama2_70b_lora": True, "resnet": None}.items():
        assert read(mllog(-9, "submission_benchmark", benchmark) + run()).lower_is_better is lower
    assert read(run().replace("eval_accuracy", "eval_error")).lower_is_better


def scored_afterwards(counts):
    blocks = [mllog(t, "block_stop", samples_count=n) for n, t in enumerate([100, 250, 400])]
    scores = [
        mllog(9000 + count, "eval_accuracy", score, samples_count=count, metric="CLIP")
        for count, (_, score) in zip(counts, POINTS, strict=True)
    ]
    return read("".join([mllog(0, "run_start"), *blocks, *scores, mllog(250, "run_stop")]))


def test_checkpoints_scored_off_the_clock_count_from_when_they_were_trained():
    assert scored_afterwards([0, 1]).points == POINTS


@pytest.mark.parametrize("counts", [[7, 8], [0, 0]])
def test_checkpoints_that_cannot_be_dated_count_at_run_stop_and_say_so(counts):
    log = scored_afterwards(counts)
    assert log.points == [(250, 0.5), (250, 0.76)]
    assert "upper bound" in log.notes[0]


def test_a_run_that_went_on_after_run_stop_keeps_its_later_times():
    assert read(run() + mllog(400, "eval_accuracy", 0.8)).points == [*POINTS, (400, 0.8)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (run().replace("run_start", "other"), "no run_start"),
        (run().replace("eval_accuracy", "other"), "no eval_accuracy"),
        (run() + run(), "several runs"),
        (mllog(-5000, "run_start") + run(), "several runs"),
        (run().replace("0.76,", "0.7 step 4 6,"), "line 6 is damaged"),
        (run(value=lambda _: "good"), "not a score"),
    ],
)
def test_an_unusable_log_is_refused_with_the_cause(text, message):
    with pytest.raises(UsageError, match=message):
        read(text)

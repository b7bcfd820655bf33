import shlex

import pytest

from loaderbench import UsageError
from loaderbench.run.request import make_request


def test_the_command_line_wins_over_the_config_and_that_over_the_preset(tmp_path):
    config = tmp_path / "bench.toml"
    text = 'preset = "ci"\r\nloaders = ["torch[workers=1,prefetch=4]", "ffcv"]\r\n'
    text += 'repeats = 7\r\npage-cache = "cold"\r\nseed = 1'
    config.write_text(text, encoding="utf-8-sig")
    request = make_request({"config": config, "seed": 2, "data": None})
    assert request.loaders == "torch[workers=1,prefetch=4],ffcv"
    assert (request.step, request.repeats, request.page_cache, request.seed) == (
        "none",
        7,
        "cold",
        2,
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("repeat = 3", 'Did you mean "repeats"'),
        ("repeats = 'many'", "repeats=many is not valid"),
        ("loaders = ", "is not TOML"),
        ("preset = 'cl'", "Unknown preset"),
        ("preset = 3", "Unknown preset"),
        ("#" * 1_000_001, "a config file's limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_names_the_cause(content, words, tmp_path):
    (tmp_path / "c.toml").write_text(content)
    with pytest.raises(UsageError, match=words):
        make_request({"config": tmp_path / "c.toml"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"measure": "estimate", "audit": False}, "only for loaders that pass the audit"),
        ({"measure": "estimate", "inference": True}, "need a trained model"),
        ({"budget": 10}, "go with --tune"),
        ({"step": "none", "measure": "tta"}, "needs --step model"),
        ({"measure": "throughput", "target": 0.5}, "go with --measure tta"),
        ({"measure": "thruput"}, 'Did you mean "throughput"'),
        ({"page_cache": "colt"}, 'Did you mean "cold"'),
        ({"price": 1, "instance": "g5.xlarge"}, "not both"),
        ({"price": float("nan")}, "not valid"),
        ({"repeats": 0}, "not valid"),
        ({"thresholds": "0.6:0.4:0.05"}, "FIRST:LAST:STEP"),
        ({"thresholds": "0:1:1e-12"}, "at most 100"),
        ({"thresholds": "0.4:0.6:0"}, "FIRST:LAST:STEP"),
    ],
)
def test_a_wrong_call_names_the_cause(options, words):
    with pytest.raises(UsageError, match=words):
        make_request(options)


def test_a_range_of_thresholds_includes_both_ends():
    assert make_request({"thresholds": "0.4:0.6:0.05"}).threshold_values() == [
        0.4,
        0.45,
        0.5,
        0.55,
        0.6,
    ]
    assert make_request({"thresholds": [0.5, 0.4]}).threshold_values() == [0.4, 0.5]


def test_the_repeating_command_keeps_users_text_as_one_word():
    request = make_request({"data": "a b; rm $x v1.0", "audit": False, "window": 2, "out": "there"})
    assert shlex.split(request.command())[2:] == [
        "--data",
        "a b; rm $x v1.0",
        "--window",
        "2",
        "--no-audit",
    ]

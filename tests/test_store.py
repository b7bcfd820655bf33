"""`result.json`: its schema, old files that must still open, and damaged ones that must not."""

import copy
import io
import json
import os
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import made_up
import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from made_up import Planted
from rich.console import Console

import loaderbench
from loaderbench import store
from loaderbench.errors import UsageError
from loaderbench.records import FORMAT, Failure, Result
from loaderbench.report import terminal
from loaderbench.report.exports import FORMATS, export

SCHEMA = Path(__file__).parents[1] / "docs/result.schema.json"
STORED = Path(__file__).parent / "stored/format-1.json"
REGENERATE = (
    'python -c "import json, msgspec, loaderbench.records as r; '
    'print(json.dumps(msgspec.json.schema(r.Result), indent=2))" > docs/result.schema.json'
)
LOADERS = [
    Planted("torch"),
    Planted("ffcv", rate=2500, startup_s=5),
    Planted("short", best_score=0.55),
    Planted("broken", entry={"failure": Failure("out of memory", "logs/4-broken.log")}),
]
OWN = Planted("train.py:make", entry={"pipeline": True, "prepared": None, "images": b"\x89PNG"})
MADE_UP = {
    "tta": made_up.result(LOADERS, rounds=2),
    "throughput": made_up.result([*LOADERS, OWN], measure="throughput", rounds=2),
    "pipeline": made_up.result([OWN], measure="throughput", rounds=2, data=None),
}


def plain(result):
    return json.loads(msgspec.json.encode(result))


def written(folder, content):
    file = folder / "result.json"
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return file


def changed(content, path, value):
    content = place = copy.deepcopy(content)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return content


def test_the_published_schema_is_current():
    current = json.loads(SCHEMA.read_text()) == msgspec.json.schema(Result)
    assert current, f"The records have changed. Run: {REGENERATE}"


def test_real_and_made_up_results_follow_the_schema_and_a_wrong_one_does_not():
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    validator.check_schema(validator.schema)
    for content in (json.loads(STORED.read_text()), *map(plain, MADE_UP.values())):
        assert list(validator.iter_errors(content)) == []
    wrong = changed(plain(MADE_UP["tta"]), ("trials", 0, "timing", "window_s"), 0)
    assert [e.json_path for e in validator.iter_errors(wrong)] == ["$.trials[0].timing.window_s"]


def leaves(content, path=()):
    if content and isinstance(content, dict | list):
        for key, value in content.items() if isinstance(content, dict) else enumerate(content):
            yield from leaves(value, (*path, key))
    else:
        yield path, content


def test_a_stored_result_of_format_1_loses_no_field(tmp_path):
    store.save_result(store.read_result(STORED), tmp_path)
    before = dict(leaves(json.loads(STORED.read_text())))
    after = dict(leaves(json.loads((tmp_path / "result.json").read_text())))
    assert {path: after.get(path, "lost") for path in before} == before


def test_a_stored_result_of_format_1_gives_the_same_figures():
    summary = loaderbench.load(STORED)
    figures = {
        row.spec: [row.metrics[name].value for name in ("tta_s", "samples_per_s", "memory_bytes")]
        for row in summary.loaders
    }
    # Geometric means of the file's raw trials, worked out without loaderbench.
    assert figures == {
        "torch": pytest.approx([3.43102, 1490.04, 793.825e6], rel=1e-5),
        "ffcv": pytest.approx([11.53468, 1377.09, 1267.537e6], rel=1e-5),
        "webdataset": pytest.approx([3.58156, 1444.26, 838.958e6], rel=1e-5),
        "datasets": pytest.approx([3.38842, 1531.45, 986.647e6], rel=1e-5),
        "deeplake": pytest.approx([3.89921, 1329.94, 955.186e6], rel=1e-5),
    }
    order = ["datasets", "torch", "webdataset", "deeplake", "ffcv"]
    assert [row.spec for row in summary.ranking] == order
    assert summary.ranking[-1].versus.relation == "behind"


def test_the_stored_result_holds_no_path_address_or_image():
    assert re.findall(r"[/\\@~]", STORED.read_text()) == []
    assert [entry.images for entry in store.read_result(STORED).entries] == [None] * 5


@pytest.mark.parametrize("name", MADE_UP)
def test_a_saved_result_opens_unchanged_by_its_folder_or_its_file(tmp_path, name):
    store.save_result(MADE_UP[name], tmp_path)
    assert [file.name for file in tmp_path.iterdir() if file.is_file()] == ["result.json"]
    assert store.read_result(tmp_path) == MADE_UP[name]
    assert store.read_result(tmp_path / "result.json") == MADE_UP[name]


def test_a_result_with_a_byte_order_mark_and_crlf_opens(tmp_path):
    text = json.dumps(plain(MADE_UP["tta"]), indent=2).replace("\n", "\r\n")
    assert store.read_result(written(tmp_path, text.encode("utf-8-sig"))) == MADE_UP["tta"]


def test_a_field_that_a_later_release_added_is_ignored(tmp_path):
    content = changed(plain(MADE_UP["tta"]), ("plan", "new"), [1])
    assert store.read_result(written(tmp_path, content)) == MADE_UP["tta"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (STORED.read_bytes()[:5000], "is damaged.*truncated"),
        (STORED.read_bytes() * 2, "is damaged.*trailing"),
        (b"\x89PNG\r\n\x1a\n", "is damaged.*utf-8"),
        (b"<html>", "is damaged.*malformed"),
        (b"[1]", "not a loaderbench result.*Expected `object`"),
        (b'{"loaders": []}', "not a loaderbench result.*`format`"),
        (b'{"format": 1}', "not a loaderbench result.*`id`"),
        (b'{"x": ' + b"[" * 200_000, "is damaged"),
        (b'{"format": %d}' % (FORMAT + 1), f"in format {FORMAT + 1}.*Upgrade loaderbench"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_result_is_refused_by_name_and_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=f"result.json .*{message}"):
        store.read_result(written(tmp_path, content))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("trials", 1, "entry"), 9, "entry 9, which does not exist"),
        (("trials", 1, "timing", "window_s"), 0, r"trials\[1\].timing.window_s"),
        (("trials", 1, "timing", "window_samples"), 10**400, "window_samples"),
        (("trials", 1, "timing", "startup_s"), 1000, "before the first batch"),
        (("trials", 1, "timing", "epoch_ends_s"), [1, 1], "out of order"),
        (("trials", 1, "timing", "evaluations"), [], "has no evaluations"),
        (("entries", 0, "options", "workers"), "two", "whole number"),
        (("plan", "target"), None, "does not go with its measure"),
        (("data",), None, "lacks its data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_result_that_no_run_could_write_is_refused(tmp_path, path, value, message):
    with pytest.raises(UsageError, match=message):
        store.read_result(written(tmp_path, changed(plain(MADE_UP["tta"]), path, value)))


def test_a_wait_below_zero_and_a_timing_of_microseconds_are_real(tmp_path):
    content = plain(MADE_UP["throughput"])
    content["trials"][0]["timing"] |= {"startup_s": 2e-7, "window_wait_s": -1e-5}
    timing = store.read_result(written(tmp_path, content)).trials[0].timing
    assert (timing.startup_s, timing.window_wait_s) == (2e-7, -1e-5)


@pytest.mark.parametrize(("name", "cause"), [("gone", "No such file"), ("x" * 300, "too long")])
def test_a_path_that_cannot_be_read_is_refused(tmp_path, name, cause):
    with pytest.raises(UsageError, match=f"Cannot read the result .*{cause}"):
        store.read_result(tmp_path / name)


def test_an_oversize_file_is_refused(tmp_path):
    file = written(tmp_path, b"{")
    os.truncate(file, store.MAX_RESULT_BYTES + 1)
    with pytest.raises(UsageError, match="is over 200 MB"):
        store.read_result(file)


def test_an_endless_stream_is_refused(monkeypatch):
    monkeypatch.setattr(store, "MAX_RESULT_BYTES", 1000)
    with pytest.raises(UsageError, match=r"is over 1\.0 kB"):
        store.read_result("/dev/zero")


def fields(content):
    """The places of each field, so that a rare field is changed as often as a trial's."""
    found = defaultdict(dict)
    for path, _ in leaves(content):
        for place in (path[:length] for length in range(1, len(path) + 1)):
            found[tuple(key if isinstance(key, str) else 0 for key in place)][place] = None
    return [list(places) for places in found.values()]


VALID = [(content, fields(content)) for content in map(plain, MADE_UP.values())]
NUMBERS = [0, 1, 2, -1, 0.5, 1e-9, 5e-324, 1e12, -1e12, 1e308, -1e308, 2**63 - 1, 10**400]
TEXTS = ["", "tta", "throughput", "cold", "fail", "note", "[/b]\x00\x1b\uffff=<", "\ud800"]
ODD = {int: NUMBERS, float: NUMBERS, str: TEXTS, bool: [True, False]}
ANY = [None, [], {}, *NUMBERS, *TEXTS]


@st.composite
def mutants(draw):
    """Mostly a value of the right type, since a wrong type never gets past the decoder."""
    content, places_by_field = draw(st.sampled_from(VALID))
    content = copy.deepcopy(content)
    chosen = draw(st.lists(st.sampled_from(places_by_field), min_size=1, max_size=2))
    for places in sorted(chosen, key=lambda places: -len(places[0])):
        new = []
        for *route, key in places if draw(st.booleans()) else [draw(st.sampled_from(places))]:
            parent = content
            for step in route:
                parent = parent[step]
            old = parent[key]
            lists = [[], old[:1], old[1:], old[::-1], old * 2] if isinstance(old, list) else None
            new = new or [draw(st.sampled_from(lists or ODD.get(type(old), ANY)))]
            parent[key] = copy.deepcopy(new[0])
    return content


def use_in_every_way(file):
    summary = loaderbench.load(file)
    assert len(json.loads(json.dumps(summary.to_dict(), allow_nan=False))["loaders"]) > 0
    terminal.show_comparison(summary, Console(file=io.StringIO(), width=100))
    texts = {name: export(summary, name).encode() for name in FORMATS}
    assert len(json.loads(texts["bencher"])) == len(summary.loaders)
    cases = ElementTree.fromstring(texts["junit"]).findall("*/testcase[@classname='loaderbench']")
    assert len(cases) == len(summary.loaders)


@settings(
    derandomize=True,
    max_examples=200,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(content=mutants())
def test_a_mutated_result_works_or_is_refused_and_never_crashes(tmp_path, content):
    try:
        use_in_every_way(written(tmp_path, content))
    except UsageError as error:
        assert "result.json" in str(error)

"""What every output says of environments, storage and ranks."""

import csv
import io
import json
import re

import pytest
from made_up import Planted, result
from made_up_field import LIBRARIES, elsewhere, thirteen
from msgspec.structs import replace
from rich.console import Console

from loaderbench.analysis.grid import axes, loader_points
from loaderbench.analysis.summary import summarise
from loaderbench.report.caveats import caveats
from loaderbench.report.dawnbench import make_entry
from loaderbench.report.exports import export
from loaderbench.report.looks import assign
from loaderbench.report.publish import write_report
from loaderbench.report.sections.snippet import of_loader
from loaderbench.report.terminal import show_comparison
from loaderbench.report.verdicts import verdict


def test_two_versions_of_one_library_are_named_by_their_versions():
    summary = summarise(result([Planted("a"), elsewhere("a", "0.9", rate=900), Planted("b", 500)]))
    assert [row.label for row in summary.loaders] == ["a (1.0)", "a[python=old] (0.9)", "b"]
    assert verdict(summary).startswith(
        "a (1.0) has the lowest time and cost; the next, a[python=old] (0.9),"
    )
    assert not list(caveats(summary))
    assert [axis.values for axis in axes(loader_points(summary))] == [["default", "old"]]


def test_a_differing_torch_is_flagged_and_tells_equal_libraries_apart():
    summary = summarise(result([Planted("a"), Planted("b"), elsewhere("a", "1.0", "2.11.0")]))
    (caveat,) = caveats(summary)
    assert caveat.endswith(": 2.11.0 for a[python=old]; 2.14.1 for the rest.")
    assert summary.loaders[2].release == "torch 2.11.0"
    assert caveat in export(summary, "csv")


def test_an_upgrade_between_two_trials_is_flagged():
    whole = result([Planted("a"), Planted("b")])
    trials = [
        replace(t, versions={"a": "1.0" if t.round < 2 else "1.1"}) if t.entry == 0 else t
        for t in whole.trials
    ]
    summary = summarise(replace(whole, trials=trials))
    (caveat,) = caveats(summary)
    assert caveat.startswith("Versions changed between the trials of a: a 1.0 → 1.1.")
    assert summary.to_dict()["loaders"][0]["changed_versions"] == {"a": ["1.0", "1.1"]}


@pytest.mark.parametrize(
    ("options", "left"),
    [("python=old", ""), ("python=old,n=1", "[n=1]"), ("n=1, python=old", "[n=1]")],
)
def test_the_program_names_the_environment_and_leaves_it_out_of_the_spec(options, left):
    loader = Planted(f"mine.py:Mine[{options}]", entry={"python": "old"})
    summary = summarise(result([loader]))
    _, words, program = of_loader(summary.result, summary.loaders[0], "it", 1)
    assert f"'mine.py:Mine{left}'," in program.text and "environment old" in words.text


@pytest.mark.parametrize("width", [80, 100])
@pytest.mark.parametrize("measure", ["tta", "throughput"])
def test_thirteen_loaders_keep_their_three_tables_within_the_terminal(measure, width):
    console = Console(file=(stream := io.StringIO()), width=width)
    show_comparison(summarise(thirteen(measure)), console)
    text = stream.getvalue()
    for name in LIBRARIES:
        assert (
            len(re.findall(rf"(?m)^{name}(?:\[\S+\]| \(downloads first\))?\s+[\d.,]+( s)? ±", text))
            == 3
        )
    assert re.search(r"loader +first epoch .* later epoch .* of cost\n", text)
    assert "ffcv (downloads first)" in text
    assert "2 ranks · S3 on loopback, 20 ms added, capped at 100 MB/s" in " ".join(text.split())


def test_thirteen_loaders_have_thirteen_colours():
    assert len({look.colour for look in assign(LIBRARIES).values()}) == 13


def test_the_report_and_the_exports_carry_storage_and_ranks(tmp_path):
    summary = summarise(thirteen("tta"))
    write_report([summary], tmp_path)
    text = (tmp_path / "report.md").read_text()
    assert "## Reading from the bucket" in text and "## Scaling to 2 ranks" in text
    assert "It reads a copy on the local disk" in text and "It feeds one process" in text
    assert "page cache" not in text
    ffcv = list(csv.DictReader(io.StringIO(export(summary, "csv"))))[2]
    assert float(ffcv["later_epoch_bytes"]) == 0 and "downloads" in ffcv["notes"]
    benches = {
        b["name"]: b["value"] for b in json.loads(export(summary, "github-action-benchmark"))
    }
    assert benches["ffcv: scaling_slowdown"] == pytest.approx(1 / float(ffcv["scaling_efficiency"]))
    entry = make_entry(summary, "A", "a@example.org", "mosaic").fields
    assert (entry["framework"][:14], entry["misc"]["ranks"]) == ("PyTorch 2.11.0", "2 ranks")

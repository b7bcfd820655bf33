"""What a report says, for each kind of result, and the files that it leaves."""

import io
import re
import subprocess
import sys
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from made_up import Planted, result
from msgspec.structs import replace
from PIL import Image

from loaderbench.analysis.summary import summarise
from loaderbench.errors import UsageError
from loaderbench.records import Check, Failure, GpuUsage, Price
from loaderbench.report import document, looks
from loaderbench.report.outline import outline
from loaderbench.report.publish import write_report
from loaderbench.store import save_result

TORCH, FFCV = Planted("torch"), Planted("ffcv", rate=3000, startup_s=1.5)
TROUBLED = [
    Planted("broken", entry={"failure": Failure("it crashed")}),
    Planted("cheat", rate=9000, entry={"checks": [Check("coverage", "fail", "lost samples")]}),
    Planted("dali", entry={"skipped": "it needs a GPU"}),
]


class Report:
    """The blocks of a report on these results."""

    def __init__(self, *results):
        self.blocks = outline([summarise(each) for each in results])
        self.headings = [block.text for block in self.of(document.Heading)]
        bullets = [item for block in self.of(document.Bullets) for item in block.items]
        self.prose = " ".join([*(block.text for block in self.of(document.Paragraph)), *bullets])
        self.panels = {p.title: p for chart in self.of(document.Chart) for p in chart.panels}

    def of(self, kind):
        return [block for block in self.blocks if isinstance(block, kind)]

    def column(self, title):
        """From the first table that has it."""
        table = next(table for table in self.of(document.Table) if title in table.header)
        return [row[table.header.index(title)] for row in table.rows]


@pytest.fixture(scope="module")
def report():
    return Report(result([TORCH, FFCV, *TROUBLED], noise=0.0001))


def with_images(count=1, side=8):
    Image.effect_noise((side, side), 90).convert("RGB").save(stream := io.BytesIO(), "PNG")
    loaders = [Planted(f"l{n}", entry={"images": stream.getvalue()}) for n in range(count)]
    return result([*loaders, TORCH], trials=[], finished=False)


def test_the_sections_come_in_order(report):
    assert report.headings == [
        "Time to 60% accuracy: classify on photos",
        "Accuracy against time",
        "Where the time went",
        "CPU and memory",
        "Cost",
        "The audit",
        "Machine, versions and settings",
        "In your own training loop",
    ]
    command, program = report.of(document.Code)
    assert command == document.Code("loaderbench compare --data photos", "sh")
    assert report.blocks[-1] is program


def test_the_answer_comes_first(report):
    assert report.blocks[2].text == (
        "ffcv has the lowest time and cost; the next, torch, takes 17% longer. "
        "ffcv reaches 60% in 3.50 s, for $0.00035."
    )


def test_failed_unfair_and_skipped_loaders_stay_visible_with_their_reasons(report):
    assert report.column("loader")[2:] == ["broken (failed)", "cheat (unfair)", "dali (skipped)"]
    for reason in ("it crashed", "lost samples", "it needs a GPU"):
        assert reason in report.prose
    assert "dali (skipped)" in report.panels["Time to 60%"].drawing


def test_a_change_of_winner_is_named_and_an_unfair_loader_never_wins(report):
    assert "torch is first to 40%, but ffcv is first to 60%." in report.prose


def test_the_parts_of_the_time_are_the_planted_ones(report):
    shares = [report.column(part)[0] for part in ("start-up", "waiting", "computing", "evaluating")]
    assert shares == ["43%", "17%", "34%", "6%"]
    assert report.column("rate, of the ceiling")[:2] == ["100%", "50%"]


def test_a_conversion_is_set_against_the_time_it_saves(report):
    assert report.column("conversion")[:2] == ["2.00 s", "none"]
    assert report.column("repaid after")[0] == "4 runs"
    assert "torch is quicker at first, and ffcv passes it after about 4 runs." in report.prose


def test_a_loader_has_one_look_everywhere(report):
    keys = [dict(chart.key) for chart in report.of(document.Chart)]
    found = {key["ffcv"] for key in keys if "ffcv" in key}
    found |= {table.looks[0] for table in report.of(document.Table) if table.looks}
    assert [look.colour for look in found] == [looks.COLOURS[1]]


def test_sixty_four_loaders_differ_in_colour_or_marker():
    assert len({look[:2] for look in looks.assign(map(str, range(64))).values()}) == 64


def test_gpu_figures_are_absent_without_a_gpu(report):
    tables = [table.header for table in report.of(document.Table)]
    assert "GPU" not in str([report.headings, list(report.panels), tables])


def test_gpu_figures_are_shown_where_they_were_measured():
    def on_gpu(trial):
        readings = [replace(reading, gpu_utilization=0.8) for reading in trial.usage.readings]
        usage = replace(trial.usage, gpu=GpuUsage(0.8, 3 * 10**9, None), readings=readings)
        return replace(trial, usage=usage) if trial.entry == 0 else trial

    made = result([TORCH, FFCV], measure="throughput")
    report = Report(replace(made, trials=[on_gpu(trial) for trial in made.trials]))
    assert report.column("GPU use") == ["–", "80%"]
    assert "Use of the GPU" in report.panels
    assert not any("GPU energy" in table.header for table in report.of(document.Table))
    assert "Accuracy against time" not in report.headings


def test_missed_targets_are_lower_bounds():
    report = Report(result([Planted("short", best_score=0.5)], noise=0))
    assert report.blocks[2].text.startswith("No loader reached the target")
    assert report.column("time to 60%") == ["≥ 6.50 s"]


def test_a_withheld_verdict_names_no_winner_anywhere():
    report = Report(result([TORCH, FFCV], plan={"exceeds_memory": True}))
    assert report.blocks[2].text.startswith("No verdict")
    assert not re.search("is first|cheaper|reaches|repaid", report.prose)


def test_one_round_of_a_spec_given_twice_has_two_rows_and_no_intervals():
    report = Report(result([TORCH, TORCH], measure="throughput", rounds=1))
    assert sorted(report.column("loader")) == ["torch", "torch (2)"]
    assert "±" not in str(report.of(document.Table))


def test_pipelines_alone_have_no_cost_or_audit():
    own = Planted("train.py:make", entry={"pipeline": True, "prepared": None, "checks": []})
    report = Report(result([own], measure="throughput", data=None))
    assert report.headings[1:-1] == ["Where the time went", "CPU and memory"]
    assert report.column("loader") == ["train.py:make (unaudited)"]


def test_a_run_stopped_before_its_first_trial_says_so_and_draws_nothing():
    report = Report(result([TORCH], trials=[], finished=False))
    assert "The run did not finish" in report.prose
    assert not report.panels


def test_images_appear_only_for_loaders_that_have_them(report):
    assert not report.of(document.Picture)
    assert [p.caption for p in Report(with_images()).of(document.Picture)] == ["l0 (skipped)"]


def test_many_strips_are_compressed_and_the_report_says_so():
    report = Report(with_images(count=20, side=180))
    assert {picture.format for picture in report.of(document.Picture)} == {"jpeg"}
    assert "compressed here as JPEG" in report.prose


def test_a_damaged_strip_is_named():
    made = result([Planted("a", entry={"images": b"<svg/>"})], trials=[], finished=False)
    assert "The images of a are damaged." in Report(made).prose


def test_unlike_runs_get_a_leaderboard_each():
    report = Report(result([TORCH]), result([FFCV], plan={"target": 0.5}))
    boards = [table for table in report.of(document.Table) if "vs best" in table.header]
    assert [[row[0] for row in board.rows] for board in boards] == [["torch"], ["ffcv"]]
    assert "the target differs: 0.6 against 0.5" in report.prose
    assert "History" not in report.headings


def test_a_machine_twice_as_fast_at_six_times_the_price_costs_thrice_as_much():
    base = result([TORCH], noise=0)
    other = result([TORCH], noise=0, speed=2, plan={"price": Price(2.16, "given")})
    report = Report(base, replace(other, machine=replace(base.machine, cores=8)))
    assert report.column("speed-up") == ["base", "2.00× ± 0.01"]
    assert report.column("cost as run") == ["$0.00041", "$0.0012"]
    assert report.column("cost ratio")[1] == "3.00×"
    assert "More than the machine differs" not in report.prose


def test_a_speed_up_across_versions_carries_a_caveat():
    base = result([FFCV])
    other = replace(base, machine=replace(base.machine, cores=8), versions={"torch": "3.0"})
    assert "Machine 2 had torch 3.0, not 2.14.1." in Report(base, other).prose


def test_like_results_form_a_history_with_version_changes_marked():
    first = result([FFCV], measure="throughput", commit="a" * 40)
    later = first.created + timedelta(days=1)
    second = replace(first, created=later, commit="b" * 40, versions={"torch": "3.0"})
    report = Report(second, first)
    assert report.column("change") == ["torch 2.14.1 → 3.0"]
    labels = re.findall(r">([^<]+)</text>", report.panels["Samples a second"].drawing)
    assert labels[:4] == ["2027-01-02", "aaaaaaa", "2027-01-03", "bbbbbbb"]
    assert "1" in labels
    assert {"CPU time for a sample (ms)", "Peak memory (GB)"} <= set(report.panels)


def test_users_text_stays_text_in_every_file(tmp_path):
    spec = "_a<b>$x^$ & 日本\x1b"
    failed = Planted("bad", entry={"failure": Failure("<script>x</script>\n# @me")})
    page = write_report([summarise(result([Planted(spec), failed]))], tmp_path).read_text()
    assert not re.search("<b>|<script|\x1b", page + (tmp_path / "report.md").read_text())
    assert "&lt;script&gt;x&lt;/script&gt;" in page
    charts = sorted((tmp_path / "charts").glob("*.svg"))
    assert [chart.stem for chart in charts] == ["accuracy", "ranking", "resources", "time"]
    for chart in charts:
        assert spec[:-1] in [text.strip() for text in ElementTree.parse(chart).getroot().itertext()]
        assert f"(charts/{chart.name})" in (tmp_path / "report.md").read_text()


def test_typed_specs_and_the_results_path_are_not_published(tmp_path):
    made = result([Planted("mine.py:Mine")], trials=[], finished=False)
    write_report([summarise(made, tmp_path, ["/home/ada/mine.py:Mine"])], tmp_path)
    for name in ("report.html", "report.md"):
        text = (tmp_path / name).read_text()
        assert "mine.py:Mine" in text
        assert "/home/ada" not in text and str(tmp_path) not in text


def test_only_its_own_stale_images_are_removed(tmp_path):
    write_report([summarise(with_images())], tmp_path)
    (tmp_path / "charts" / "mine.png").touch()
    assert (tmp_path / "charts" / "samples.png").exists()
    write_report([summarise(with_images(count=0))], tmp_path)
    assert [file.name for file in (tmp_path / "charts").glob("*.png")] == ["mine.png"]


def test_a_folder_that_cannot_be_made_is_a_usage_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Cannot write the report"):
        write_report([summarise(with_images())], tmp_path / "file" / "report")


def test_the_command_imports_no_torch_and_no_loader(tmp_path):
    save_result(result([TORCH], measure="throughput", rounds=2), tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "loaderbench", "report", tmp_path]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stdout == f"Report: {tmp_path / 'report.html'}\n"
    imported = set(re.findall(r"\| +(\S+)$", run.stderr, re.MULTILINE))
    assert "matplotlib" in imported
    assert not imported & {"torch", "loaderbench.loaders"}

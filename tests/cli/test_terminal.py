import io

import made_up
import pytest
from made_up import Planted
from rich.console import Console

from loaderbench.analysis.summary import summarise
from loaderbench.records import Failure
from loaderbench.report.terminal import show_comparison


def shown(loaders, width=100, **options):
    console = Console(file=io.StringIO(), width=width)
    show_comparison(summarise(made_up.result(loaders, **options)), console)
    return console.file.getvalue()


@pytest.mark.parametrize("measure", ["tta", "throughput"])
@pytest.mark.parametrize("width", [100, 80])
def test_the_table_fits_with_long_names_and_no_figure_is_cut_short(measure, width):
    loaders = [
        Planted("webdataset[workers=16,decoder=torchvision,buffer=5000]"),
        Planted("b", rate=0.4),
    ]
    text = shown(loaders, width, measure=measure, noise=0.2, rounds=2)
    assert max(map(len, text.splitlines())) <= width and "…" not in text
    assert loaders[0].spec in text.splitlines()[2:7]


def test_rows_are_best_first_with_intervals_and_ratios():
    lines = shown(
        [Planted("slow", rate=750, startup_s=0.2), Planted("quick")], noise=1e-4
    ).splitlines()
    assert lines[3].split()[:7] == ["quick", "4.10", "s", "±", "0.01", "4.10", "s"]
    assert "2.00× ± 0.01" in lines[4]


def test_users_text_is_neither_markup_nor_escape_codes():
    text = shown([Planted("a[red]", entry={"failure": Failure("[/bold] \x1b[2J :smile:")})])
    assert "a[red] failed: [/bold] ?[2J :smile:." in text


@pytest.mark.parametrize(("rate", "advised"), [(1500, True), (700, False)])
def test_a_loader_that_needs_no_conversion_is_pointed_out_where_none_beats_it(rate, advised):
    text = " ".join(shown([Planted("torch", rate=rate), Planted("other")]).split())
    assert ("No conversion is shown to beat torch" in text) == advised


def test_a_pipeline_is_not_said_to_read_the_libraries_data():
    own = Planted("train.py:make", entry={"pipeline": True, "prepared": None})
    text = " ".join(shown([own, Planted("torch")], measure="throughput").split())
    assert text.startswith("your own pipeline, and classify on photos")
    assert "on its own data" in text and "waiting" not in text

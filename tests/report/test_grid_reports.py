"""What a report and the terminal say about grids of a loader's options, and of the workload's."""

import io
import itertools
import re

from made_up import Planted
from made_up_grids import point, setting, square, summary, workload_grid
from rich.console import Console

from loaderbench.analysis.grid import loader_points
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.study import study
from loaderbench.analysis.workload_grid import Grid
from loaderbench.records import Check, Failure, Prepared
from loaderbench.report.axes import axis_sentences
from loaderbench.report.document import Chart, Heading, Table
from loaderbench.report.looks import assign
from loaderbench.report.outline import outline
from loaderbench.report.publish import write_report
from loaderbench.report.sections import grids, stored_form
from loaderbench.report.sections.view import View
from loaderbench.report.terminal import show_grid
from loaderbench.report.verdicts import study_verdict


def blocks_of(module, loaders, **how):
    made = summary(loaders, **{"measure": "throughput", "noise": 0} | how)
    return list(module.section(View(made, assign(row.spec for row in made.loaders))))


def of(kind, blocks):
    return [block for block in blocks if isinstance(block, kind)]


def shown(found):
    show_grid(Grid(found.summaries), Console(file=(stream := io.StringIO()), width=200))
    return stream.getvalue()


def form(mode, rate, disk_bytes, decibels, lossy=False, **options):
    checks = [Check("pixels", "pass", "", decibels), Check("fidelity", "pass", "", decibels - 5)]
    entry = {"prepared": Prepared(1, disk_bytes, "ext4"), "checks": checks}
    traits = {"stored_form": mode, "lossy": lossy}
    return setting("torch", rate, traits=traits, entry=entry, mode=mode, **options)


def test_each_axis_is_drawn_and_the_joint_gain_stands_beside_the_product():
    blocks = blocks_of(grids, square(joint=4.5))
    workers, decoder = of(Chart, blocks)
    assert [name for name, _ in decoder.key] == ["torch with workers=1", "torch with workers=4"]
    assert re.findall(r">([^<]+)</text>", workers.panels[0].drawing)[:3] == ["1", "4", "workers"]
    assert of(Table, blocks)[0].rows == [
        [
            *("torch", "workers 1 → 4: 3.00×", "decoder pil → opencv: 2.00×"),
            *("6.00×", "4.50×", "0.75× ± 0.01", "fall short"),
        ]
    ]


def test_many_lines_are_split_by_library():
    loaders = [loader for name in "abcd" for loader in square(name)]
    chart = next(grids.axis_charts(loader_points(summary(loaders, rounds=2))))
    assert [panel.title for panel in chart.panels] == [f"{n}: time to 60% (s)" for n in "abcd"]


def test_a_comparison_of_libraries_alone_has_no_axes_or_stored_forms():
    loaders = [setting("torch", 900), setting("ffcv", 950, traits={"stored_form": "the same"})]
    assert blocks_of(grids, loaders) == blocks_of(stored_form, loaders) == []
    assert not list(axis_sentences(summary(loaders)))


def test_size_and_fidelity_stand_beside_the_best_speed_of_each_form():
    loaders = [
        form("raw", 1000, 700e6, 60, workers=1),
        form("raw", 2000, 700e6, 60, workers=2),
        form("jpg", 1600, 20e6, 38, lossy=True),
    ]
    (table,) = of(Table, blocks_of(stored_form, loaders))
    assert [row[1:] for row in table.rows] == [
        ["raw", "2,000 ± 1", "best", "700 MB", "60 dB", "55 dB"],
        ["jpg (lossy)", "1,600 ± 1", "1.25× ± 0.01", "20 MB", "38 dB", "33 dB"],
    ]


def test_the_tutorials_order_is_told_with_both_margins():
    taught = {"traits": {"tutorial": True}, "decoder": "pil"}
    loaders = [setting("a", 1000, **taught), setting("b", 800, **taught), setting("b", 1500)]
    assert list(axis_sentences(summary(loaders, noise=0))) == [
        "The tutorials' settings rank the libraries differently. With them a[decoder=pil] is 1.25× "
        "as fast as b[decoder=pil]; at their best, b is 1.50× as fast as a[decoder=pil]."
    ]


def test_a_grid_of_many_options_is_told_briefly():
    corners = itertools.product((1, 2), repeat=4)
    loaders = [setting("torch", 500 * a * b * c * d, a=a, b=b, c=c, d=d) for a, b, c, d in corners]
    *told, last = axis_sentences(summary(loaders, measure="throughput", noise=0.001))
    assert [" multiply, within 5%" in sentence for sentence in told] == [True] * 4
    assert last == "The report's table has 8 more pairs of changes."


def test_a_report_on_a_workload_grid_opens_with_the_study():
    blocks = outline(workload_grid(noise=0))
    assert blocks[0].text == "Time to 60% accuracy: classify on photos, by batch_size and optimizer"
    assert blocks[2].text.startswith("ffcv with batch_size=512,optimizer=adam has the lowest time;")
    assert [chart.caption.split(";")[0] for chart in of(Chart, blocks)] == [
        "Time to 60% (s) against batch_size",
        "Time to 60% (s) against optimizer",
    ]
    ranking, gains, *_ = of(Table, blocks)
    assert ranking.rows[-1][:2] == ["torch with batch_size=128,optimizer=sgd", "6.00 s ± 0.01"]
    assert [row[-1] for row in gains.rows] == ["multiply"] * 2
    assert "classify[batch_size=128,optimizer=adam]" in [h.text for h in of(Heading, blocks)]


def test_a_study_among_other_results_comes_first_and_leaves_them_out():
    other = summary([Planted("dali", rate=9000)], plan={"target": 0.5})
    blocks = outline([other, *workload_grid()[:2]])
    assert of(Heading, blocks)[1].text.endswith("classify on photos, by optimizer")
    assert "dali" not in str(of(Table, blocks)[0])


def test_estimates_are_labelled_and_a_final_score_stands_beside_the_time():
    results = workload_grid(measure="estimate")
    results[3].loaders[1].metrics["final_score"] = Estimate(0.65, 0.64, 0.66)
    text = shown(study(results))
    assert re.search(r"est\. time to 60% +final score", text)
    assert re.search(r"optimizer=adam +[\d.]+ s \([\d.–]+\) +65% \(64%–66%\) +(best|lead)", text)
    assert "the lowest estimated time" in text


def test_a_tie_is_not_called_a_win():
    results = [point([Planted("torch")], {"epochs": n}, seed=n) for n in (8, 9)]
    assert "are tied, within 5%, for the lowest time" in study_verdict(study(results))


def test_failures_and_misses_keep_their_rows_and_users_text_stays_text(tmp_path):
    loaders = {
        "<b>[red]\x1b": Planted("torch", entry={"failure": Failure("out of memory")}),
        "$x^$": Planted("torch", best_score=0.5),
        "plain": Planted("torch"),
    }
    results = [point([loader], {"model": name}) for name, loader in loaders.items()]
    text = shown(study(results))
    assert "torch with model=<b>[red]? failed: out of memory." in text
    assert re.search(r"model=\$x\^\$ +≥ 6.\d+ s +missed", text)
    page = write_report(results, tmp_path).read_text()
    assert "A hollow mark is a lower bound" in page
    assert not re.search("<b>|\x1b", page + (tmp_path / "report.md").read_text())

"""Scaling efficiency, and figures that are totals over ranks and nodes."""

import pytest
from made_up import PASSED, Planted, result
from made_up_field import with_ranks
from msgspec.structs import replace

from loaderbench.analysis.gate import check
from loaderbench.analysis.grouping import by_work
from loaderbench.analysis.summary import summarise
from loaderbench.errors import UsageError
from loaderbench.records import Check
from loaderbench.report.caveats import row_remarks


@pytest.mark.parametrize(
    ("measure", "every", "share"), [("throughput", None, 0.75), ("tta", [3600], 0.9)]
)
def test_efficiency_is_paired_by_round_and_never_taken_from_a_training(measure, every, share):
    same_drift = {"noise": 0.0, "drift": 0.3}
    whole = result([Planted("a", 3000)], measure=measure, **same_drift)
    (row,) = summarise(with_ranks(whole, [1000], every, nodes=2, **same_drift)).loaders
    assert row.values["scaling_efficiency"] == pytest.approx(dict.fromkeys(range(3), share))


def test_the_interval_of_an_efficiency_holds_the_truth_19_times_in_20():
    def holds(seed):
        whole = result([Planted("a", 1600)], measure="throughput", noise=0.05, rounds=3, seed=seed)
        (row,) = summarise(with_ranks(whole, [1000], noise=0.05, seed=-seed - 999)).loaders
        return row.metrics["scaling_efficiency"].low < 0.8 < row.metrics["scaling_efficiency"].high

    assert 0.91 <= sum(map(holds, range(150))) / 150 < 1


def test_a_repeated_scaling_trial_replaces_the_first():
    whole = result([Planted("a", 1600)], measure="throughput", noise=0)
    slow, again = (with_ranks(whole, [rate], noise=0) for rate in (500, 1000))
    (row,) = summarise(replace(slow, scaling=[*slow.scaling, *again.scaling])).loaders
    assert row.metrics["scaling_efficiency"].value == pytest.approx(0.8)


def test_each_node_keeps_a_copy_and_the_price_is_of_all():
    whole = result([Planted("a")], measure="throughput")
    one, four = (summarise(with_ranks(whole, [900], nodes=n)).loaders[0].metrics for n in (1, 4))
    names = "cost_usd", "prepare_cost_usd", "storage_usd_per_month"
    assert [four[name].value / one[name].value for name in names] == pytest.approx([1, 1, 4])


def test_a_fault_that_only_a_scaling_trial_saw_makes_the_loader_unfair():
    whole = with_ranks(result([Planted("a")]), [1000], [1800])
    dropped = replace(whole.scaling[-1], checks=[Check("coverage", "fail", "8 never came")])
    (row,) = summarise(replace(whole, scaling=[*whole.scaling[:-1], dropped])).loaders
    assert (row.status, row.reason) == ("unfair", "8 never came")


def test_padding_is_shown_and_keeps_the_shared_count():
    padded = {"checks": [*PASSED, Check("padding", "note", "3 samples came twice")]}
    summary = summarise(result([Planted("a"), Planted("b", entry=padded)], luck=0.1))
    assert summary.loaders[1].own_count is None
    ((_, remark),) = row_remarks(summary)
    assert remark == "is ranked with a note: 3 samples came twice."


def test_the_same_ranks_on_other_nodes_are_other_work():
    whole = result([Planted("a")], measure="throughput")
    together, apart = (summarise(with_ranks(whole, [900], nproc=2 // n, nodes=n)) for n in (1, 2))
    assert len(by_work([together, apart, summarise(whole)])) == 3
    with pytest.raises(UsageError, match="the ranks differ: 2 ranks against 2 ranks on 2 nodes"):
        check(together, apart, 0.05)

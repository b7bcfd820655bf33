"""First and later epochs over storage, what transfers cost, and a gateway that sets the pace."""

import pytest
from made_up import TRAIN, Planted, result
from made_up_field import BUCKET, Reads, over_storage
from msgspec.structs import replace

from loaderbench.analysis.gate import check
from loaderbench.analysis.payback import overtakings
from loaderbench.analysis.summary import summarise
from loaderbench.errors import UsageError
from loaderbench.report import caveats, remote, verdicts

EPOCH_USD = 0.08 * 0.09 + 10 * 0.0004 / 1000
USD_A_SECOND = 0.36 / 3600


def remote_run(loaders, reads, storage=BUCKET, **how):
    how = {"measure": "throughput", "noise": 0.002} | how
    return summarise(over_storage(result(loaders, **how), reads, storage))


def values(row, *names):
    return [row.metrics[name].value for name in names]


def test_the_first_epoch_holds_start_up_and_a_later_one_costs_its_own_transfers():
    loaders = [Planted("streams", 1200, 2), Planted("keeps", 600, 3)]
    streams, keeps = remote_run(loaders, [Reads(), Reads(keeps=True)]).loaders
    names = "first_epoch_s", "later_epoch_s", "first_epoch_bytes", "later_epoch_requests"
    assert values(streams, *names) == pytest.approx([3, 1, 80e6, 10], rel=0.005)
    assert values(keeps, *names) == pytest.approx([5, 2, 80e6, 0], rel=0.005)
    assert values(streams, "remote_bytes", "requests") == pytest.approx([400e6, 50])
    whole = EPOCH_USD + USD_A_SECOND
    names = "cost_usd", "transfer_share", "first_epoch_cost_usd"
    expected = [whole, EPOCH_USD / whole, EPOCH_USD + 3 * USD_A_SECOND]
    assert values(streams, *names) == pytest.approx(expected, rel=0.001)
    assert values(keeps, *names[:2]) == pytest.approx([2 * USD_A_SECOND, 0], rel=0.005)


def test_a_window_that_opens_once_a_gpu_has_caught_up_still_has_its_later_epoch():
    whole = remote_run([Planted("streams", 1200, 2)], [Reads()]).result

    def late(trial):
        opened_s = trial.timing.epoch_ends_s[-2] + 0.07
        return replace(trial, timing=replace(trial.timing, window_start_s=opened_s))

    (row,) = summarise(replace(whole, trials=list(map(late, whole.trials)))).loaders
    expected = [80e6, EPOCH_USD + USD_A_SECOND]
    assert values(row, "later_epoch_bytes", "cost_usd") == pytest.approx(expected, rel=0.005)


def test_a_trainings_transfers_follow_the_shared_count_of_samples():
    loaders = [Planted("streams", 1500), Planted("keeps", 1000)]
    summary = remote_run(loaders, [Reads(), Reads(keeps=True)], measure="tta", luck=0.1)
    streams, keeps = summary.loaders
    epochs = (streams.metrics["tta_equal_s"].value - 0.1) * 1500 / TRAIN
    assert len(set(streams.values["samples_to_target"].values())) > 1
    each_round = list(streams.values["transfer_usd"].values())
    assert each_round == pytest.approx([epochs * EPOCH_USD] * 5, rel=0.005)
    time_s, usd = values(keeps, "tta_equal_s", "cost_usd")
    assert usd == pytest.approx(time_s * USD_A_SECOND + EPOCH_USD)
    assert verdicts.verdict(summary).startswith("streams has the lowest time;")
    assert "With transfers, keeps costs $0.0078" in " ".join(remote.findings(summary))


def test_a_training_shorter_than_an_epoch_has_a_cost_and_no_epochs():
    (row,) = remote_run([Planted("a", count=600)], [Reads()], measure="tta").loaders
    assert row.metrics["transfer_usd"].value == pytest.approx(EPOCH_USD / 2)
    assert not {"first_epoch_s", "later_epoch_s"} & set(row.metrics)


def test_a_long_first_epoch_is_repaid_by_quicker_later_ones():
    summary = remote_run([Planted("a", 1200, 10), Planted("b", 600, 1)], [Reads()] * 2)
    ((row, _, epochs),) = overtakings(summary.ranking, summary.result)
    assert (row.spec, epochs) == ("a", pytest.approx(9, rel=0.02))  # 10 + n = 1 + 2n
    assert next(remote.findings(summary)).startswith("b has the shortest first epoch, 3.0")


@pytest.mark.parametrize(("busy", "best"), [(0, ["a"]), (1, ["a", "b"])])
def test_a_loader_that_the_gateway_held_back_may_win_but_never_lose(busy, best):
    reads = [Reads(gateway_load=0.97 if n == busy else 0.2) for n in range(3)]
    summary = remote_run([Planted("a", 2000), Planted("b", 1000), Planted("c", 900)], reads)
    assert summary.verdict.best == best
    assert ("the gateway set the pace of b" in verdicts.verdict(summary)) == bool(busy)
    assert [row.index for row, _ in caveats.row_remarks(summary)] == [busy]
    assert check(summary, summary, 0.05).exit_status == 2


@pytest.mark.parametrize("plan", [{"page_cache": "cold"}, {"exceeds_memory": True}])
def test_the_page_cache_has_no_say_over_a_bucket(plan):
    summary = remote_run([Planted("a")], [Reads()], plan=plan)
    assert summary.verdict.best == ["a"]
    (caveat,) = caveats.caveats(summary)
    assert caveat.startswith("The bucket's server ran on this machine")


def test_the_gate_sees_more_requests_and_a_cache_that_stopped_working():
    def regressed(reads):
        before, now = (remote_run([Planted("a")], [each]) for each in (Reads(keeps=True), reads))
        return {c.metric for c in check(before, now, 0.05).changes if c.state == "regressed"}

    assert regressed(Reads(keeps=True)) == set()
    assert regressed(Reads(requests=20, keeps=True)) == {"first_epoch_requests"}
    assert regressed(Reads()) == {"later_epoch_bytes", "later_epoch_requests"}


def test_another_latency_is_other_work_and_another_price_is_not():
    near, far, dear = (
        remote_run([Planted("a")], [Reads()], replace(BUCKET, **change))
        for change in ({}, {"latency_ms": 50}, {"usd_per_gb": 1})
    )
    assert check(near, dear, 0.05).exit_status == 0
    for other in (far, summarise(result([Planted("a")], measure="throughput"))):
        with pytest.raises(UsageError, match="the storage differs: S3 on loopback, 20 ms added"):
            check(near, other, 0.05)

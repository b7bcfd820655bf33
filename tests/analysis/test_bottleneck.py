"""The diagnosis, from stages with known times. The ceiling is 3,000 samples a second."""

import made_up
import pytest
from made_up import Planted
from msgspec.structs import replace

from loaderbench.analysis.summary import summarise
from loaderbench.records import Stages
from loaderbench.report import verdicts


def summary_of(*loaders, step="10ms", waiting=0.8, disturbed=False):
    result = made_up.result(loaders, measure="throughput", noise=0.001, plan={"step": step})
    trials = [
        replace(
            t,
            timing=replace(t.timing, window_wait_s=waiting * t.timing.window_s),
            disturbed=disturbed,
        )
        for t in result.trials
    ]
    return summarise(replace(result, trials=trials))


def loader(rate, cpu_ms, read_ms, decode_ms, spec="a", **options):
    entry = {"stages": Stages(read_ms, decode_ms)}
    return Planted(spec, rate=rate, cpu_ms=cpu_ms, entry=entry, **options)


@pytest.mark.parametrize(
    ("planted", "cause"),
    [
        (loader(1000, 2.0, 0.02, 1.4), "decoding"),
        (loader(1000, 2.0, 0.02, 0.4), "library"),
        (loader(200, 1.0, 0.02, 0.6), "library"),  # It sleeps, and its storage is quick.
        (loader(200, 1.0, 9.0, 0.6), "storage"),
        (loader(1000, 2.0, 0.02, None), "decoding or library"),
        (loader(2900, 0.6, 0.02, 0.2), "model"),
    ],
)
def test_the_slowest_stage_is_named(planted, cause):
    summary = summary_of(planted)
    assert summary.diagnosis(summary.loaders[0]).bottleneck == cause


def test_decoding_is_not_blamed_where_the_workers_could_keep_up():
    summary = summary_of(loader(2400, 0.5, 0.01, 0.18), waiting=0.2)
    assert summary.diagnosis(summary.loaders[0]).bottleneck == "library"


def test_time_lost_to_other_work_is_not_blamed_on_the_library():
    summary = summary_of(loader(500, 1.0, 0.02, 0.9), disturbed=True)
    assert summary.diagnosis(summary.loaders[0]) is None


def test_cores_needed_are_the_cpu_time_at_nine_tenths_of_an_accelerators_rate():
    summary = summary_of(loader(1000, 2.0, 0.02, 1.4))
    needed = summary.diagnosis(summary.loaders[0]).cores_needed
    assert needed == pytest.approx(0.9 * 3000 * 0.002, rel=0.01)
    on_cpu = summary_of(loader(1000, 2.0, 0.02, 1.4), step="model")
    assert on_cpu.diagnosis(on_cpu.loaders[0]).cores_needed is None


def test_no_number_of_cores_is_promised_to_a_loader_that_had_them_and_still_fell_short():
    summary = summary_of(loader(2400, 0.5, 0.01, 0.18), waiting=0.2)
    assert summary.diagnosis(summary.loaders[0]).cores_needed is None


@pytest.mark.parametrize(("rate", "matters"), [(2950, False), (2000, True)])
def test_the_loader_does_not_matter_only_where_all_keep_the_model_busy(rate, matters):
    loaders = loader(2950, 0.6, 0, 0.2), loader(rate, 0.6, 0, 0.2, "b")
    verdict = verdicts.verdict(summary_of(*loaders, step="model", waiting=0.02))
    assert ("the loader does not matter here" not in verdict) == matters

import made_up
import pytest
from made_up import Planted

from loaderbench.analysis import payback
from loaderbench.analysis.metrics import attmt, reached
from loaderbench.analysis.prices import price_of
from loaderbench.analysis.summary import summarise
from loaderbench.records import Evaluation, Machine

# Verma et al., "Metrics for Machine Learning Workload Benchmarking", FastPath 2019.
THRESHOLDS = list(range(70, 78))
PUBLISHED = [
    ([246, 278, 294, 422, 486, 502, 694, 998], [246, 262, 272.6, 310, 345.2, 371.3, 417.4, 490]),
    ([364, 364, 424, 424, 504, 664, 704, 804], [364, 364, 384, 394, 416, 457.3, 492.6, 531.5]),
]


def curve(times, scores):
    return [Evaluation(time, 1, score, 0, 0, 0) for time, score in zip(times, scores, strict=True)]


@pytest.mark.parametrize(("times", "published"), PUBLISHED)
def test_attmt_matches_the_published_table(times, published):
    found = [attmt(curve(times, THRESHOLDS), THRESHOLDS[: count + 1]) for count in range(8)]
    assert found == pytest.approx(published, abs=0.1)


def test_the_first_evaluation_at_the_target_counts_even_if_later_ones_fall_back():
    assert reached(curve([1, 2, 3, 4], [0.5, 0.6, 0.4, 0.7]), 0.6).time_s == 2


def test_a_rows_figures_are_the_planted_ones():
    loader = Planted("a", rate=1000, startup_s=2, cpu_ms=1.5, growth_bytes=5e6)
    metrics = summarise(made_up.result([loader], noise=0)).loaders[0].metrics
    expected = {
        "tta_s": 8,
        "tta_equal_s": 8,
        "samples_to_target": 6000,
        "attmt_s": 2 + (2.7 + 4.2 + 6) / 3,
        "cost_usd": 8 * 0.36 / 3600,
        "samples_per_s": 1000,
        "cpu_ms_per_sample": 1.5,
        "memory_growth_bytes": 5e6,
        "loader_memory_bytes": 200e6 + 8 * 5e6 / 1.2,
    }
    assert {name: metrics[name].value for name in expected} == pytest.approx(expected, rel=1e-3)
    assert not {"gpu_utilization", "gpu_memory_bytes", "energy_j"} & set(metrics)


def test_a_slow_starter_overtakes_and_a_conversion_repays_when_the_arithmetic_says():
    loaders = [
        Planted("torch", rate=1000),
        Planted("slow", rate=2000, startup_s=12.1),
        Planted("b", rate=1100),
    ]
    summary = summarise(made_up.result(loaders, noise=0.001))
    (change,) = payback.overtakings(summary.ranking, summary.result)
    assert (change.row.spec, change.other.spec) == ("slow", "b")
    assert change.after == pytest.approx(12 / (1 / 1100 - 1 / 2000) / 1200, rel=0.02)
    repaid = {
        found.row.spec: found.after
        for found in payback.conversions(summary.ranking, summary.result)
    }
    assert repaid == {"b": 4, "slow": float("inf")}  # 2 s of conversion, 0.55 s saved a run


def test_a_price_is_given_listed_or_labelled_an_estimate():
    machine = Machine("cpu", 4, 16 * 10**9, "NVIDIA A100-SXM4", "Linux", 1)
    prices = [
        price_of(machine, *choice) for choice in ((0, None), (None, "G5.xlarge"), (None, None))
    ]
    assert [(p.usd_per_hour, p.origin) for p in prices] == [
        (0, "given"),
        (1.006, "g5.xlarge"),
        (2.58, "estimate"),
    ]

"""When the leader has made up for its conversion."""

from made_up import Planted, result

from loaderbench.analysis.payback import last_overtaken
from loaderbench.analysis.summary import summarise
from loaderbench.records import Prepared


def found(prepare_s, rate):
    fast = Planted("fast", rate=rate, entry={"prepared": Prepared(prepare_s, 1, "ext4")})
    summary = summarise(result([Planted("other"), fast], noise=0.001))
    return last_overtaken(summary.ranking, summary.result)


def test_nineteen_more_seconds_of_conversion_take_ten_runs_that_save_two():
    payback = found(21, rate=3000)
    assert (payback.row.spec, payback.other.spec) == ("fast", "other")
    assert payback.after == 10


def test_a_conversion_repaid_within_the_first_run_changes_no_order():
    assert found(3, rate=3000) is None

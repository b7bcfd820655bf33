import re

from driving import SMALL

from loaderbench.run.forecast import forecast
from loaderbench.run.progress import Progress
from loaderbench.run.request import make_request
from loaderbench.run.setup import Setup


def test_a_run_that_would_take_hours_says_so_before_it_trains(capfd):
    given = {"loaders": "torch,torch", "data": SMALL, "workload": "classify[epochs=100000]"}
    setup = Setup(make_request(given | {"device": "cpu"}), Progress())
    setup.read_data()
    forecast(setup, setup.bench(), 1)
    assert re.search(r"up to 11 trainings of about .* roughly [\d,.]+ h ", capfd.readouterr().err)

from pathlib import Path

from driving import SMALL

from loaderbench.run.curves import learn
from loaderbench.run.progress import Progress
from loaderbench.run.request import make_request
from loaderbench.run.setup import Setup
from loaderbench.run.target import decode_validation


def test_two_workloads_in_one_file_do_not_share_a_cached_curve():
    Path("mine.py").write_text(
        "from loaderbench.workloads.classify import Classify\n"
        "class One(Classify):\n    def score(self, model, batches): return 0.25\n"
        "class Two(Classify):\n    def score(self, model, batches): return 0.75\n"
    )
    scores = []
    for name in ("One", "Two"):
        given = {"loaders": "torch", "data": SMALL, "workload": f"mine.py:{name}[size=16]"}
        setup = Setup(make_request(given | {"device": "cpu"}), Progress())
        setup.read_data()
        scores.append(learn(setup, setup.bench(decode_validation(setup)), 0, 0.1).points[0].score)
    assert scores == [0.25, 0.75]

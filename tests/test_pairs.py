"""Every pair of features works together, or is refused up front with the reason."""

import csv
import io
import itertools
import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from driving import require_loader, run

import loaderbench
from loaderbench import plugins
from loaderbench.report.exports import export
from loaderbench.run import rounds

PHOTOS = "synthetic[samples=97,classes=3,width=48,height=40]"
DETECTOR = "backbone=resnet18,weights=none,size=64,width=64,depth=1,optimizer=adam,lr=0.002"
WORKLOADS = {
    "classify[size=16": PHOTOS,
    "cifar10[width=8": PHOTOS,
    "imagenet[model=resnet18,size=32,top=1": PHOTOS,
    "squad[model=small": "synthetic[samples=65]",
    f"coco[{DETECTOR}": "synthetic[samples=33,width=80,height=64]",
}
READERS = {
    "csv": lambda text: list(csv.DictReader(io.StringIO(text))),
    "github-action-benchmark": json.loads,
    "bencher": json.loads,
    "junit": lambda text: ElementTree.fromstring(text).findall(".//testcase"),
}
FEATURES = {
    "workload": list(WORKLOADS),
    "loader": list(plugins.CORE_LOADERS),
    "measure": ["tta", "throughput", "estimate"],
    "storage": [False, True],
    "nproc": [1, 2],
    "resumed": [False, True],
    "report": ["its own", "with another result"],
    "export": list(READERS),
}
REFUSED = [
    {("measure", "estimate"), ("storage", True)},
    {("measure", "estimate"), ("nproc", 2)},
]
PUBLISHED = Path(__file__).parents[1] / "results/published/flowers"


def pairs_in(case):
    return set(map(frozenset, itertools.combinations(case, 2)))


def covering(features, done=()):
    """Cases, chosen greedily, that hold each allowed pair which those `done` lack."""
    values = ([(name, value) for value in values] for name, values in features.items())
    allowed = [c for c in itertools.product(*values) if not any(pair <= set(c) for pair in REFUSED)]
    random.Random(0).shuffle(allowed)
    pairs, cases = {case: pairs_in(case) for case in allowed}, []
    left = set().union(*pairs.values()).difference(*map(pairs_in, done))
    while left:
        cases.append(max(allowed, key=lambda case: len(pairs[case] & left)))
        left -= pairs[cases[-1]]
    return cases


def named(case):
    return "-".join(
        name if value is True else str(value).split("[")[0].split()[0]
        for name, value in case
        if value
    )


CORE = covering(FEATURES)
OTHERS = [name for name in plugins.registered("loader") if name not in plugins.CORE_LOADERS]
# Reports and exports see only a result, so the other libraries need not meet each of those.
OUTPUTS = {"report": ["its own"], "export": ["csv"]}
CASES = CORE + (covering(FEATURES | OUTPUTS | {"loader": OTHERS}, CORE) if OTHERS else [])


@pytest.mark.pairs
@pytest.mark.parametrize("case", CASES, ids=named)
def test_features_work_together(case, request, monkeypatch):
    case = dict(case)
    options = {
        "loaders": require_loader(case["loader"]),
        "workload": f"{case['workload']},batch_size=8,epochs=2]",
        "data": WORKLOADS[case["workload"]],
        "measure": case["measure"],
        "target": None if case["measure"] == "throughput" else 0.5,
        "nproc": case["nproc"],
    }
    if case["storage"]:
        s3 = request.getfixturevalue("s3")
        for name, value in s3.variables.items():
            monkeypatch.setenv(name, value)
        options["storage"] = f"s3://{s3.bucket}/pairs"
    options |= {"repeats": 1, "window": 0.2, "device": "cpu", "out": "out"}
    summary = (
        interrupted_and_resumed(options) if case["resumed"] else loaderbench.compare(**options)
    )

    (row,) = summary.loaders
    assert row.status in ("ok", "missed"), row.reason
    assert summary.result.finished and not summary.result.ceiling_failure
    assert "coverage" in {check.name for check in row.checks if check.outcome == "pass"}
    assert ("scaling_efficiency" in row.metrics) == (case["nproc"] == 2)
    assert bool(row.trials[0].usage.traffic) == case["storage"]
    run("report", "out", *[PUBLISHED] * (case["report"] != "its own"), "--out", "post")
    assert case["loader"] in Path("post/report.md").read_text()
    assert READERS[case["export"]](export(loaderbench.load("out"), case["export"]))


def interrupted_and_resumed(options):
    def save_and_stop(result, folder):
        save(result, folder)
        raise KeyboardInterrupt

    save = rounds.save_result
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rounds, "save_result", save_and_stop)
        loaderbench.compare(**options)
    assert not loaderbench.load("out").result.finished
    return loaderbench.compare(resume="out")


@pytest.mark.parametrize(
    ("options", "reason"), [({"storage": "s3://bucket/x"}, "cache"), ({"nproc": 2}, "one rank")]
)
def test_the_other_pairs_are_refused_with_the_reason(options, reason):
    with pytest.raises(loaderbench.UsageError, match=reason):
        loaderbench.compare("torch", measure="estimate", **options)

"""Results with known answers, for testing what is computed from raw trials."""

import math
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from loaderbench import records as r

TRAIN = 1200
TARGET = 0.6
PASSED = [
    r.Check("coverage", "pass", "all samples came once"),
    r.Check("pixels", "pass", "60 dB", 60),
]


@dataclass
class Planted:
    """A loader's true figures. `count` is its typical number of samples to the target."""

    spec: str
    rate: float = 1500
    startup_s: float = 0.1
    cpu_ms: float = 1.2
    memory_bytes: float = 900e6
    growth_bytes: float = 0
    count: float = 6000
    best_score: float = 0.66
    entry: dict = field(default_factory=dict)  # fields of the Entry to change


def result(
    loaders,
    *,
    measure="tta",
    rounds=5,
    noise=0.01,
    luck=0.0,
    drift=0.0,
    seed=0,
    speed=1.0,
    plan=None,
    **changes,
):
    """`noise` is a trial's, `luck` that of its count, `drift` a round's; `speed` the machine's."""
    rng = random.Random(seed)
    tta = measure == "tta"
    entries = [_entry(loader) for loader in loaders]
    trials, controls = [], []
    for number in range(rounds):
        pace = speed * math.exp(rng.gauss(0, drift))
        controls.append(r.Control(number, 1000 * pace * math.exp(rng.gauss(0, noise)), 2.0))
        ceiling = Planted("", rate=3000, startup_s=1e-4, cpu_ms=0.3, memory_bytes=700e6)
        trials.append(_trial(None, number, ceiling, False, pace, rng, noise, 0))
        for index, loader in enumerate(loaders):
            if not (entries[index].skipped or entries[index].failure):
                trials.append(_trial(index, number, loader, tta, pace, rng, noise, luck))
    planned = r.Plan(
        measure=measure,
        step="model" if tta else "none",
        device="cpu",
        repeats=rounds,
        seed=0,
        window_s=3,
        page_cache="warm",
        exceeds_memory=False,
        audited=True,
        price=r.Price(0.36, "given"),
        target=TARGET if tta else None,
        target_origin="given" if tta else None,
        thresholds=[0.4, 0.5, TARGET] if tta else [],
    )
    whole = r.Result(
        format=r.FORMAT,
        id=f"{rng.getrandbits(128):032x}",
        created=datetime(2027, 1, 2, 10, 15, tzinfo=UTC),
        finished=True,
        command="loaderbench compare --data photos",
        commit=None,
        versions={"python": "3.11.7", "torch": "2.14.1"},
        machine=r.Machine("Some CPU", 2, 16 * 10**9, None, "Linux 6.1 x86_64", 1),
        plan=replace(planned, **(plan or {})),
        workload=r.WorkloadFacts(
            "classify", "classify", {"batch_size": 32, "epochs": 8}, "accuracy"
        ),
        data=r.DataFacts(
            "photos", False, "f" * 16, TRAIN, 300, ["cat", "dog"], 80 * 10**6, TRAIN, 0, [], []
        ),
        entries=entries,
        trials=trials,
        controls=controls,
    )
    return replace(whole, **changes)


def _entry(loader):
    name = loader.spec.partition("[")[0]
    entry = r.Entry(
        spec=loader.spec,
        name=name,
        options={"workers": 2},
        versions={name: "2.14.1" if name == "torch" else "1.0"},
        code="c" * 16,
        pipeline=False,
        traits=r.Traits("original bytes", "opencv", converts=name != "torch"),
        prepared=r.Prepared(2.0, 80 * 10**6, "ext4"),
        checks=PASSED,
    )
    return replace(entry, **loader.entry)


def _trial(index, number, loader, tta, pace, rng, noise, luck):
    pace *= math.exp(rng.gauss(0, noise))
    rate, startup_s = loader.rate * pace, loader.startup_s / pace
    count, evaluations = loader.count * math.exp(rng.gauss(0, luck)), []
    for samples in range(TRAIN // 4, 8 * TRAIN + 1, TRAIN // 4) if tta else ():
        busy_s = samples / rate
        score = min(loader.best_score, TARGET * math.sqrt(samples / count))
        evaluations.append(
            r.Evaluation(
                startup_s + busy_s, samples, score, 0.3 * busy_s, 0.6 * busy_s, 0.1 * busy_s
            )
        )
        if score >= TARGET:
            break
    samples = evaluations[-1].samples if tta else 5 * TRAIN
    warm_up = 0 if tta else TRAIN
    end_s, window_s = startup_s + samples / rate, (samples - warm_up) / rate
    ends = [startup_s + done / rate for done in range(TRAIN, samples + 1, TRAIN)]
    timing = r.Timing(
        startup_s,
        end_s - window_s,
        window_s,
        samples - warm_up,
        0.3 * window_s,
        samples,
        samples // 32,
        ends,
        evaluations,
    )
    cores = loader.cpu_ms * loader.rate / 1000  # A slower machine keeps as many busy.
    base = loader.memory_bytes * math.exp(rng.gauss(0, noise / 4))
    readings = [
        r.Reading(at, at * cores, round(base + loader.growth_bytes * at * rate / TRAIN))
        for at in (end_s * part / 6 for part in range(7))
    ]
    peak = max(reading.memory_bytes for reading in readings)
    return r.Trial(
        index,
        number,
        number,
        timing,
        r.Usage(cores, 0, 0.01, peak, 0, 0, 0, readings, None),
        [],
        False,
    )

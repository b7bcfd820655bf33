"""The records that make up `result.json`: raw measurements, from which every figure is computed."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

FORMAT = 1
EVALUATIONS_AN_EPOCH = 4

Measure = Literal["tta", "throughput", "estimate"]
Outcome = Literal["unjudged", "pass", "note", "fail"]
PageCache = Literal["warm", "cold"]
TargetOrigin = Literal["given", "workload", "reference run"]
# Far beyond any measurement, yet near enough that no ratio or square of them overflows.
Positive = Annotated[float, Meta(ge=1e-9, le=1e12)]
NotNegative = Annotated[float, Meta(ge=0, le=1e12)]
Signed = Annotated[float, Meta(ge=-1e12, le=1e12)]  # a difference, which may be a hair below zero
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
PositiveCount = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Share = Annotated[float, Meta(ge=0, le=1)]


def meets(score: float, threshold: float, lower_is_better: bool) -> bool:
    return score <= threshold if lower_is_better else score >= threshold


class Price(Struct, frozen=True):
    """What all the nodes cost together. `origin` is "given", "estimate" or an instance's name."""

    usd_per_hour: NotNegative
    origin: str


class Storage(Struct, frozen=True):
    """The bucket that the copies were read from: what was added to it, and what it charges."""

    latency_ms: NotNegative
    mb_per_s: Positive | None  # a node's cap
    usd_per_gb: NotNegative
    usd_per_1000_requests: NotNegative
    loopback: bool  # Its server shares this machine's cores.


class Plan(Struct, frozen=True):
    """What was to be measured. `target` is null where throughput was."""

    measure: Measure
    step: str
    device: Literal["cpu", "cuda"]
    repeats: PositiveCount
    seed: int
    window_s: NotNegative
    page_cache: PageCache
    exceeds_memory: bool
    audited: bool
    price: Price
    target: float | None
    target_origin: TargetOrigin | None
    thresholds: list[float]
    lower_is_better: bool = False
    step_origin: str | None = None  # the accelerator that an emulated step stands for
    to_end: bool = False
    inference: bool = False
    nproc: PositiveCount = 1  # ranks on each node
    nodes: PositiveCount = 1
    storage: Storage | None = None

    @property
    def ranks(self) -> int:
        return self.nproc * self.nodes

    @property
    def goals(self) -> list[float]:
        """The target and the thresholds, from the easiest to the hardest."""
        assert self.target is not None
        return sorted({self.target, *self.thresholds}, reverse=self.lower_is_better)

    def best(self, scores: Iterable[float]) -> float:
        return min(scores) if self.lower_is_better else max(scores)


class Machine(Struct, frozen=True):
    """Where it ran, or one of its like nodes. Cores and memory are what the process could use."""

    cpu: str
    cores: PositiveCount
    memory_bytes: PositiveCount
    gpu: str | None
    system: str
    model_threads: PositiveCount


class LeftOut(Struct, frozen=True):
    """A file of the source that no loader was given."""

    name: str
    reason: str


class DataFacts(Struct, frozen=True):
    """The data. `fingerprint` covers the bytes, labels and order of both splits."""

    name: str
    synthetic: bool
    fingerprint: str
    train: PositiveCount
    validation: Count
    classes: list[str]
    size_bytes: Count
    source_train: PositiveCount  # training samples before --limit
    converted: Count
    left_out: list[LeftOut]
    notes: list[str]


class WorkloadFacts(Struct, frozen=True):
    """The workload, with every option's value."""

    spec: str
    name: str
    options: dict[str, Any]
    score_name: str
    code: str = ""  # a digest of its source


class Traits(Struct, frozen=True):
    """What a loader says of itself. `converts` is false where it could read the source as it is."""

    stored_form: str = "undeclared format"
    decoder: str = "undeclared"
    lossy: bool = False
    converts: bool = True
    tutorial: bool = False  # whether it stores and decodes as its library's tutorial does


class Prepared(Struct, frozen=True):
    """A loader's copy of the training data."""

    prepare_s: NotNegative
    disk_bytes: Count
    file_system: str


class Check(Struct, frozen=True):
    """One finding of the audit. A "note" is a tolerable difference; a "fail" is unfair."""

    name: str
    outcome: Outcome
    detail: str
    figure: float | None = None


def worst_of_each(checks: Iterable[Check]) -> list[Check]:
    """One check of each name. Among equals the first stands."""
    severity = get_args(Outcome).index
    worst: dict[str, Check] = {}
    for check in checks:
        if severity(check.outcome) > severity(worst.setdefault(check.name, check).outcome):
            worst[check.name] = check
    return list(worst.values())


class Failure(Struct, frozen=True):
    """Why a loader stopped. `log` is relative to the result's folder."""

    cause: str
    log: str | None = None


class Stages(Struct, frozen=True):
    """One worker's time for a sample when it only reads, and its CPU time when it only decodes."""

    read_ms: NotNegative
    decode_ms: NotNegative | None


class Tried(Struct, frozen=True):
    """One probe of a search. Its rate is null where the setting failed."""

    spec: str
    samples_per_s: Positive | None


class Search(Struct, frozen=True):
    """What `tune` tried, out of how many settings, to arrive at an entry."""

    default: Count  # the entry that it started from, which is the same one if nothing did better
    settings: PositiveCount
    budget_s: Positive
    spent_s: NotNegative
    tried: list[Tried]
    complete: bool  # or else the budget cut it short


class Entry(Struct, frozen=True):
    """One loader in the comparison. A `pipeline` is a user's own function, and is never ranked."""

    spec: str
    name: str
    options: dict[str, Any]
    versions: dict[str, str]
    code: str  # a digest of the adapter's source
    pipeline: bool
    traits: Traits
    skipped: str | None = None
    failure: Failure | None = None
    prepared: Prepared | None = None
    checks: list[Check] = []
    images: bytes | None = None  # a PNG strip of samples, only with --images
    stages: Stages | None = None
    search: Search | None = None
    python: str | None = None  # the name of its own environment, whose `versions` it has
    downloads: bool = False  # It cannot stream a remote copy, and fetches it all as it starts.

    def __post_init__(self) -> None:
        if not self.pipeline and not isinstance(self.options.get("workers", 0), int):
            raise ValueError("a loader's number of workers must be a whole number")

    @property
    def out(self) -> bool:
        """Whether it can have no more trials. No step can take batches of the wrong form."""
        malformed = any((c.name, c.outcome) == ("batches", "fail") for c in self.checks)
        return bool(self.skipped or self.failure or malformed)


class Evaluation(Struct, frozen=True):
    """A score, and the clock when it was known. The three parts and start-up add up to `time_s`."""

    time_s: Positive
    samples: PositiveCount
    score: float
    wait_s: Signed
    compute_s: NotNegative
    evaluate_s: NotNegative


class Probed(Struct, frozen=True):
    """What a probe found that one evaluation and one change of epoch add to the steady pace.

    A window of whole epochs holds its evaluations already, so they add nothing more.
    """

    evaluation_s: NotNegative  # the evaluation itself, during which the loader may work ahead
    evaluation_adds_s: NotNegative
    epoch_change_adds_s: NotNegative
    window_compute_s: NotNegative
    window_epochs: Count  # zero for a stretch within one


class Timing(Struct, frozen=True):
    """The trial's own clock, which starts when the loader is opened and never pauses."""

    startup_s: Positive
    window_start_s: NotNegative
    window_s: Positive
    window_samples: PositiveCount
    window_wait_s: Signed
    samples: PositiveCount
    batches: PositiveCount
    epoch_ends_s: list[Positive]
    evaluations: list[Evaluation]
    probed: Probed | None = None

    def __post_init__(self) -> None:
        if any(later <= earlier for earlier, later in pairwise(self.epoch_ends_s)):
            raise ValueError("the ends of the epochs are out of order")
        times = [self.startup_s, *(evaluation.time_s for evaluation in self.evaluations)]
        if times != sorted(times):
            raise ValueError("the evaluations are out of order, or come before the first batch")

    @property
    def epochs_before_window(self) -> int:
        """A window of whole epochs opens a moment after the last of these: a GPU must catch up."""
        return sum(end_s <= self.window_start_s + 1e-6 for end_s in self.epoch_ends_s)


class Reading(Struct, frozen=True):
    """The process tree at one moment of the trial's clock. `cpu_s` counts from its start."""

    time_s: NotNegative
    cpu_s: Signed
    memory_bytes: Count
    gpu_utilization: Share | None = None


class GpuUsage(Struct, frozen=True):
    """From NVML: mean use and energy over the window, and peak memory."""

    utilization: Share | None
    memory_bytes: Count | None
    energy_j: Signed | None
    energy_before_j: Signed | None = None  # from the clock's start to the window's


class Transfer(Struct, frozen=True):
    """What had come from the bucket by a moment of the trial's clock."""

    time_s: NotNegative
    size_bytes: Count
    requests: Count


class Traffic(Struct, frozen=True):
    """Running totals at the end of each epoch and of the window. The gateway counted them."""

    epoch_ends: list[Transfer]
    close: Transfer
    gateway_cores: NotNegative
    gateway_load: NotNegative  # how busy its processes were: in the window or, if more, in epoch 1


class Usage(Struct, frozen=True):
    """What the monitor saw from outside, over all nodes. Cores are means over the window."""

    cpu_cores: NotNegative
    other_cores: NotNegative  # taken by other work on the machine
    monitor_cores: NotNegative
    memory_bytes: PositiveCount
    mapped_bytes: Count
    read_bytes: Count | None
    window_read_bytes: Count | None
    readings: list[Reading]
    gpu: GpuUsage | None
    traffic: Traffic | None = None


class Trial(Struct, frozen=True):
    """One process, or one for each rank. `entry` indexes `entries`, and is null for the ceiling.

    A disturbed trial may be repeated: the last one of an entry and round counts.
    """

    entry: Count | None
    round: Count
    seed: int
    timing: Timing
    usage: Usage
    checks: list[Check]
    disturbed: bool
    inference_s: Positive | None = None  # the mean for one item, off the clock
    versions: dict[str, str] = {}  # as its own process found them
    ranks: PositiveCount = 1  # Its samples are those of all, and its batches one rank's.


class Point(Struct, frozen=True):
    samples: PositiveCount
    score: float


class Curve(Struct, frozen=True):
    """An untimed training behind an estimate. `entry` is null where it had a plain shuffle."""

    entry: Count | None
    seed: int
    points: Annotated[list[Point], Meta(min_length=1)]


class Control(Struct, frozen=True):
    """Fixed work run on every core in each round: how fast the cores were, and how many it got."""

    round: Count
    work_per_cpu_s: Positive
    cores: Positive


class Result(Struct, frozen=True):
    """One run of `loaderbench compare`. `data` is null where only pipelines were measured."""

    format: PositiveCount
    id: str
    created: Annotated[datetime, Meta(tz=True)]
    finished: bool
    command: str
    commit: str | None
    versions: dict[str, str]
    machine: Machine
    plan: Plan
    workload: WorkloadFacts
    data: DataFacts | None
    entries: Annotated[list[Entry], Meta(min_length=1)]
    trials: list[Trial]
    controls: list[Control]
    ceiling_failure: Failure | None = None
    curves: list[Curve] = []
    # Throughput trials behind the scaling efficiency: of one rank and, unless `trials` are
    # throughput trials themselves, of all.
    scaling: list[Trial] = []

    def checks_of(self, entry: int) -> list[Check]:
        """Among equals the first stands, and full-size trials count over the audit's specimens."""
        trials = (trial for trial in (*self.trials, *self.scaling) if trial.entry == entry)
        found = (check for trial in trials for check in trial.checks)
        return worst_of_each([*found, *self.entries[entry].checks])

    def __post_init__(self) -> None:
        tta, estimate = (self.plan.measure == measure for measure in ("tta", "estimate"))
        for trial in self.trials:
            if trial.entry is not None and trial.entry >= len(self.entries):
                raise ValueError(f"a trial is of entry {trial.entry}, which does not exist")
            if tta and trial.entry is not None and not trial.timing.evaluations:
                raise ValueError("a time-to-accuracy trial has no evaluations")
            if estimate and trial.entry is not None and not trial.timing.probed:
                raise ValueError("a trial of an estimate is no probe")
        if any(t.entry is None or t.entry >= len(self.entries) for t in self.scaling):
            raise ValueError("a scaling trial is of an entry that does not exist")
        if estimate and not any(curve.entry is None for curve in self.curves):
            raise ValueError("an estimate lacks its learning curves")
        if any((curve.entry or 0) >= len(self.entries) for curve in self.curves):
            raise ValueError("a learning curve is of an entry that does not exist")
        if any(e.search and e.search.default >= len(self.entries) for e in self.entries):
            raise ValueError("a search started from an entry that does not exist")
        if (tta or estimate) != (self.plan.target is not None):
            raise ValueError("the plan's target does not go with its measure")
        if (tta or estimate) and not (self.data and self.plan.thresholds):
            raise ValueError("a time-to-accuracy result lacks its data or its thresholds")
        if not self.data and not all(entry.pipeline for entry in self.entries):
            raise ValueError("a result lacks the data that its loaders read")

"""What a run is made of: its workload, loaders, machine and data, found out before any trial."""

import contextlib
import dataclasses
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from loaderbench import plugins, specs, units
from loaderbench.data import page_cache
from loaderbench.data.cache import Cache, files_in
from loaderbench.errors import UsageError
from loaderbench.jobs.environment import environment_name, find_python
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import JobFailed
from loaderbench.records import DataFacts, Entry, PageCache, Traits
from loaderbench.run import describe
from loaderbench.run.keys import own_code, state_of_named_files
from loaderbench.run.launcher import Launcher
from loaderbench.run.machine import describe_machine
from loaderbench.run.nodes import Nodes
from loaderbench.run.privacy import public, public_options
from loaderbench.run.progress import Progress
from loaderbench.run.request import Request
from loaderbench.run.step import accelerator_named
from loaderbench.storage.address import parse_bucket
from loaderbench.trial.job import Bench

T = TypeVar("T")

NAMED_ON_SCREEN = 20
PADDING_BYTES = 16_000_000  # a core
OWN_TIMEOUT_S = 3600


@dataclasses.dataclass
class Contestant:
    """A loader on its way through a run. Only `entry` goes into the result."""

    spec: specs.Spec  # as it was typed
    loader: specs.Spec  # as its jobs take it
    python: str | None
    entry: Entry
    stored: str = ""
    space: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    copy: str | None = None
    remote: str | None = None
    failure: JobFailed | None = None

    @property
    def running(self) -> bool:
        return not (self.entry.out or self.failure)


class Setup:
    """Making one checks the call, and does no work on the data."""

    def __init__(
        self,
        request: Request,
        progress: Progress,
        nodes: Nodes | None = None,
        launcher: Launcher | None = None,
    ) -> None:
        self.request, self.progress, self.nodes = request, progress, nodes
        self.launcher = launcher or Launcher()
        # `--timeout` is for the loaders' work, and the model's beside it.
        self.own_timeout_s = max(request.timeout, OWN_TIMEOUT_S)
        self.bucket = None if request.storage is None else parse_bucket(request.storage)
        if self.bucket:
            from loaderbench.storage.upload import check_bucket

            check_bucket(self.bucket)
        self.storage = self.bucket.record() if self.bucket else None
        self.uploads: dict[str, str] = {}  # by the copy's key
        self.cache = Cache.at(request.cache_dir)
        self.workload_spec = specs.parse(request.workload)
        self.accelerator = accelerator_named(request.step)
        loader_specs = specs.parse_list(loaders_named(request.loaders, progress))
        self.workload = self.required(
            describe.DescribeWorkload(spec=self.workload_spec), request.workload
        )
        self.batch_size: int = self.workload.facts.options["batch_size"]
        self.step = self.accelerator.step(self.batch_size) if self.accelerator else request.step
        if request.inference and not self.workload.answers:
            raise UsageError(
                f"--inference needs an answer() method, which {request.workload} lacks."
            )
        self.machine = describe_machine(request.device, request.nproc)
        self.device: Any = "cuda" if self.machine.gpu else "cpu"
        self.contestants = [self.contestant(spec) for spec in loader_specs]
        if not any(contestant.running for contestant in self.contestants):
            reasons = (f"{c.spec.text}: {c.entry.skipped}." for c in self.contestants)
            raise UsageError(f"No loader can run. {' '.join(reasons)}")
        self.versions = plugins.core_versions()
        self.data: describe.DataInfo | None = None

    def contestant(self, spec: specs.Spec) -> Contestant:
        options, python, name, shown = dict(spec.options), None, None, spec.text
        if path := options.pop("python", None):
            python, name = find_python(path), public(environment_name(path))
            shown = specs.make(spec.name, spec.options | {"python": name}).text
        job = describe.DescribeLoader(
            spec=replace(spec, options=options),
            recipe=self.workload.recipe,
            step=self.step,
            device=self.device,
            tune_fidelity=self.request.tune_fidelity,
            nproc=self.request.nproc,
            nodes=self.request.nnodes,
            remote=bool(self.bucket),
            python=name,
        )
        info = self.required(job, spec.text, python)
        entry = replace(
            info.entry,
            spec=public(shown),
            name=public(spec.name),
            options=public_options(info.entry.options),
            skipped=info.entry.skipped and public(info.entry.skipped),
            traits=Traits(**public_options(asdict(info.entry.traits))),
        )
        return Contestant(spec, info.spec, python, entry, info.stored, info.space)

    def preloading(self) -> contextlib.AbstractContextManager[None]:
        """Jobs then start with torch imported. Full trials never do, for their memory's sake."""
        # An optimiser imports the compiler.
        modules = ["loaderbench.trial.measure", "cv2", *["torch._dynamo"] * (self.step == "model")]
        return self.launcher.preloading(modules)

    def required(self, job: Job[T], subject: str, python: str | None = None) -> T:
        """A job without which nothing can be measured."""
        try:
            return self.launcher.launch(job, self.progress, self.own_timeout_s, python)
        except JobFailed as failure:
            raise failure.refusal(subject) from None

    def read_data(self) -> None:
        request = self.request
        if request.step != "model" and all(c.entry.pipeline for c in self.contestants):
            return
        self.progress.stage(f"Reading {request.data}")
        job = describe.ReadData(
            workload=self.workload_spec,
            location=request.data,
            limit=request.limit,
            seed=request.seed,
            cache=self.cache,
        )
        self.data = self.required(job, request.data)
        self._tell_about(self.data.facts)

    def _tell_about(self, facts: DataFacts) -> None:
        say = self.progress.say
        for note in facts.notes:
            say(note)
        if facts.converted:
            count = units.counted(facts.converted, "image")
            say(f"Converted {count} to upright RGB, in the cache, for all loaders alike.")
        for file in facts.left_out[:NAMED_ON_SCREEN]:
            say(f"Left out {file.name}: {file.reason}")
        if (more := len(facts.left_out) - NAMED_ON_SCREEN) > 0:
            say(f"Left out {more:,} more, which the result names.")

    def exceeds_memory(self, only: Contestant | None = None) -> bool:
        """Whether the whole source, or a loader's copy of the whole of it, would not fit."""
        if not self.data or self.bucket:
            return False
        facts, contestants = self.data.facts, [only] if only else self.contestants
        copies = [c.entry.prepared.disk_bytes for c in contestants if c.entry.prepared]
        # FFCV pads its file to whole pages, which must not be multiplied up with a small sample.
        padding = PADDING_BYTES * self.machine.cores
        largest = max(facts.size_bytes, max(copies, default=0) - padding)
        return not page_cache.fits(largest * facts.source_train / facts.train)

    def page_cache_state(self, only: Contestant | None = None) -> PageCache:
        if self.request.page_cache != "auto":
            return self.request.page_cache
        return "cold" if self.exceeds_memory(only) else "warm"

    def set_page_cache(self, copy: str, state: PageCache) -> None:
        (page_cache.evict if state == "cold" else page_cache.warm)(
            files_in(copy), self.progress.tick
        )

    def training_digest(self) -> str:
        """Of everything but the loader and the seed that decides what a training learns."""
        assert self.data
        facts, recipes = (
            self.workload.facts,
            (self.workload.recipe, self.workload.validation_recipe),
        )
        model = (facts.name, facts.options, facts.code, state_of_named_files(facts.options))
        where = (own_code(), self.versions, self.device, self.request.ranks)
        return plugins.digest(self.data.facts.fingerprint, model, recipes, where)

    def bench(self, validation: str | None = None) -> Bench:
        return Bench(
            workload=self.workload_spec,
            data=self.data.facts if self.data else None,
            scan=self.data.scan if self.data else None,
            validation=validation,
            step=self.step,
            step_scales=bool(self.accelerator),
            device=self.device,
            model_threads=self.machine.model_threads,
            window_s=self.request.window,
        )


def loaders_named(loaders: str | None, progress: Progress) -> str:
    """What `--loaders` says, or else the core loaders that are installed."""
    if loaders is None:
        absent = [
            name for name in plugins.CORE_LOADERS if plugins.missing(plugins.find_loader(name))
        ]
        if absent:
            progress.say(f'Not installed: {units.listed(absent)}. "loaderbench doctor" says how.')
        loaders = ",".join(name for name in plugins.CORE_LOADERS if name not in absent)
    if not specs.parse_grids(loaders):
        raise UsageError("--loaders names no loader.")
    return loaders

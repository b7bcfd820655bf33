"""What a spec turns out to be. A user's file may import anything, so jobs find this out."""

import inspect
import sys
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from loaderbench import plugins
from loaderbench.contracts import MAX_DEFAULT_WORKERS, Source, Workload
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.host import usable_cores
from loaderbench.jobs.job import Job, Link
from loaderbench.options import options_of, values_of
from loaderbench.recipe import Recipe
from loaderbench.records import DataFacts, Entry, Traits, WorkloadFacts
from loaderbench.specs import Spec


class WorkloadInfo(msgspec.Struct, frozen=True):
    facts: WorkloadFacts
    recipe: Recipe
    validation_recipe: Recipe
    target: float | None
    score_range: tuple[float | None, float | None]  # JSON turns an infinite end into null
    lower_is_better: bool
    answers: bool


class DescribeWorkload(Job[WorkloadInfo], frozen=True):
    spec: Spec

    def run(self, link: Link) -> WorkloadInfo:
        workload = plugins.make_workload(self.spec)
        workload.check()
        code = plugins.code_digest(type(workload))
        facts = WorkloadFacts(
            self.spec.text, self.spec.name, values_of(workload), workload.score_name, code
        )
        return WorkloadInfo(
            facts=facts,
            recipe=workload.recipe(training=True),
            validation_recipe=workload.recipe(training=False),
            target=workload.target,
            score_range=workload.score_range,
            lower_is_better=workload.lower_is_better,
            answers=type(workload).answer is not Workload.answer,
        )


class LoaderInfo(msgspec.Struct, frozen=True):
    entry: Entry
    spec: Spec  # as its jobs take it
    stored: str  # a digest of everything about the loader that its copy depends on
    space: dict[str, list[Any]] = {}  # what `tune` may try


class DescribeLoader(Job[LoaderInfo], frozen=True):
    spec: Spec
    recipe: Recipe
    step: str
    device: str = "cpu"
    tune_fidelity: bool = False
    nproc: int = 1
    nodes: int = 1
    remote: bool = False
    python: str | None = None  # the name of this job's environment, if it is not loaderbench's

    def run(self, link: Link) -> LoaderInfo:
        found = plugins.find("loader", self.spec.name)
        info = self._pipeline() if inspect.isfunction(inspect.unwrap(found)) else self._loader()
        if not self.python:
            return info
        versions = info.entry.versions | plugins.core_versions()
        return replace(info, entry=replace(info.entry, python=self.python, versions=versions))

    def _loader(self) -> LoaderInfo:
        spec, cls = self.spec, plugins.find_loader(self.spec.name)
        options = options_of(cls)
        if self.nproc > 1 and str(spec.options.get("workers", options["workers"].default)) == "-1":
            share = min(max(1, usable_cores() // self.nproc), MAX_DEFAULT_WORKERS)
            spec = replace(spec, options=spec.options | {"workers": str(share)})
        loader = plugins.make_loader(spec)
        if missing := plugins.missing(cls):
            where = f" in {self.python}" if self.python else ""
            raise UsageError(
                f"{missing[0]} is not installed{where}. Run: {plugins.install_command(cls)}"
            )
        traits, space = loader.traits(), loader.search_space(self.tune_fidelity)
        if self.device == "cuda" and loader.decodes_on_gpu():
            traits = replace(traits, decoder=f"{traits.decoder} GPU")
        if not self.recipe.crop:
            traits = Traits(stored_form="arrays", decoder="no", converts=traits.converts)
            space = {name: values for name, values in space.items() if not options[name].images}
        entry = Entry(
            spec=self.spec.text,
            name=self.spec.name,
            options=values_of(loader),
            versions=plugins.library_versions(cls),
            code=plugins.code_digest(cls),
            pipeline=False,
            traits=traits,
            skipped=loader.unsupported(self.recipe, self.nproc * self.nodes),
            downloads=self.remote and loader.downloads_first(self.recipe),
        )
        stored = {n: v for n, v in entry.options.items() if not options[n].runtime}
        digest = plugins.digest(cls.__qualname__, stored, entry.versions, entry.code)
        # What is stored comes first: it matters most, and changes what the rest should be.
        return LoaderInfo(entry, spec, digest, {n: space[n] for n in space if n in stored} | space)

    def _pipeline(self) -> LoaderInfo:
        make = plugins.make_pipeline(self.spec)
        reason = None
        if self.step == "model":
            reason = (
                "a plain function cannot feed the model: use --step none, or a time such as 35ms"
            )
        elif self.remote:
            reason = "a plain function reads its own data, not a copy in --storage"
        entry = Entry(
            spec=self.spec.text,
            name=self.spec.name,
            options=msgspec.to_builtins(make.keywords, enc_hook=lambda value: type(value).__name__),
            versions=plugins.versions(name for name in plugins.CORE_LOADERS if name in sys.modules),
            code=plugins.code_digest(inspect.unwrap(make.func)),
            pipeline=True,
            traits=Traits(stored_form="its own data", converts=False),
            skipped=reason,
        )
        return LoaderInfo(entry, self.spec, "")


class DataInfo(msgspec.Struct, frozen=True):
    scan: str
    facts: DataFacts
    chance: tuple[float, float] | None


class ReadData(Job[DataInfo], frozen=True):
    workload: Spec
    location: str
    limit: int | None
    seed: int
    cache: Cache

    def run(self, link: Link) -> DataInfo:
        workload = plugins.make_workload(self.workload)
        source = Source(self.location, self.limit, self.seed, self.cache, link.progress)
        match workload.read(source):
            case (Path() as scan, DataFacts() as facts):
                return DataInfo(
                    str(scan), facts, workload.chance(Dataset.load(scan / "validation"))
                )
        raise UsageError("read() must return loaderbench.cache_data(source, train, validation).")


class CountGpus(Job[int], frozen=True):
    def run(self, link: Link) -> int:
        import torch

        return torch.cuda.device_count() if torch.cuda.is_available() else 0


class ImportLoader(Job[None], frozen=True):
    name: str

    def run(self, link: Link) -> None:
        plugins.find_loader(self.name)().import_library()

"""What a spec turns out to be. A user's file may import anything, so jobs find this out."""

import inspect
import sys
from pathlib import Path
from typing import Any

import msgspec

from loaderbench import plugins
from loaderbench.contracts import Source, Workload
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.jobs.job import Job, Link
from loaderbench.options import options_of, values_of
from loaderbench.recipe import Recipe
from loaderbench.records import DataFacts, Entry, Traits, WorkloadFacts
from loaderbench.specs import Spec

CORE_PACKAGES = (
    *("loaderbench", "torch", "torchvision", "numpy", "pillow"),
    *("opencv-python-headless", "opencv-python", "simplejpeg"),
)
FOR_IMAGES = ("mode", "quality", "max_side", "decoder")  # options that do nothing without any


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
    stored: str  # a digest of everything about the loader that its copy depends on
    space: dict[str, list[Any]] = {}  # what `tune` may try


class DescribeLoader(Job[LoaderInfo], frozen=True):
    spec: Spec
    recipe: Recipe
    step: str
    tune_fidelity: bool = False

    def run(self, link: Link) -> LoaderInfo:
        found = plugins.find("loader", self.spec.name)
        return self._pipeline() if inspect.isfunction(inspect.unwrap(found)) else self._loader()

    def _loader(self) -> LoaderInfo:
        loader = plugins.make_loader(self.spec)
        cls = type(loader)
        if missing := plugins.missing(cls):
            raise UsageError(f"{missing[0]} is not installed. Run: {plugins.install_command(cls)}")
        traits, space = loader.traits(), loader.search_space(self.tune_fidelity)
        if not self.recipe.crop:
            traits = Traits(stored_form="arrays", decoder="no", converts=traits.converts)
            space = {name: values for name, values in space.items() if name not in FOR_IMAGES}
        entry = Entry(
            spec=self.spec.text,
            name=self.spec.name,
            options=values_of(loader),
            versions=plugins.versions(loader.requires),
            code=plugins.code_digest(cls),
            pipeline=False,
            traits=traits,
            skipped=loader.unsupported(self.recipe),
        )
        stored = {n: v for n, v in entry.options.items() if not options_of(cls)[n].runtime}
        digest = plugins.digest(cls.__qualname__, stored, entry.versions, entry.code)
        # What is stored comes first: it matters most, and changes what the rest should be.
        return LoaderInfo(entry, digest, {n: space[n] for n in space if n in stored} | space)

    def _pipeline(self) -> LoaderInfo:
        make = plugins.make_pipeline(self.spec)
        reason = "a plain function cannot feed the model: use --step none, or a time such as 35ms"
        entry = Entry(
            spec=self.spec.text,
            name=self.spec.name,
            options=msgspec.to_builtins(make.keywords, enc_hook=lambda value: type(value).__name__),
            versions=plugins.versions(name for name in plugins.CORE_LOADERS if name in sys.modules),
            code=plugins.code_digest(inspect.unwrap(make.func)),
            pipeline=True,
            traits=Traits(stored_form="its own data", converts=False),
            skipped=reason if self.step == "model" else None,
        )
        return LoaderInfo(entry, "")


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
        scan, facts = workload.read(source)
        return DataInfo(str(scan), facts, workload.chance(Dataset.load(Path(scan, "validation"))))


class HasCuda(Job[bool], frozen=True):
    def run(self, link: Link) -> bool:
        import torch

        return torch.cuda.is_available()


class ImportLoader(Job[None], frozen=True):
    name: str

    def run(self, link: Link) -> None:
        plugins.find_loader(self.name)().import_library()

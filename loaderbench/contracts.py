"""What a loader and a workload must do, and what the harness hands them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from loaderbench.dataset import Dataset, Schema
from loaderbench.errors import UsageError
from loaderbench.host import usable_cores
from loaderbench.options import Configurable, option
from loaderbench.recipe import Recipe
from loaderbench.records import DataFacts, Traits

if TYPE_CHECKING:
    from torch import Tensor, nn, optim

    from loaderbench.data.cache import Cache

# `id` and the schema's other fields: images as uint8 N×3×H×W, integers as N values, arrays as
# N×…. A ragged field is padded with zeros to its longest row (at least 1), beside `<name>_length`.
# A batch must stay as it is until the next one is asked for.
Batch = dict[str, "Tensor"]

MAX_DEFAULT_WORKERS = 32
RANKS_APART = 1_000_033  # Libraries add the numbers of the epoch and the worker to a seed.


@dataclass(frozen=True)
class Copy:
    """What `Loader.prepare` wrote. `files` are sorted, and relative to `location`.

    That is a folder or, for a loader that `streams`, perhaps `s3://bucket/prefix`. The usual AWS
    variables then hold the endpoint and the keys.
    """

    location: str
    files: Sequence[str]
    schema: Schema
    samples: int

    @property
    def remote(self) -> bool:
        return self.location.startswith("s3://")


@dataclass(frozen=True)
class Feed:
    """What to deliver, and where to.

    All ranks get one `seed`, so that they can agree on a shuffle, and those of a machine share
    `scratch`. With several ranks, torchrun's variables are set and torch.distributed is running.
    """

    batch_size: int
    seed: int
    recipe: Recipe
    device: str
    scratch: Path
    rank: int = 0
    world_size: int = 1

    @property
    def own_seed(self) -> int:
        """For the augmentation, which must differ between ranks."""
        return (self.seed + RANKS_APART * self.rank) % 2**30


@dataclass(frozen=True)
class ReadAhead:
    """What each worker may hold: batches in its queue, and samples in its shuffle buffer."""

    batches: int = 2
    samples: int = 0


class Loader(Configurable, ABC):
    """One way to store samples and deliver them as batches. Its typed fields are its options."""

    requires: ClassVar[tuple[str, ...]] = ()  # modules, imported before the clock starts
    install: ClassVar[str] = ""  # the command that installs them
    streams: ClassVar[bool] = False  # It reads a remote copy. Otherwise that is downloaded first.
    pads: ClassVar[bool] = False  # It repeats a few samples to give every rank an equal share.

    workers: Annotated[
        int, option("processes or threads; -1 is one a usable core", runtime=True, ge=-1, le=1024)
    ] = -1

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(cls.requires, str):  # as ("lmdb") is, without its comma
            cls.requires = (cls.requires,)

    def __post_init__(self) -> None:
        if self.workers == -1:
            self.workers = min(usable_cores(), MAX_DEFAULT_WORKERS)

    @abstractmethod
    def prepare(self, data: Dataset, folder: Path) -> None:
        """Write `data` into the empty `folder`. Timed apart from training, and cached."""

    @abstractmethod
    def epochs(self, copy: Copy, feed: Feed) -> Iterator[Iterable[Batch]]:
        """Yield one iterable an epoch, for ever. Closing the generator releases everything."""

    def import_library(self) -> None:
        for name in self.requires:
            if not find_spec(name):
                raise UsageError(f'There is no module "{name}". `requires` names what you import.')
            import_module(name)

    def import_remote(self) -> None:
        """Import what reading a remote copy needs, before the clock starts."""
        return

    def import_steps(self, recipe: Recipe) -> None:
        """Import what the recipe's further steps need, before the clock starts."""
        if recipe.steps:
            from loaderbench.images.steps import augment_for

            augment_for(recipe.steps, tutorial=self.traits().decoder == "pil")

    def traits(self) -> Traits:
        """What a ranking says about this loader beside its figures."""
        return Traits()

    def decodes_on_gpu(self) -> bool:
        """Whether it does so when fed a GPU. That competes with the model, so rankings say it."""
        return False

    def downloads_first(self, recipe: Recipe) -> bool:
        """Whether it fetches the whole of a remote copy as it starts. Rankings then say so."""
        return not self.streams

    def unsupported(self, recipe: Recipe, ranks: int) -> str | None:
        """Why it cannot run the recipe on so many ranks, if so. Its row then reads `skipped`."""
        return None

    def expected_bytes(self, data: Dataset) -> int:
        """About how much `prepare` will write, to check against the free space."""
        return data.size_bytes + 4096 * len(data)

    def read_ahead(self) -> ReadAhead:
        """A short probe keeps clear of the time in which these fill and empty."""
        return ReadAhead()

    def search_space(self, fidelity: bool) -> dict[str, list[Any]]:
        """The values that `tune` may try. Those that change the pixels only with `fidelity`."""
        cores = min(usable_cores(), MAX_DEFAULT_WORKERS)
        return {"workers": sorted({max(1, cores // 4), max(1, cores // 2), cores, 2 * cores})}

    def decoding(self, data: Dataset, recipe: Recipe) -> Callable[[int], object] | None:
        """Only the decoding and augmenting of a sample, if that can be run apart from the library.

        `data` is a few samples. The function takes an index, and must read no file.
        """
        return None


@dataclass(frozen=True)
class Source:
    """What `--data`, `--limit` and `--seed` ask for, and a cache for what reading it makes."""

    location: str
    limit: int | None
    seed: int
    cache: Cache
    progress: Callable[[str], None]


class Workload(Configurable, ABC):
    """The data's reader, the recipe, the model and how it is trained and scored."""

    score_name: ClassVar[str] = "score"
    score_range: ClassVar[tuple[float, float]] = (0.0, 1.0)
    lower_is_better: ClassVar[bool] = False
    target: ClassVar[float | None] = None

    batch_size: Annotated[int, option("samples a step", ge=1, le=65536)] = 32
    epochs: Annotated[int, option("length of the schedule", ge=1, le=100_000)] = 8
    precision: Annotated[
        Literal["auto", "full", "mixed"], option("auto is mixed on a GPU, and full on the CPU")
    ] = "auto"
    compile: Annotated[bool, option("run the model through torch.compile")] = False

    def read(self, source: Source) -> tuple[Path, DataFacts]:
        """A folder with the Datasets `train` and `validation`, and facts: see `cache_data`."""
        from loaderbench.data.labelled import read_labelled_images

        return read_labelled_images(source)

    @abstractmethod
    def recipe(self, training: bool) -> Recipe: ...

    @abstractmethod
    def build_model(self, data: DataFacts) -> nn.Module: ...

    @abstractmethod
    def build_optimizer(self, model: nn.Module) -> optim.Optimizer: ...

    @abstractmethod
    def learning_rate(self, progress: float) -> float:
        """The rate once this share of the schedule's samples has been trained on."""

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch) -> Tensor: ...

    @abstractmethod
    def score(self, model: nn.Module, batches: Iterable[Batch]) -> float: ...

    def chance(self, validation: Dataset) -> tuple[float, float] | None:
        """The score of a model that has learnt nothing, and its standard error, if known."""
        return None

    def answer(self, model: nn.Module, batch: Batch) -> object:
        """The model's answer for a validation batch of one, on the host. `--inference` times it."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise `UsageError` for options that cannot work. Called before any work."""
        return

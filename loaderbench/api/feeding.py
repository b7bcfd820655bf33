"""A loader's batches in the caller's own process, for a training loop of their own."""

import os
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path

from loaderbench import plugins, specs
from loaderbench.contracts import Batch, Feed
from loaderbench.data.copies import open_copy
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.run.folder import check_source_is_apart
from loaderbench.run.preparing import prepare_loaders
from loaderbench.run.progress import Progress
from loaderbench.run.request import make_request
from loaderbench.run.setup import Contestant, Setup
from loaderbench.run.trials import round_seed


def epochs(
    spec: str,
    *,
    data: str | os.PathLike[str],
    workload: str = "classify",
    seed: int = 0,
    device: str = "auto",
    cache_dir: str | os.PathLike[str] | None = None,
) -> Generator[Iterable[Batch], None, None]:
    """One iterable of training batches an epoch, for ever. Closing it releases the workers.

    The loader's copy of the data is the one that `compare` caches, and is prepared if absent.
    Asking for the first epoch raises `UsageError` for a wrong call or unusable input.
    """
    for text in (spec, workload):
        if (count := len(specs.parse_list(text))) != 1:
            raise UsageError(f'"{text}" names {count} settings, and epochs takes exactly one.')
    given = {"loaders": spec, "data": data, "workload": workload, "seed": seed, "device": device}
    request = make_request(given | {"cache_dir": cache_dir, "step": "none", "audit": False})
    with Progress() as progress:
        setup = Setup(request, progress)
    (contestant,) = setup.contestants
    if contestant.entry.pipeline:
        raise UsageError(f"{spec} is a plain function, not a Loader. Call it yourself.")
    if contestant.python:
        raise UsageError(f"{spec} names another environment. Run your loop there, without python=.")
    check_source_is_apart(request, "cache_dir", setup.cache.root)
    with setup.cache.in_use(), tempfile.TemporaryDirectory(prefix="loaderbench-") as scratch:
        with progress:
            setup.read_data()
            prepare_loaders(setup)
        yield from _opened(setup, contestant, Path(scratch))


def _opened(setup: Setup, contestant: Contestant, scratch: Path) -> Iterable[Iterable[Batch]]:
    if failure := contestant.failure:
        raise failure.refusal(contestant.spec.text)
    assert setup.data and contestant.copy
    loader, workload = (
        plugins.make_loader(contestant.loader),
        plugins.make_workload(setup.workload_spec),
    )
    loader.import_library()
    copy = open_copy(contestant.copy, Dataset.load(Path(setup.data.scan, "train")))
    seed = round_seed(setup.request.seed, 0)
    feed = Feed(workload.batch_size, seed, workload.recipe(training=True), setup.device, scratch)
    return loader.epochs(copy, feed)

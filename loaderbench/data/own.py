"""The Datasets of a user's own `read`, split, sampled and cached as the built-in readers' are."""

from collections.abc import Sequence
from pathlib import Path

from loaderbench.contracts import Source
from loaderbench.data.annotations import fingerprint_of, held_out, sampled, save_splits
from loaderbench.data.listing import printable
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.plugins import code_digest, digest
from loaderbench.records import DataFacts


def cache_data(
    source: Source, train: Dataset, validation: Dataset | None = None, classes: Sequence[str] = ()
) -> tuple[Path, DataFacts]:
    """What `Workload.read` returns, for samples of numbers. It applies `--limit` and `--seed`."""
    if not isinstance(train, Dataset) or not isinstance(validation, Dataset | None):
        raise UsageError('cache_data takes Datasets, such as Dataset(arrays={"x": x, "y": y}).')
    if train.images:
        raise UsageError("cache_data takes no images. Leave `read` out to have those scanned.")
    if len(train) < 1 + (validation is None) or (validation is not None and not len(validation)):
        raise UsageError(f"{source.location} has too few samples to train and to validate on.")
    notes = []
    if validation is None:
        train, validation = map(train.take, held_out(len(train), source.seed))
        notes.append(f"Held out {len(validation):,} samples for validation, by seed.")
    kept, held = sampled(len(train), len(validation), source)
    splits = train.take(kept), validation.take(held)
    facts = DataFacts(
        name=printable(Path(source.location).name),
        synthetic=False,
        fingerprint=fingerprint_of(*splits),
        train=len(kept),
        validation=len(held),
        classes=list(map(str, classes)),
        size_bytes=splits[0].size_bytes,
        source_train=len(train),
        converted=0,
        left_out=[],
        notes=notes,
    )
    key = "scan-" + digest(facts.fingerprint, code_digest(Dataset))
    source.cache.get(key, f"samples of {facts.name}", str, lambda at: save_splits(at, *splits))
    return source.cache.folder(key), facts

"""Shards of shuffled samples, for the libraries that read whole files in sequence."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, BinaryIO

import numpy as np

from loaderbench.contracts import MAX_DEFAULT_WORKERS
from loaderbench.dataset import Dataset, Integers
from loaderbench.host import map_over_cores, usable_cores
from loaderbench.loaders.stored import StoredForm
from loaderbench.options import option

# More shards can be dealt to more ranks, but in a bucket each small one costs a request.
PLENTY = 96
SMALL_BYTES = 8e6


class Sharded(StoredForm):
    shard_mb: Annotated[int, option("largest shard, in MB", ge=1)] = 256
    shards: Annotated[
        int, option("write a multiple of so many shards; 0 suits the cores", ge=0, le=65536)
    ] = 0
    buffer: Annotated[int, option("samples in a worker's shuffle buffer", runtime=True, ge=1)] = (
        1000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        # Shards are dealt whole, so their number should divide by the likely numbers of workers.
        self.shards = self.shards or math.lcm(12, 2 * min(usable_cores(), MAX_DEFAULT_WORKERS))

    def shard_count(self, data: Dataset) -> int:
        size = self.stored_bytes(data)
        fewest = max(size / (self.shard_mb * 1e6), min(PLENTY, size / SMALL_BYTES), 1)
        return min(self.shards * math.ceil(fewest / self.shards), len(data))

    def write_shards(
        self, data: Dataset, folder: Path, suffix: str, write: Callable[[BinaryIO, Integers], None]
    ) -> None:
        """Call `write(file, indices)` for each shard, on every core."""
        # A buffer mixes only nearby samples, so a class-sorted source is shuffled as it is written.
        order = np.random.default_rng(0).permutation(len(data))
        shards = np.array_split(order, self.shard_count(data))

        def write_one(number: int) -> None:
            path = folder / f"{number:06}"
            with path.open("wb") as file:
                write(file, shards[number])
            path.rename(f"{path}-{path.stat().st_size}{suffix}")

        list(map_over_cores(write_one, len(shards)))


def written_bytes(shard: str) -> int:
    """A shard's name holds its size: a tar or an Arrow stream that is cut short may just end."""
    return int(shard.rpartition("-")[2].partition(".")[0])

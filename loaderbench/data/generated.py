"""What `--data synthetic` means to a reader: ordinary files, written once into the cache."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated

from loaderbench.contracts import Source
from loaderbench.options import Configurable, option, values_of
from loaderbench.plugins import code_digest, digest


class Generated(Configurable, ABC):
    samples: Annotated[
        int, option("training samples; validation adds a quarter", ge=2, le=10**6)
    ] = 1200
    seed: Annotated[int, option("another seed gives other data", ge=0)] = 0

    @property
    def validation_samples(self) -> int:
        return max(2, min(self.samples // 4, 2000))

    @abstractmethod
    def write(self, folder: Path, source: Source) -> None: ...

    def folder(self, source: Source) -> Path:
        def make(folder: Path) -> int:
            self.write(folder, source)
            return self.samples

        key = f"synthetic-{digest(values_of(self), code_digest(type(self)))}"
        source.cache.get(key, f"synthetic data, {self.samples:,} samples", int, make)
        return source.cache.folder(key)

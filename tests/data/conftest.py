"""Small sources on disk, and reading them as a run does."""

import io
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from loaderbench.contracts import Source
from loaderbench.data import scan
from loaderbench.data.cache import Cache
from loaderbench.data.labelled import read_labelled_images
from loaderbench.dataset import Dataset
from loaderbench.records import DataFacts


@dataclass
class Scanned:
    folder: Path
    facts: DataFacts

    def data(self, split):
        return Dataset.load(self.folder / split)

    def classes_by_name(self, split):
        data = self.data(split)
        pairs = zip(data.images["image"].names, data.integers["label"], strict=True)
        return {name: self.facts.classes[label] for name, label in pairs}


@pytest.fixture
def no_sync(monkeypatch):
    """It would wait for everything else that the machine has written."""
    monkeypatch.setattr(os, "sync", lambda: None)


@pytest.fixture
def cache(tmp_path, no_sync):
    return Cache(str(tmp_path / "cache"))


@pytest.fixture
def photos(tmp_path):
    """Writes a different small image under each name, and returns the source's folder."""

    def write(*names, form="JPEG"):
        root = tmp_path / "photos"
        for name in names:
            rng = np.random.default_rng(zlib.crc32(os.fsencode(name)))
            buffer = io.BytesIO()
            Image.fromarray(rng.integers(0, 256, (8, 12, 3), np.uint8)).save(buffer, form)
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(buffer.getvalue())
        return root

    return write


@pytest.fixture
def read(cache):
    def read(location, limit=None, seed=0):
        source = Source(str(location), limit, seed, cache, lambda message: None)
        return Scanned(*read_labelled_images(source))

    return read


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Returns the images that the scan's workers have read since it was last called."""
    log = tmp_path / "opened"
    log.touch()
    read_picture = scan.read_picture

    def logged(path):
        with log.open("a") as lines:
            lines.write(f"{path}\n")
        return read_picture(path)

    def take():
        paths = [Path(line) for line in log.read_text().splitlines()]
        log.write_text("")
        return paths

    monkeypatch.setattr(scan, "read_picture", logged)
    return take

"""A loader's copy of the training data: writing it, timed, and opening it again."""

import time
from pathlib import Path

import psutil

from loaderbench import plugins
from loaderbench.contracts import Copy, Loader
from loaderbench.data import page_cache
from loaderbench.data.cache import Cache, files_in, folder_bytes
from loaderbench.dataset import Dataset, Names
from loaderbench.jobs.job import Job, Link
from loaderbench.records import Prepared
from loaderbench.specs import Spec


def write_copy(loader: Loader, data: Dataset, folder: Path) -> float:
    """Returns the time that the loader took."""
    location = folder / "copy"
    location.mkdir()
    began = time.perf_counter()
    loader.prepare(data, location)
    prepare_s = time.perf_counter() - began
    Names(file.removeprefix(f"{location}/") for file in files_in(location)).save(folder / "names")
    return prepare_s


def open_copy(folder: str | Path, data: Dataset) -> Copy:
    return Copy(f"{folder}/copy", Names.load(Path(folder, "names")), data.schema, len(data))


class PrepareJob(Job[Prepared], frozen=True):
    loader: Spec
    scan: str
    cache: Cache
    key: str

    def run(self, link: Link) -> Prepared:
        with link.importing():
            loader = plugins.make_loader(self.loader)
            loader.import_library()
        data = Dataset.load(Path(self.scan, "train"))

        def prepare(folder: Path) -> Prepared:
            self.cache.require_space(loader.expected_bytes(data), "The copy")
            if page_cache.fits(data.size_bytes):  # or the first loader would pay for the reading
                page_cache.warm(files_in(Path(self.scan, "train")), link.progress)
                for images in data.images.values():
                    page_cache.warm(map(images.path, range(len(data))), link.progress)
            prepare_s = write_copy(loader, data, folder)
            return Prepared(prepare_s, folder_bytes(folder / "copy"), _file_system(folder))

        label = f"copy of {len(data):,} samples for {self.loader.text}"
        return self.cache.get(self.key, label, Prepared, prepare)


def _file_system(folder: Path) -> str:
    """The type of the file system that holds the files, which a loader may have linked to."""
    largest = Path(max(files_in(folder), key=lambda file: Path(file).stat().st_size)).resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if largest.is_relative_to(m.mountpoint)]
    return (
        max(mounts[::-1], key=lambda mount: len(mount.mountpoint)).fstype if mounts else "unknown"
    )

"""Jobs for the tests of LitData, MosaicML Streaming and Ray Data."""

import os
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec
import psutil

from loaderbench import plugins, specs
from loaderbench.contracts import Feed
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.dataset import Dataset
from loaderbench.jobs.job import Job
from loaderbench.recipe import Recipe, Resize

RECIPE = Recipe(Resize(16))


def prepared(spec, scan, folder):
    loader, data = plugins.make_loader(specs.parse(spec)), Dataset.load(scan)
    loader.import_library()
    write_copy(loader, data, folder)
    return loader, open_copy(folder, data)


class Shares(Job[list[list[list[int]]]], frozen=True):
    """The ids of each rank in turn, by epoch. It leaves each epoch after so many `batches`."""

    spec: str
    scan: str
    batches: list[int | None]
    ranks: int = 1
    batch_size: int = 32
    variables: dict[str, str] = {}  # noqa: RUF012

    def run(self, link):
        loader, copy = prepared(self.spec, self.scan, link.scratch)
        os.environ.update(self.variables)
        return [self.share(loader, copy, rank, link.scratch) for rank in range(self.ranks)]

    def share(self, loader, copy, rank, scratch):
        feed = Feed(self.batch_size, 0, RECIPE, "cpu", scratch, rank, self.ranks)
        with closing(loader.epochs(copy, feed)) as epochs:
            return [
                [index for batch in islice(next(epochs), most) for index in batch["id"].tolist()]
                for most in self.batches
            ]


class Footprint(msgspec.Struct):
    listening: set[str]
    programs: set[str]
    shared: set[str]  # files of /dev/shm that it had mapped
    shared_left: set[str]
    written: set[str]  # into the copy or the home folder


class Watch(Job[Footprint], frozen=True):
    """What a loader holds within an epoch, and what it leaves. Its scratch has a long path."""

    spec: str
    scan: str

    def run(self, link):
        # LitData's writer would delete a folder of this name in the temporary folder.
        home, scratch = link.scratch / "data/home", link.scratch / ("long" * 30)
        home.mkdir(parents=True)
        scratch.mkdir()
        os.environ["HOME"] = str(home)
        loader, copy = prepared(self.spec, self.scan, link.scratch)
        assert home.exists()
        before = set(Path(copy.location).rglob("*"))
        with closing(loader.epochs(copy, Feed(32, 0, RECIPE, "cpu", scratch))) as epochs:
            next(iter(next(epochs)))
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            sockets = [socket for process in family for socket in process.net_connections()]
            programs = {process.name() for process in family}
            mapped = {part.path for process in family for part in process.memory_maps()}
        shared = {path for path in mapped if path.startswith("/dev/shm/")}
        return Footprint(
            {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN},
            programs,
            shared,
            set(filter(os.path.exists, shared)),
            set(map(str, {*home.rglob("*"), *Path(copy.location).rglob("*")} - before)),
        )

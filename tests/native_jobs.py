"""Jobs for the tests of DALI and tf.data, whose threads Python cannot see."""

import time
from pathlib import Path

import psutil
from loader_contract import AuditCases, Case
from sample_data import SCENES, scenes

from loaderbench import plugins, specs
from loaderbench.contracts import Feed
from loaderbench.data.copies import open_copy, write_copy
from loaderbench.jobs.job import Job
from loaderbench.jobs.launch import launch
from loaderbench.recipe import Call, Recipe, Resize

SLOW_NEGATIVE = """
import time

def negative(pixels):
    time.sleep(0.001)
    return 255 - pixels
"""


def negative(folder):
    """A user's step that is still running when the loader is closed."""
    (folder / "negative.py").write_text(SLOW_NEGATIVE)
    return Call(f"{folder}/negative.py:negative")


def outcomes(name, steps, folder):
    """Of each check in the audit of a recipe with these steps."""
    scenes(SCENES).save(folder / "scenes")
    case = Case({}, str(folder / "scenes"), Recipe(Resize(32), steps=steps), probed=True)
    found = launch(AuditCases([name], {"steps": case}), timeout_s=60)[name]["steps"]
    return {check.name: check.outcome for check in found.checks}


class Threads(Job[list[int]], frozen=True):
    """The process's threads after each of three readings, all closed within an epoch."""

    spec: str

    def run(self, link):
        loader, copy, feed = prepared(self.spec, link.scratch)
        counts = []
        for _ in range(3):
            epochs = loader.epochs(copy, feed)
            next(iter(next(epochs)))
            epochs.close()
            time.sleep(0.1)
            counts.append(psutil.Process().num_threads())
        return counts


class ReadDamaged(Job[None], frozen=True):
    """One epoch of a local copy in which the first file with this suffix is empty."""

    spec: str
    suffix: str

    def run(self, link):
        loader, copy, feed = prepared(self.spec, link.scratch)
        Path(copy.location, next(f for f in copy.files if f.endswith(self.suffix))).write_bytes(b"")
        epochs = loader.epochs(copy, feed)
        list(next(epochs))


class Schemes(Job[list[str]], frozen=True):
    """The file systems that TensorFlow can read."""

    def run(self, link):
        import tensorflow as tf

        return tf.io.gfile.get_registered_schemes()


def prepared(spec, folder):
    loader, data = plugins.make_loader(specs.parse(spec)), scenes(SCENES)
    loader.import_library()
    write_copy(loader, data, folder)
    return loader, open_copy(folder, data), Feed(8, 0, Recipe(Resize(32)), "cpu", folder)

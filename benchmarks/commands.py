"""Every command's wall time, from the shell and from Python, on a small and a large input.

    python benchmarks/commands.py [PHOTOS]

PHOTOS is a folder a class, whose files are repeated to make up the sizes. Without it, only the
commands that load no data are run. Targets: those take under 5 s, and no command's time grows
faster than its input.
"""

import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from loaderbench.store import save_result

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import made_up

QUICK_S = 5


class Size(NamedTuple):
    photos: int
    loaders: int
    rounds: int
    log_rows: int
    points: int


SMALL, LARGE = Size(300, 2, 5, 20, 6), Size(12_000, 13, 20, 100_000, 200)


class Command(NamedTuple):
    name: str
    words: str
    python: str | None = None


def with_options(name, command, **options):
    words = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
    return Command(name, f"{command} {words}", f"{command}(**{options!r})")


def quick_commands():
    yield Command("report", "report new")
    yield Command("check", "check old new", "check('old', 'new')")
    yield Command("export", "export new --format csv", "load('new').to_dict()")
    yield Command("score", "score log.csv --target 90", "score('log.csv', 90)")
    yield with_options("project, a table", "project", points="points.csv", wanted_error=0.01)


def loading_commands():
    both = {"loaders": "torch,webdataset", "data": "photos", "cache_dir": "cache"}
    yield Command("audit, empty cache", with_options("", "audit", **both).words)
    yield Command("audit", with_options("", "audit", **both).words)
    both["repeats"] = 1
    yield with_options("compare, throughput", "compare", step="none", **both)
    short = {"workload": "classify[epochs=2]", "target": 0.35}
    yield with_options("compare, tta", "compare", **short, **both)
    estimate = with_options("compare, estimate", "compare", measure="estimate", **short, **both)
    yield Command("compare, estimate, no curve", estimate.words)
    yield estimate
    yield with_options("tune", "tune", step="none", budget=10, **both | {"loaders": "torch"})
    shares = "--data photos --cache-dir cache --sizes 4 --repeats 2 --epochs 1"
    yield Command("project, training", f"project {shares}")
    yield Command("cache", "cache --cache-dir cache")


def write_inputs(folder, size, photos):
    loaders = [made_up.Planted(f"loader{n}", rate=1000 + 60 * n) for n in range(size.loaders)]
    for seed, name in enumerate(("old", "new")):
        (folder / name).mkdir()
        save_result(made_up.result(loaders, rounds=size.rounds, seed=seed), folder / name)
    steps = range(1, size.log_rows + 1)
    rows = (f"{n},{95 * (n / size.log_rows) ** 0.3:.4f}\n" for n in steps)
    (folder / "log.csv").write_text("seconds,accuracy\n" + "".join(rows))
    rng = random.Random(0)
    counts = [round(100 * 1e4 ** (n / size.points)) for n in range(size.points)]
    rows = (f"{m},{2 * m**-0.3 * rng.gauss(1, 0.01):.5f}\n" for m in counts for _ in range(3))
    (folder / "points.csv").write_text("samples,error\n" + "".join(rows))
    if photos:
        files = sorted(Path(photos).glob("*/*"))
        rng.shuffle(files)
        for number, file in enumerate(itertools.islice(itertools.cycle(files), size.photos)):
            (folder / "photos" / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / "photos" / file.parent.name / f"{number}{file.suffix}")


def seconds(folder, *arguments):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - began


def measure(command, folders, most_s):
    """A Python call's time includes starting the interpreter and importing, as the shell's does."""
    ways = [["-m", "loaderbench", *command.words.split()]]
    if command.python:
        ways.append(["-c", f"import loaderbench; loaderbench.{command.python}"])
    times = [[seconds(folder, *way) for folder in folders] for way in ways]
    cells = "".join(f"{took:9.2f}" for pair in times for took in pair)
    print(f"{command.name:<28}{cells}", flush=True)
    growth = LARGE.photos / SMALL.photos
    return all(large < min(most_s, growth * small) for small, large in times)


def main(photos=None):
    with tempfile.TemporaryDirectory() as top:
        folders = [Path(top, "small"), Path(top, "large")]
        for folder, size in zip(folders, (SMALL, LARGE), strict=True):
            folder.mkdir()
            write_inputs(folder, size, photos)
        print(f"{'seconds':<28}{'shell':>18}{'Python':>18}\n{'':<28}{'    small    large' * 2}")
        met = [measure(command, folders, QUICK_S) for command in quick_commands()]
        if photos:
            met += [measure(command, folders, float("inf")) for command in loading_commands()]
        print(f"{'doctor':<28}{seconds(top, '-m', 'loaderbench', 'doctor'):9.2f}")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""What a newcomer's own loader or workload is told about the usual mistakes."""

from importlib import metadata
from pathlib import Path

import pytest
from driving import SMALL, quick, run, run_json

import loaderbench
from loaderbench import UsageError, plugins, specs
from loaderbench.recipe import Recipe, Resize

TORCH = loaderbench.find_loader("torch")


def requiring(requires):
    return type("Mine", (TORCH,), {"requires": requires})


@pytest.mark.parametrize(
    ("requires", "packages"),
    [(("sqlite3", "os.path"), []), (("PIL",), ["pillow"]), ("numpy", ["numpy"])],
)
def test_requires_names_modules_and_the_versions_are_their_packages(requires, packages):
    cls = requiring(requires)
    assert plugins.missing(cls) == []
    assert plugins.library_versions(cls) == {name: metadata.version(name) for name in packages}
    cls().import_library()


def test_a_package_that_is_no_module_is_said_to_be_none():
    with pytest.raises(UsageError, match="names what you import"):
        requiring(("pillow",))().import_library()


def test_a_folder_of_a_librarys_name_is_not_the_library(monkeypatch):
    Path("no_such_library").mkdir()
    monkeypatch.syspath_prepend(".")
    assert plugins.missing(requiring(("no_such_library",))) == ["no_such_library"]


def test_a_broken_entry_point_hides_no_other(monkeypatch):
    info = Path("site/mine-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[loaderbench.loaders]\nmine = no_such_module:Mine\n")
    monkeypatch.setenv("PYTHONPATH", "site")
    listed = run("list").stdout
    assert "does not import (ModuleNotFoundError" in listed and "webdataset" in listed


@pytest.mark.parametrize("loader", [TORCH, TORCH()])
def test_a_class_is_to_be_named_by_its_file(loader):
    with pytest.raises(UsageError, match=r'"your_file.py:Torch"'):
        loaderbench.compare([loader])


def test_an_init_that_skips_the_dataclasss_is_refused():
    Path("init.py").write_text(
        "import loaderbench\nclass Mine(loaderbench.find_loader('torch')):\n"
        "    def __init__(self): pass\n"
    )
    with pytest.raises(UsageError, match="__post_init__"):
        plugins.make_loader(specs.parse("init.py:Mine"))


@pytest.mark.parametrize("flip", [True, 2])
def test_a_flip_that_is_no_probability_is_refused(flip):
    with pytest.raises(UsageError, match="probability"):
        Recipe(Resize(8), flip)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("lower_is_better = 'yes'", "wrong type.*lower_is_better"),
        ("def read(self, source): return [], []", "must return loaderbench.cache_data"),
    ],
)
def test_a_workloads_value_of_the_wrong_kind_is_a_wrong_call(body, words):
    Path("mine.py").write_text(
        f"from loaderbench.workloads.classify import Classify\nclass Mine(Classify):\n    {body}\n"
    )
    with pytest.raises(UsageError, match=words):
        quick("torch", workload="mine.py:Mine")


def test_batches_in_place_of_epochs_get_one_diagnosis_and_no_trial():
    Path("flat.py").write_text(
        "import loaderbench\nclass Mine(loaderbench.find_loader('torch')):\n"
        "    def epochs(self, copy, feed):\n"
        "        for epoch in super().epochs(copy, feed): yield from epoch\n"
    )
    words = ("--loaders", "flat.py:Mine", "--data", SMALL, "--step", "none")
    (row,) = run_json("compare", *words, status=1)["loaders"]
    assert row["status"] == "unfair" and "an iterable of batches for each epoch" in row["reason"]
    assert not list(Path("results").rglob("*.log"))

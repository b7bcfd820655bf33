"""A loader in another Python environment."""

import shutil
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from driving import QUICK_FLAGS, quick, require_loader, run

import loaderbench
from loaderbench.jobs.environment import environment_name


def environment(folder, **versions):
    """It borrows this one's libraries, but has a copy of webdataset and its own version numbers."""
    venv.create(folder)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(ours := sysconfig.get_path("purelib"))
    shutil.copytree(f"{ours}/webdataset", site / "webdataset")
    for name, version in versions.items():
        (site / f"{name}-{version}.dist-info").mkdir()
        (site / f"{name}-{version}.dist-info/METADATA").write_text(
            f"Name: {name}\nVersion: {version}"
        )
    return site


def test_two_versions_compare_in_one_run_and_a_differing_torch_is_flagged(tmp_path):
    require_loader("webdataset")
    site = environment(tmp_path / "old/.venv", webdataset="0.9", torch="2.11.0")
    with (site / "webdataset/__init__.py").open("a") as file:
        file.write("\nimport sys\nwith open('imported', 'a') as log: print(sys.prefix, file=log)\n")
    loaders = f"webdataset,webdataset[python={tmp_path}/old/.venv/bin/python]"
    printed = run(
        "compare", "--loaders", loaders, *QUICK_FLAGS, "--repeats", 1, "--out", "out"
    ).stdout
    ours, theirs = loaderbench.load("out").loaders
    assert (ours.status, theirs.status) == ("ok", "ok")
    assert theirs.spec == "webdataset[python=old/.venv]"
    assert ours.trials[0].versions["webdataset"] == metadata.version("webdataset")
    assert theirs.trials[0].versions.items() >= {"webdataset": "0.9", "torch": "2.11.0"}.items()
    # Its conversion, the timing of its stages and its trial, at the least.
    assert Path("imported").read_text().count(f"{tmp_path}/old/.venv") >= 3
    assert "2.11.0" in printed
    assert str(tmp_path) not in Path("out/result.json").read_text()


def test_an_environment_that_cannot_serve_is_refused_with_the_cause(tmp_path):
    venv.create(tmp_path / "bare")
    with pytest.raises(loaderbench.UsageError, match="No module named 'msgspec'"):
        quick(f"torch[python={tmp_path}/bare]")
    with pytest.raises(loaderbench.UsageError, match="neither a Python interpreter"):
        quick("torch[python=nowhere]")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (".venvs/mosaic", ".venvs/mosaic"),
        ("/opt/conda/envs/old/bin/python3.12", "old"),
        ("~/project/.venv", "project/.venv"),
        ("../new/venv/bin/python", "new/venv"),
    ],
)
def test_a_result_names_an_environment_without_its_whole_path(path, name):
    assert environment_name(path) == name

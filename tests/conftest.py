"""Keeps the tests' caches and results out of the user's folders."""

import os
from pathlib import Path

import pytest
from hypothesis import settings
from s3_server import s3 as s3

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    base = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOADERBENCH_CACHE", str(base / "cache"))
        patch.setenv("XDG_STATE_HOME", str(base / "state"))
        # Some tests define jobs, which their processes must be able to import.
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    folder = tmp_path / "working-folder"
    folder.mkdir()
    monkeypatch.chdir(folder)

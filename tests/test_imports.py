"""What answers at once must not import what is slow."""

import subprocess
import sys

import made_up
import pytest

from loaderbench.store import save_result

HEAVY = {"torch", "torchvision", "cv2", "ffcv", "webdataset", "datasets", "deeplake", "numba"}


@pytest.mark.parametrize(
    "words",
    ["--help", "compare --help", "list", "cache", "report .", "check . .", "export . --format csv"],
)
def test_a_command_that_measures_nothing_imports_no_training_library(words, tmp_path):
    save_result(made_up.result([made_up.Planted("torch"), made_up.Planted("ffcv")]), tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "loaderbench", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & HEAVY

"""An installed copy, not the checkout, runs the main job."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from driving import CHECKOUT, SMALL


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_in_a_folder_with_its_own_loaders_py(way, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(CHECKOUT / "loaderbench", source / "loaderbench")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    pip, offline = (
        [sys.executable, "-m", "pip", "-q"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    if way == "wheel":
        subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, source], check=True)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        commit = "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t"
        subprocess.run(commit, shell=True, cwd=source, check=True)
        wanted = f"loaderbench[webdataset] @ git+file://localhost{source}"

    # A new environment that borrows this one's libraries, to save installing torch again.
    venv.create(tmp_path / "env")
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "env/bin/python"
    subprocess.run(
        [python, *pip[1:], "install", *offline, "--ignore-installed", wanted], check=True
    )

    Path("loaders.py").write_text("raise SystemExit('the wrong module')")
    where = subprocess.check_output(
        [python, "-c", "import loaderbench; print(loaderbench.__file__)"], text=True
    )
    assert where.startswith(str(site))
    flags = [
        "--loaders",
        "torch",
        "--data",
        SMALL,
        "--workload",
        "classify[size=32]",
        "--target",
        "0.5",
    ]
    command = [
        tmp_path / "env/bin/loaderbench",
        "compare",
        *flags,
        "--repeats",
        "1",
        "--no-audit",
        "--json",
    ]
    printed = json.loads(subprocess.check_output(command))
    assert printed["verdict"]["best"] == ["torch"]
    assert Path(printed["result"], "report.html").exists()

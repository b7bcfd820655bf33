"""The memory of a tree that shares a file with a process outside it."""

import mmap
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from loaderbench.run.memory import mapped, pss_bytes

SIZE = 100 * 10**6
HOLD = """import mmap, os, sys
pages = mmap.mmap(os.open("copy/data", os.O_RDWR), 0)
print(len(pages[:: mmap.PAGESIZE]))
sys.stdin.read()
"""


def test_an_outsider_that_maps_the_same_file_lowers_no_figure():
    Path("copy").mkdir()
    Path("copy/data").write_bytes(bytes(SIZE))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", HOLD], **pipes) as child:
        child.stdout.readline()
        tree = [psutil.Process(child.pid)]

        def figures():
            files = mapped(tree, str(Path.cwd()))
            return pss_bytes(tree) + files.outside_bytes, files.copy_bytes

        alone, plain = figures(), pss_bytes(tree)
        with open("copy/data", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
            pages[:: mmap.PAGESIZE]
            assert pss_bytes(tree) == pytest.approx(plain - SIZE / 2, rel=0.05)
            assert figures() == pytest.approx(alone, rel=0.02)
        assert alone[1] == pytest.approx(SIZE, rel=0.01)

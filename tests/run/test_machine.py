"""What a result records of where it ran."""

import subprocess
from pathlib import Path

from loaderbench.run.machine import current_commit


def test_an_edited_file_marks_the_commit_and_a_tag_does_not_replace_it():
    Path("train.py").write_text("1")
    git = "git -c user.name=t -c user.email=t@t"
    script = f"git init -q && git add . && {git} commit -qm t && {git} tag -am v1 v1"
    subprocess.run(script, shell=True, check=True)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)[:10]
    assert current_commit() == head
    Path("train.py").write_text("2")
    assert current_commit() == f"{head}-dirty"

"""The files in examples/, which users copy."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from loaderbench.run.request import make_request
from loaderbench.specs import parse_list

EXAMPLES = Path(__file__).parents[1] / "examples"
WORKFLOW = EXAMPLES / "github-actions.yml"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_workflow():
    linted = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout, linted.stderr) == (0, "", "")


def test_the_workflow_puts_no_expression_into_a_script():
    scripts = re.findall(r"^ {8}run: (.*(?:\n {10}.*)*)", WORKFLOW.read_text(), re.MULTILINE)
    assert len(scripts) == WORKFLOW.read_text().count(" run: ")
    assert [script for script in scripts if "${{" in script] == []


def test_the_config_asks_for_ten_throughput_rounds_of_a_pipeline_and_a_loader():
    request = make_request({"config": EXAMPLES / "loaderbench.toml"})
    assert (request.measure, request.step, request.device) == ("throughput", "none", "cpu")
    assert request.repeats == 10
    assert [(spec.name, spec.options) for spec in parse_list(request.loaders)] == [
        ("train.py:make_loader", {}),
        ("torch", {"workers": "2"}),
    ]

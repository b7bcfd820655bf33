"""The commands and links in the README and in docs/."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
from driving import CHECKOUT, run, scanned

from loaderbench import plugins, specs
from loaderbench.cli.grouped_help import TOPICS
from loaderbench.cli.main import app
from loaderbench.run.request import make_request
from loaderbench.storage.address import parse_bucket

PAGES = [
    *CHECKOUT.glob("*.md"),
    *CHECKOUT.glob("docs/*.md"),
    CHECKOUT / "results/published/README.md",
]
COMMANDS = typer.main.get_command(app).commands


def commands_in(page):
    """Those in blocks, and those in running text that give an option."""
    text = page.read_text().replace("\\\n", " ").replace("\\|", "|")
    found = re.findall(r"^loaderbench (.+)", "\n".join(text.split("```")[1::2]), re.MULTILINE)
    inline = re.findall(r"`loaderbench ([a-z][^`]*)`", text)
    found += (line for line in inline if " --" in line or page.name == "README.md")
    return [
        shlex.split(line.replace("…", ""), comments=True) for line in found if " [--" not in line
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_command_is_accepted_with_its_options_and_specs(page):
    for name, *words in commands_in(page):
        if "--help" in words or "WORKLOAD" in words:
            continue
        given = COMMANDS[name].make_context(name, words).params
        if name not in ("compare", "tune", "audit") or given.get("resume"):
            continue
        given = {n: v for n, v in given.items() if n not in ("as_json", "config")}
        request = make_request(given | {"tune": True} if name == "tune" else given)
        assert request.storage is None or parse_bucket(request.storage)
        named = [
            (plugins.make_loader, request.loaders or ""),
            (plugins.make_workload, request.workload),
        ]
        for make, text in named:
            for spec in (spec for spec in specs.parse_list(text) if ".py:" not in spec.name):
                spec.options.pop("python", None)
                make(spec)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
            link
        )


def test_the_help_of_compare_lists_every_option_once():
    listed = " ".join(TOPICS.values()).split()
    assert sorted(listed) == sorted(
        ["help", *(option.name for option in COMMANDS["compare"].params)]
    )


SHORTER = {
    "compare": "--loaders torch --data photos --repeats 3 --window 0.3",
    "check": "--tolerance 50%",  # So short a run is too noisy to rule out less.
    "tune": "--loaders torch --repeats 1 --window 0.3 --budget 3",
}


@pytest.mark.extra
def test_the_readmes_commands_run(s3, monkeypatch):
    """As they stand, but with one loader, short windows and few photos."""
    data = scanned("synthetic[samples=600,classes=3,width=80,height=64]")[0]
    for sample in data:
        Path(f"photos/{sample['label']}").mkdir(parents=True, exist_ok=True)
        Path(f"photos/{sample['label']}/{sample['id']}.jpg").write_bytes(sample["image"])
    example = (CHECKOUT / "examples/my_loader.py").read_text()
    Path("mine.py").write_text(example.replace("Packed", "Mine"))
    Path("LOG").write_text("epoch,hours,top1Accuracy\n1,0.1,90\n2,0.2,94.5\n")
    for name, value in s3.variables.items():
        monkeypatch.setenv(name, value)
    for name, *words in commands_in(CHECKOUT / "README.md"):
        if name == "check":
            shutil.copytree("new", "old")
        words = [
            w.replace("RESULT", "new").replace("s3://bucket", f"s3://{s3.bucket}") for w in words
        ]
        assert run(name, *words, *SHORTER.get(name, "").split()).stdout

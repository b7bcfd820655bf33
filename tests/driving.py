"""Running loaderbench as its users do, on small data."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import loaderbench
from loaderbench import plugins, specs
from loaderbench.contracts import Source
from loaderbench.data.cache import Cache
from loaderbench.data.labelled import read_labelled_images
from loaderbench.dataset import Dataset

CHECKOUT = Path(__file__).parent.parent
SHARED_DATA = CHECKOUT.parent / "shared/data"
COMMAND = [sys.executable, "-P", "-m", "loaderbench"]
SMALL = "synthetic[samples=321,classes=3,width=120,height=96]"  # the last batch of 32 holds one
QUICK = {
    "data": SMALL,
    "step": "none",
    "repeats": 1,
    "window": 0.2,
    "audit": False,
    "device": "cpu",
}
QUICK_FLAGS = [
    "--data",
    SMALL,
    "--step",
    "none",
    "--window",
    "0.2",
    "--no-audit",
    "--device",
    "cpu",
]


def planted(file, name):
    return f"{Path(__file__).parent / 'planted' / file}.py:{name}"


def run(*words, status=0, before=(), **options):
    done = subprocess.run(
        [*before, *COMMAND, *map(str, words)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def launcher(*words, **variables):
    """One node's `compare`, marked so that whatever it leaves behind can be found."""
    marked = os.environ | variables | {"LAUNCHED_IN": os.getcwd()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, "compare", *map(str, words)], env=marked, **pipes)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run_json(*words, **options):
    return json.loads(run(*words, "--json", **options).stdout)


def quick(*loaders, **options):
    return loaderbench.compare(loaders, **QUICK | options)


def scanned(location, split="train"):
    folder, facts = read_labelled_images(
        Source(str(location), None, 0, Cache.at(None), lambda _: None)
    )
    return Dataset.load(folder / split), folder, facts


def each(texts):
    """Parameters of a test. Those beyond the core libraries are left to `make test-all`."""
    extra = set(plugins.registered("loader")) - set(plugins.CORE_LOADERS)
    return [pytest.param(s, marks=[pytest.mark.extra] * (name_in(s) in extra)) for s in texts]


def name_in(spec):
    return spec.partition("[")[0]


def python_of(spec):
    """The interpreter of a library that has an environment of its own."""
    python = CHECKOUT / ".venvs" / name_in(spec) / "bin/python"
    return str(python) if python.exists() else None


def require_loader(spec):
    """The spec as the command takes it here, where its library is installed."""
    if python := python_of(spec):
        return specs.make(name_in(spec), specs.parse(spec).options | {"python": python}).text
    if plugins.missing(plugins.find_loader(name_in(spec))):
        pytest.skip(f"{name_in(spec)} is not installed")
    return spec


def require_shared(name):
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return SHARED_DATA / name


def require_namespace(*flags):
    """The words that run a command in a namespace of its own."""
    words = ["unshare", "--map-root-user", *flags]
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("this kernel does not let users make namespaces")
    return words


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value

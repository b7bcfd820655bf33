"""What a result records of where it ran."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

from loaderbench.errors import UsageError
from loaderbench.host import usable_cores, usable_memory_bytes
from loaderbench.jobs.launch import launch
from loaderbench.records import Machine
from loaderbench.run.describe import CountGpus
from loaderbench.run.gpu import gpu_name


def describe_machine(device: str, nproc: int = 1) -> Machine:
    """Its `gpu` is set only if the run will use one."""
    gpu = gpu_name() if device != "cpu" else None
    if device == "cuda" and not gpu:
        raise UsageError('--device cuda: NVIDIA\'s driver shows no GPU. Run "loaderbench doctor".')
    if gpu and not (count := launch(CountGpus())):
        gpu = None
    if gpu and count < nproc:
        raise UsageError(
            f"--nproc {nproc} needs a GPU for each rank, and this machine has {count}. "
            "Lower it, or use --device cpu."
        )
    if device == "cuda" and not gpu:
        raise UsageError('--device cuda: torch cannot use the GPU. Run "loaderbench doctor".')
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return Machine(
        cpu=model[1].strip() if model else platform.machine(),
        cores=usable_cores(),
        memory_bytes=usable_memory_bytes(),
        gpu=gpu,
        system=f"{platform.system()} {platform.release().split('-')[0]} {platform.machine()}",
        # On the CPU the model and the loader's workers share the cores.
        model_threads=1 if gpu else max(1, usable_cores() // (2 * nproc)),
    )


def current_commit() -> str | None:
    """Of the repository in the working folder, for a history. Edits to it add "-dirty"."""
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=10", "--exclude=*"]
    git = subprocess.run(command, capture_output=True, text=True)
    return git.stdout.strip() if git.returncode == 0 else None

"""A Ray instance of this process's own, which listens and talks on loopback alone."""

import os
import secrets
import site
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

VARIABLES = {
    # Despite its name, on any system: use 127.0.0.1, and open no socket to 8.8.8.8 to find an IP.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Without a token, any user of the machine could run code in the instance.
    "RAY_AUTH_MODE": "token",
}
SETTINGS = {
    "worker_niceness": 0,  # as every other library's workers have
    # These feed only the dashboard.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
}
JOIN_S = 30


def import_ray() -> None:
    """Ray reads its variables as it is imported."""
    os.environ.update(VARIABLES)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    from ray._private import ray_constants

    if ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError(
            "Ray was imported earlier, and would listen on the network. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0, or import it after this loader has started."
        )


@contextmanager
def private_instance(scratch: Path, cpus: int, store_bytes: int) -> Iterator[None]:
    import_ray()
    import ray

    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-", dir=scratch))
        # Even with statistics off, Ray asks three clouds' metadata servers where it is running,
        # unless this file in the home folder tells it.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        # A socket's path may have 107 bytes, of which Ray's own names take 65.
        descriptor = os.open(home, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        with patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                resources={"TPU": 0},  # Finding one, it would ask a metadata server about it.
                object_store_memory=store_bytes,
                include_dashboard=False,
                _temp_dir=f"/proc/{os.getpid()}/fd/{descriptor}",
                _system_config=dict(SETTINGS),
            )
        stack.callback(ray.shutdown, wait_for_processes=True)
        stack.callback(_join_readers)
        yield


def _join_readers() -> None:
    """Ray Data does not wait for them, and one that outlives the instance kills the process."""
    for thread in threading.enumerate():
        if thread.name.startswith(("iter_threaded", "Prefetcher", "StreamingExecutor")):
            thread.join(JOIN_S)

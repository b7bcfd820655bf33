"""What a trial takes for S3: a read-only door to the bucket on loopback, which counts and delays.

So every library is measured by one meter, gets the same retries, and never holds the real keys.
"""

import contextlib
import os
import resource
import secrets
import socket
import subprocess
import sys
import threading
from typing import NamedTuple, Self

import msgspec
import psutil
from msgspec.structs import replace

from loaderbench.errors import UsageError
from loaderbench.host import usable_cores
from loaderbench.storage.account import open_bucket
from loaderbench.storage.address import Bucket
from loaderbench.storage.counters import Counters, Orders

CORES_A_PROCESS = 3
MAX_PROCESSES = 32
RENEW_KEYS_S = 60.0

_WITHHELD = ("AWS_", "S3_", "BOTO_", "FSSPEC_S3")
_PROXIES = ("http_proxy", "all_proxy")


class Totals(NamedTuple):
    size_bytes: int
    requests: int
    cpu_s: float


class Gateway:
    variables: dict[str, str]  # the whole environment for a trial

    def __init__(self, bucket: Bucket) -> None:
        self.processes = max(1, min(MAX_PROCESSES, usable_cores() // CORES_A_PROCESS))
        self._bucket = bucket
        self._children: list[subprocess.Popen[bytes]] = []
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        bucket = self._bucket
        self._account = account = open_bucket(bucket.name, bucket.own_prefix)
        with contextlib.ExitStack() as stack, contextlib.ExitStack() as opened:
            # A socket each, on one port, so that the kernel spreads connections evenly.
            listeners, port = [], 0
            for _ in range(self.processes):
                listener = socket.create_server(("127.0.0.1", port), reuse_port=self.processes > 1)
                listeners.append(opened.enter_context(listener).fileno())
                port = listener.getsockname()[1]
            counters = Counters.create(self.processes)
            stack.callback(os.close, counters)
            self._counters = Counters(counters)
            first = Orders(
                listener=listeners[0],
                counters=counters,
                slot=0,
                access_key=secrets.token_hex(16).upper(),
                bucket=bucket.name,
                own_prefix=bucket.own_prefix,
                latency_s=bucket.latency_ms / 1000,
                bytes_per_s=bucket.mb_per_s and bucket.mb_per_s * 1e6,
                endpoint=account.endpoint,
                region=account.region,
                ca_bundle=account.ca_bundle,
                proxy=account.proxy,
                keys=account.keys(),
            )
            self._orders = [replace(first, listener=fd, slot=n) for n, fd in enumerate(listeners)]
            self.variables = _variables(port, first)
            stack.callback(self._end_children)
            self._start_children()
            renewal = threading.Thread(target=self._renew_keys, daemon=True)
            renewal.start()
            stack.callback(renewal.join)
            stack.callback(self._closing.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def totals(self) -> Totals:
        """What the bucket has sent and would bill for, and the CPU time of passing it on."""
        cpu_s = sum(sum(meter.cpu_times()[:2]) for meter in self._meters)
        return Totals(*self._counters.totals(), cpu_s)

    def _start_children(self) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        for orders in self._orders:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "loaderbench.storage.relay"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self.variables,
                pass_fds=(orders.listener, orders.counters),
                start_new_session=True,  # Ctrl-C is for loaderbench, which then ends this.
            )
            self._children.append(child)
            resource.prlimit(child.pid, resource.RLIMIT_NOFILE, (most_files, most_files))
        self._meters = [psutil.Process(child.pid) for child in self._children]
        self._send_orders()
        if not all(child.stdout and child.stdout.read(1) for child in self._children):
            raise RuntimeError("The gateway to the bucket did not start.")

    def _send_orders(self) -> None:
        keys = self._account.keys()
        for orders, child in zip(self._orders, self._children, strict=True):
            if child.stdin:
                child.stdin.write(msgspec.json.encode(replace(orders, keys=keys)) + b"\n")

    def _renew_keys(self) -> None:
        while not self._closing.wait(RENEW_KEYS_S):
            with contextlib.suppress(UsageError, OSError):  # Reads then fail, and say why.
                self._send_orders()

    def _end_children(self) -> None:
        for child in self._children:
            with child:
                child.kill()


def _variables(port: int, orders: Orders) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_WITHHELD) and name.lower() not in _PROXIES
    }
    url, region = f"http://127.0.0.1:{port}", orders.region
    return kept | {
        "AWS_ACCESS_KEY_ID": orders.access_key,
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
        "AWS_ENDPOINT_URL": url,
        "AWS_ENDPOINT_URL_S3": url,
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ALLOW_HTTP": "true",  # obstore
        "S3_ENDPOINT_URL": url,  # Mosaic, s5cmd
        "S3_ENDPOINT": url,  # TensorFlow
        "S3_USE_HTTPS": "0",
    }

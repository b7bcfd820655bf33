"""A real S3 server on loopback, with one bucket: a context manager, and a fixture."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import pytest

MINIO = shutil.which("minio") or shutil.which(Path(__file__).parents[1] / ".venv/minio/bin/minio")
ABSENT = "MinIO is neither on PATH nor in .venv/minio (conda-forge has it as minio-server)"


@dataclass(frozen=True)
class Server:
    port: int
    access_key: str
    secret_key: str
    bucket: str = "bucket"

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def variables(self):
        """What to add to the environment of a client."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def client(self):
        """A boto3 client with the right to do anything."""
        import boto3
        from botocore.config import Config

        session = boto3.Session(self.access_key, self.secret_key, region_name="us-east-1")
        return session.client("s3", endpoint_url=self.endpoint, config=Config(proxies={}))

    def put(self, folder, prefix):
        """Copy a folder's files into the bucket, and return their location there."""
        client = self.client()
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            key = f"{prefix}/{file.relative_to(folder)}"
            client.put_object(Bucket=self.bucket, Key=key, Body=file.read_bytes())
        return f"s3://{self.bucket}/{prefix}"


@contextlib.contextmanager
def running(settings=None):
    """`settings` are further variables for MinIO."""
    if not MINIO:
        raise FileNotFoundError(ABSENT)
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = Server(free.getsockname()[1], secrets.token_hex(10), secrets.token_hex(20))
    with tempfile.TemporaryDirectory(prefix="minio-") as home:
        Path(home, "data", server.bucket).mkdir(parents=True)
        variables = {
            "HOME": home,
            "PATH": os.defpath,
            "MINIO_ROOT_USER": server.access_key,
            "MINIO_ROOT_PASSWORD": server.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            "MINIO_API_ODIRECT": "off",  # Served from memory, as a local copy is.
        }
        address = f"127.0.0.1:{server.port}"
        # setpriv ends the server even if this process is killed.
        command = ["setpriv", "--pdeathsig", "KILL", MINIO, "server", "--quiet"]
        process = subprocess.Popen(
            [*command, "--address", address, f"{home}/data"],
            env=variables | (settings or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        try:
            _wait_for(server, process)
            yield server
        finally:
            process.kill()
            process.wait()


def _wait_for(server, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        connection = HTTPConnection("127.0.0.1", server.port, timeout=5)
        with contextlib.suppress(OSError), contextlib.closing(connection):
            connection.request("GET", "/minio/health/cluster")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.05)
    raise RuntimeError(f"MinIO did not start; its exit status is {process.returncode}")


def client_of(door, access_key=None):
    """A gateway's client. It does not retry, so whatever it survives is the gateway's doing."""
    import boto3
    from botocore.config import Config

    given = door.variables
    keys = (access_key or given["AWS_ACCESS_KEY_ID"], given["AWS_SECRET_ACCESS_KEY"])
    config = Config(retries={"total_max_attempts": 1}, proxies={})
    return boto3.Session(*keys).client("s3", endpoint_url=given["AWS_ENDPOINT_URL"], config=config)


def get(client, key, **more):
    return client.get_object(Bucket="bucket", Key=key, **more)["Body"].read()


@pytest.fixture(scope="session")
def s3():
    if not MINIO:
        pytest.skip(ABSENT)
    with running() as server:
        yield server

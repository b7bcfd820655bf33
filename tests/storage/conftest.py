"""A proxy in front of MinIO that notes every request, and fails those that it is told to."""

import contextlib
import os
import random
import threading
import uuid
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loaderbench.storage.address import parse_bucket


class Faulty(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        """A fault is "503", "drop" before the answer, "cut" within it, or a function to call."""
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.asked.append((self.command, self.path))
        fault = proxy.fault(self.command, self.path)
        if fault == "503":
            return self.send_error(503)
        self.close_connection = bool(fault)
        if fault == "drop":
            return None
        with contextlib.closing(HTTPConnection("127.0.0.1", proxy.minio_port)) as minio:
            minio.request(self.command, self.path, body, dict(self.headers))
            answer = minio.getresponse()
            content = answer.read()
        if callable(fault):
            fault()
        self.send_response_only(answer.status)
        # AWS sends listings and errors in chunks.
        chunked = content.startswith(b"<?xml")
        for name, value in answer.getheaders():
            if not (chunked and name.lower() in ("content-length", "transfer-encoding")):
                self.send_header(name, value)
        sent = content[: len(content) // 2] if fault else content
        proxy.answered.append(len(sent))
        if chunked:
            self.send_header("Transfer-Encoding", "chunked")
            sent = b"%x\r\n%s\r\n" % (len(sent), sent) + (b"" if fault else b"0\r\n\r\n")
        self.end_headers()
        return self.wfile.write(sent)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *arguments):
        pass


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, minio_port):
        super().__init__(("127.0.0.1", 0), Faulty)
        self.minio_port, self.asked, self.answered, self.faults = minio_port, [], [], []

    def fault(self, method, path):
        return self.faults.pop(0) if self.faults else None

    def handle_error(self, *arguments):
        """Clients hang up on purpose."""


@pytest.fixture
def aws(s3, monkeypatch):
    """The variables of MinIO, and no others. Returns a function that changes some."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)

    change(**{name: None for name in os.environ if name.startswith("AWS_")})
    change(**s3.variables)
    return change


@pytest.fixture
def proxy(s3, aws):
    with Proxy(s3.port) as server:
        aws(AWS_ENDPOINT_URL_S3=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def bucket(aws):
    return parse_bucket(f"s3://bucket/{uuid.uuid4().hex}/mine")


@pytest.fixture
def files(tmp_path):
    """A folder with awkward names and sizes, and its contents by name."""
    sizes = {"a b+é%20&.jpg": 50_000, "deep/er/empty": 0, "one": 1, "shard.tar": 600_000}
    contents = {name: random.Random(name).randbytes(size) for name, size in sizes.items()}
    for name, content in contents.items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(content)
    return tmp_path / "copy", contents

"""Requests to one bucket: kept-alive connections, retries, and bodies that resume."""

import contextlib
import io
import random
import re
import socket
import ssl
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self
from urllib.parse import urlsplit

from loaderbench.storage.signing import Endpoint, Keys, request_head
from loaderbench.storage.wire import Wire, number

PIECE_BYTES = 2**18  # of a body, in one read
PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)  # between attempts that get nowhere
CONNECT_TIMEOUT_S = 5.0
SILENCE_TIMEOUT_S = 30.0
RETRIED = {408, 429, 500, 502, 503, 504}
NOTHING: Mapping[str, str] = MappingProxyType({})


class Refused(OSError):
    """An error from the server. Of its body only the code is kept, since the rest repeats keys."""

    def __init__(self, name: str, status: int, body: bytes) -> None:
        code = re.search(rb"<Code>([\w.]{1,60})</Code>", body)
        self.status, self.code = status, code[1].decode() if code else ""
        super().__init__(f"the server answered {status} {self.code}".strip() + _about(name))

    def __reduce__(self) -> tuple[Any, ...]:
        return OSError, self.args  # for libraries that pickle a worker's error


class Session:
    """For any number of threads, but one process."""

    def __init__(
        self,
        endpoint: Endpoint,
        keys: Callable[[], Keys | None],
        billed: Callable[[], None] = lambda: None,
    ) -> None:
        self.endpoint, self.keys, self.billed = endpoint, keys, billed
        self.pauses_s: tuple[float, ...] = PAUSES_S
        self.idle: list[Wire] = []

    def __del__(self) -> None:
        while self.idle:
            self.idle.pop().close()

    def send(
        self,
        method: str,
        name: str,
        query: Mapping[str, str] = NOTHING,
        headers: Mapping[str, str] = NOTHING,
        body: bytes = b"",
    ) -> "Reply":
        """Returns without waiting for the answer, so one thread can have many under way."""
        if method in ("PUT", "POST"):
            headers = {**headers, "content-length": str(len(body))}
        return Reply(self, method, name, query, headers, body)

    def connect(self) -> Wire:
        address = urlsplit(f"//{self.endpoint.host}")
        port = address.port or (443 if self.endpoint.tls else 80)
        connected = socket.create_connection((address.hostname, port), CONNECT_TIMEOUT_S)
        if self.endpoint.tls:
            connected = self._tls.wrap_socket(connected, server_hostname=address.hostname)
        connected.settimeout(SILENCE_TIMEOUT_S)
        return Wire(connected)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.endpoint.ca_bundle)


class Reply(io.RawIOBase):
    """An answer, as a file. Reading gives the whole of a successful body, or raises OSError.

    After `wait`, an object's bytes are still to be read, `left` of them. Anything else, such as a
    listing or an error, is whole in `document`.
    """

    def __init__(
        self,
        session: Session,
        method: str,
        name: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
    ) -> None:
        self.status, self.left, self.document = 0, 0, b""
        self.headers: dict[str, str] = {}
        self._session, self._method, self._name = session, method, name
        self._query, self._asked, self._body = query, headers, body
        self._wire: Wire | None = None
        self._reused = False
        self._failures = 0
        with contextlib.suppress(OSError):  # `wait` tries again.
            self._send()

    def wait(self) -> Self:
        if not self.status:
            self.status, self.headers = self._answer()
        return self

    def check(self) -> Self:
        if self.wait().status >= 300:
            raise self.error()
        return self

    def error(self) -> Refused:
        return Refused(self._name, self.status, self.document)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.check()
        while self.left and len(buffer):
            try:
                if self._wire is None:
                    raise ConnectionError("the connection was closed")
                if not (count := self._wire.reader.readinto1(memoryview(buffer)[: self.left])):
                    raise ConnectionError("the connection was closed")
            except OSError as error:
                self._resume(error)
                continue
            self._failures = 0
            self.left -= count
            if not self.left:
                self._release(self.headers)
            return count
        return 0

    def readall(self) -> bytes:
        data = bytearray(self.check().left)
        view = memoryview(data)
        while self.left:
            view = view[self.readinto(view) :]
        return bytes(data)

    def close(self) -> None:
        self._drop()
        super().close()

    def _send(self) -> Wire:
        session = self._session
        head = request_head(
            session.endpoint, session.keys(), self._method, self._name, self._query, self._asked
        )
        try:
            wire, self._reused = session.idle.pop(), True
        except IndexError:
            self._reused = False
            wire = session.connect()
        try:
            wire.socket.sendall(head)
            # In pieces, since the timeout of `sendall` is on the whole.
            for start in range(0, len(self._body), 2**16):
                wire.socket.sendall(memoryview(self._body)[start : start + 2**16])
        except OSError:
            wire.close()
            raise
        self._wire = wire
        return wire

    def _answer(self) -> tuple[int, dict[str, str]]:
        while True:
            try:
                status, headers = self._receive(self._wire or self._send())
            except ssl.SSLCertVerificationError:
                raise
            except OSError as error:
                self._drop()
                # Servers close connections that have been idle, which is no failure.
                if not self._reused or isinstance(error, TimeoutError):
                    self._pause_or_raise(error)
                continue
            if status not in RETRIED or not self._pause():
                return status, headers

    def _receive(self, wire: Wire) -> tuple[int, dict[str, str]]:
        line, headers = wire.read_head()
        self._reused = False
        status = number(line[9:12])
        if status < 500:
            self._session.billed()
        if self._method == "HEAD" or status in (204, 304):
            self.document = b""
        elif self._method == "GET" and self._name and status < 300:
            self.left = number(headers.get("content-length", ""))
            if self.left:
                return status, headers
        else:
            self.document = wire.read_body(headers)
        self._release(headers)
        return status, headers

    def _resume(self, error: OSError) -> None:
        """Ask for the rest, and make sure that it is the rest of the same object."""
        self._drop()
        self._pause_or_raise(error)
        whole = f"bytes 0-{number(self.headers['content-length']) - 1}/"
        end = number(self.headers.get("content-range", whole).partition("-")[2].partition("/")[0])
        left, etag = self.left, self.headers.get("etag", "")
        span = f"{end + 1 - left}-{end}"
        self._query, self._asked = NOTHING, {"range": f"bytes={span}", "if-match": etag}
        try:
            status, headers = self._answer()
            if status >= 300:
                raise Refused(self._name, status, self.document)
            same = headers.get("etag") == etag and self.left == left
            if not same or not headers.get("content-range", "").startswith(f"bytes {span}/"):
                raise ConnectionError(f"the server did not resume{_about(self._name)}")
        except OSError:
            self._drop()
            self.left = left  # or the next read would look like the end
            raise

    def _pause(self) -> bool:
        """Wait before another attempt, if one is allowed."""
        if self._failures >= len(self._session.pauses_s):
            return False
        time.sleep(self._session.pauses_s[self._failures] * _JITTER.uniform(0.5, 1.5))
        self._failures += 1
        return True

    def _pause_or_raise(self, error: OSError) -> None:
        if not self._pause():
            cause = f"{error.strerror or error}{_about(self._name)}"
            raise ConnectionError(f"{cause}, in {self._failures + 1} attempts") from None

    def _release(self, headers: dict[str, str]) -> None:
        if self._wire and headers.get("connection") != "close":
            self._session.idle.append(self._wire)
            self._wire = None
        self._drop()

    def _drop(self) -> None:
        if self._wire:
            self._wire.close()
            self._wire = None


_JITTER = random.SystemRandom()  # The global generator is the augmentation's.


def _about(name: str) -> str:
    return f" for {name}" if name else ""

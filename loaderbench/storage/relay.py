"""One process of the gateway: it passes the trial's reads on to the bucket, and counts them.

Its orders arrive on standard input, a line of JSON each, and it ends when that closes.
"""

import contextlib
import fcntl
import mmap
import os
import socket
import struct
import sys
import threading
import time
from collections.abc import Mapping
from typing import NamedTuple, NoReturn
from urllib.parse import parse_qsl, unquote

import msgspec

from loaderbench.storage.session import PIECE_BYTES, Reply, Session
from loaderbench.storage.signing import Endpoint, Keys, is_plain
from loaderbench.storage.wire import Wire

# The cap makes up for sleeps that end late, but saves up no more than this for a burst.
CAP_SLACK_S = 0.01

_ASKED = ("range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since")
_ANSWERED = (
    "etag",
    "last-modified",
    "content-type",
    "content-range",
    "accept-ranges",
    "date",
    "x-amz-bucket-region",
)
_LISTING = {
    "list-type",
    "prefix",
    "delimiter",
    "max-keys",
    "marker",
    "start-after",
    "continuation-token",
    "encoding-type",
    "fetch-owner",
}
_SIGNATURE = ("x-amz-", "x-id", "awsaccesskeyid", "signature", "expires")


class Orders(NamedTuple):
    listener: int  # file descriptors
    counters: int
    slot: int
    access_key: str
    bucket: str
    own_prefix: str
    latency_s: float
    bytes_per_s: float | None
    endpoint: Endpoint
    keys: Keys | None


class Counters:
    """Shared memory: when the capped line is next free, then each process's bytes and requests."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        memory = memoryview(mmap.mmap(descriptor, 0))
        self._free_at, self._counts = memory[:8].cast("d"), memory[8:].cast("q")
        self._lock = threading.Lock()

    @staticmethod
    def create(slots: int) -> int:
        descriptor = os.memfd_create("loaderbench-gateway")
        os.ftruncate(descriptor, 8 + 16 * slots)
        return descriptor

    def add(self, slot: int, size_bytes: int, requests: int) -> None:
        with self._lock:
            self._counts[2 * slot] += size_bytes
            self._counts[2 * slot + 1] += requests

    def totals(self) -> tuple[int, int]:
        return sum(self._counts[::2]), sum(self._counts[1::2])

    def queue_for(self, duration_s: float) -> None:
        """Wait for the line, which all processes share, and then for the time on it."""
        with self._lock:
            fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
            now = time.monotonic()
            due = self._free_at[0] = max(self._free_at[0], now - CAP_SLACK_S) + duration_s
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN)
        if due > now:
            time.sleep(due - now)


class Relay:
    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self._counters = Counters(orders.counters)
        self._session = Session(
            orders.endpoint, lambda: self.orders.keys, lambda: self._counters.add(orders.slot, 0, 1)
        )
        # Under a cap, pieces are small enough for connections to take turns.
        self._piece_bytes = int(min(PIECE_BYTES, max(4096, (orders.bytes_per_s or 1e12) / 100)))
        self._pieces: list[memoryview] = []

    def accept(self) -> NoReturn:
        listener = socket.socket(fileno=self.orders.listener)
        while True:
            try:
                connected, _ = listener.accept()
            except OSError:  # No descriptor is free until another connection closes.
                time.sleep(0.01)
                continue
            threading.Thread(target=self._serve, args=(connected,), daemon=True).start()

    def _serve(self, connected: socket.socket) -> None:
        with contextlib.closing(Wire(connected)) as wire:
            try:
                while self._answer(wire):
                    pass
            except OSError:
                # A reset, which no library can take for the end of a body.
                connected.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _answer(self, wire: Wire) -> bool:
        """Serve one request. Returns whether the connection can take another."""
        line, headers = wire.read_head()
        method, _, target = line.rpartition(" ")[0].partition(" ")
        try:
            name, query = self._permitted(method, target, headers)
        except PermissionError as refusal:
            _send_error(wire, method, 403, "AccessDenied", str(refusal))
            return False
        if self.orders.latency_s:
            time.sleep(self.orders.latency_s)
        asked = {key: headers[key] for key in _ASKED if headers.get(key, "\0").isprintable()}
        with self._session.send(method, name, query, asked) as reply:
            try:
                reply.wait()
            except OSError as error:
                _send_error(wire, method, 503, "ServiceUnavailable", f"The bucket failed: {error}")
                return False
            if reply.status < 300 or reply.status == 304:
                self._pass_on(reply, wire, method)
            else:
                # The server's own words may repeat the real access key.
                code = reply.error().code or "Error"
                wire.socket.sendall(_error(method, reply.status, code, "The bucket said so.", ""))
        return line.endswith("1.1") and headers.get("connection", "").lower() != "close"

    def _permitted(
        self, method: str, target: str, headers: Mapping[str, str]
    ) -> tuple[str, dict[str, str]]:
        """The object's name, or none for the bucket, and the query to pass on."""
        orders = self.orders
        path, _, asked = target.partition("?")
        if orders.access_key not in headers.get("authorization", asked):
            raise PermissionError("This gateway serves only the trial that it was started for.")
        if method not in ("GET", "HEAD") or headers.get("content-length", "0") != "0":
            raise PermissionError("This gateway is read-only.")
        pairs = parse_qsl(asked, keep_blank_values=True) if asked else []
        query = {key: text for key, text in pairs if not key.lower().startswith(_SIGNATURE)}
        bucket, _, name = unquote(path).removeprefix("/").partition("/")
        if name:
            allowed = not query and self._is_own(name)
        elif method == "HEAD" or "location" in query:  # Some libraries first look at the bucket.
            allowed = query.keys() <= {"location"}
        else:
            allowed = query.keys() <= _LISTING and self._is_own(query.get("prefix", ""))
        if bucket != orders.bucket or not allowed:
            own = f"s3://{orders.bucket}/{orders.own_prefix}"
            raise PermissionError(f"This gateway only lists and reads objects under {own}")
        return name, query

    def _is_own(self, name: str) -> bool:
        return name.startswith(self.orders.own_prefix) and is_plain(name.removesuffix("/"))

    def _pass_on(self, reply: Reply, wire: Wire, method: str) -> None:
        size = reply.left or len(reply.document)
        length = reply.headers.get("content-length", "0") if method == "HEAD" else size
        kept = "".join([f"{k}: {reply.headers[k]}\r\n" for k in _ANSWERED if k in reply.headers])
        head = f"HTTP/1.1 {reply.status} OK\r\ncontent-length: {length}\r\n{kept}\r\n"
        if not reply.left:
            self._count(size)
            wire.socket.sendall(head.encode("latin-1") + reply.document)
            return
        # The head goes out with the first piece, which spares both ends a wake-up.
        wire.socket.sendall(head.encode("latin-1"), socket.MSG_MORE)
        try:
            piece = self._pieces.pop()
        except IndexError:
            piece = memoryview(bytearray(self._piece_bytes))
        while count := reply.readinto(piece):
            self._count(count)
            wire.socket.sendall(piece[:count])
        self._pieces.append(piece)

    def _count(self, size_bytes: int) -> None:
        self._counters.add(self.orders.slot, size_bytes, 0)
        if self.orders.bytes_per_s:
            self._counters.queue_for(size_bytes / self.orders.bytes_per_s)


def _error(method: str, status: int, code: str, message: str, headers: str) -> bytes:
    text = message.replace("&", "&amp;").replace("<", "&lt;")
    body = f"<Error><Code>{code}</Code><Message>{text}</Message></Error>".encode()
    head = f"HTTP/1.1 {status} {code}\r\ncontent-type: application/xml\r\n{headers}"
    head += f"content-length: {len(body)}\r\n\r\n"
    return head.encode() + (b"" if method == "HEAD" else body)


def _send_error(wire: Wire, method: str, status: int, code: str, message: str) -> None:
    """Ends the connection, since a refused request may have a body on its way."""
    wire.socket.sendall(_error(method, status, code, message, "connection: close\r\n"))
    wire.socket.shutdown(socket.SHUT_WR)
    wire.socket.settimeout(1)
    while wire.socket.recv(2**16):  # Closing on unread bytes would discard the answer.
        pass


def main() -> None:
    decode = msgspec.json.Decoder(Orders).decode
    relay = Relay(decode(sys.stdin.buffer.readline()))
    threading.Thread(target=relay.accept, daemon=True).start()
    os.write(1, b"ready")
    for line in sys.stdin.buffer:
        relay.orders = decode(line)


if __name__ == "__main__":
    main()

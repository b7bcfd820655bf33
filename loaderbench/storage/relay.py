"""One process of the gateway: it passes the trial's reads on to the bucket, and counts them.

Its orders arrive on standard input, a line of JSON each, and it ends when that closes.
"""

import asyncio
import gc
import os
import random
import socket
import ssl
import sys
from collections.abc import Iterator
from urllib.parse import quote, unquote
from xml.sax.saxutils import escape

import aiohttp
import msgspec
from aiohttp import web
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import ReadOnlyCredentials
from yarl import URL

from loaderbench.storage.counters import Counters, Orders
from loaderbench.storage.names import error_code, is_plain
from loaderbench.storage.transfer import PIECE_BYTES

PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)  # between attempts that get nowhere
RETRIED = {408, 429, 500, 502, 503, 504}

_ASKED = ("Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since")
_ANSWERED = (
    *("Content-Length", "Content-Range", "Content-Type", "Accept-Ranges"),
    *("ETag", "Last-Modified", "x-amz-bucket-region"),
)
_LISTING = {
    *("list-type", "prefix", "delimiter", "max-keys", "encoding-type", "fetch-owner"),
    *("marker", "start-after", "continuation-token"),
}
_SIGNATURE = ("x-amz-", "x-id", "awsaccesskeyid", "signature", "expires")
_LOST = (aiohttp.ClientError, TimeoutError)


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        text = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
        self.response = web.Response(status=status, text=text, content_type="application/xml")


class Relay:
    def __init__(self, orders: Orders, session: aiohttp.ClientSession) -> None:
        self.orders, self._session = orders, session
        self._counters = Counters(orders.counters)
        # Under a cap, pieces are small enough for connections to take turns.
        self._piece_bytes = int(min(PIECE_BYTES, max(4096, (orders.bytes_per_s or 1e12) / 100)))

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        response = web.StreamResponse()
        try:
            url, is_object = self._permitted(request)
            if self.orders.latency_s:
                await asyncio.sleep(self.orders.latency_s)
            await self._pass_on(request, response, url, is_object)
        except Refusal as refusal:
            if not response.prepared:
                refusal.response.force_close()  # A refused request may have a body on its way.
                return refusal.response
            if request.transport:  # short of its Content-Length, which every client reports
                request.transport.abort()
        except ConnectionError:
            pass  # The trial has hung up.
        return response

    def _permitted(self, request: web.BaseRequest) -> tuple[str, bool]:
        """The address to ask, and whether it is an object's."""
        orders = self.orders
        path, _, asked = request.raw_path.partition("?")
        if orders.access_key not in request.headers.get("Authorization", asked):
            raise Refusal(403, "AccessDenied", "This gateway serves only its own trial.")
        if request.method not in ("GET", "HEAD"):
            raise Refusal(403, "AccessDenied", "This gateway is read-only.")
        pairs = request.query.items() if asked else ()
        query = {key: text for key, text in pairs if not key.lower().startswith(_SIGNATURE)}
        bucket, _, name = unquote(path).removeprefix("/").partition("/")
        if name:
            allowed = not query and self._is_own(name)
        elif request.method == "HEAD" or "location" in query:  # Some first look at the bucket.
            allowed = query.keys() <= {"location"}
        else:
            allowed = query.keys() <= _LISTING and self._is_own(query.get("prefix", ""))
        if bucket != orders.bucket or not allowed:
            own = f"s3://{orders.bucket}/{orders.own_prefix}"
            raise Refusal(403, "AccessDenied", f"This gateway only lists and reads under {own}")
        url = f"{orders.endpoint}/{bucket}"
        if name:
            return f"{url}/{quote(name)}", True
        asked = "&".join(f"{key}={quote(text, safe='')}" for key, text in query.items())
        return f"{url}?{asked}".removesuffix("?"), False

    def _is_own(self, name: str) -> bool:
        return name.startswith(self.orders.own_prefix) and is_plain(name.removesuffix("/"))

    async def _pass_on(
        self, request: web.BaseRequest, response: web.StreamResponse, url: str, is_object: bool
    ) -> None:
        """Try until the whole answer has gone out. An object that is cut off is resumed."""
        asked = {key: request.headers[key] for key in _ASKED if key in request.headers}
        pauses, sent = iter(PAUSES_S), 0
        while True:
            try:
                async with await self._ask(request.method, url, asked) as answer:
                    await self._check(answer)
                    if response.prepared:
                        if not _continues(answer, response, asked):
                            raise Refusal(502, "BadGateway", "The bucket did not resume.")
                    elif is_object and answer.content_length is not None:
                        await _begin(request, response, answer)
                    else:
                        return await self._pass_whole(request, response, answer)
                    while piece := await answer.content.read(self._piece_bytes):
                        await self._count(len(piece))
                        await response.write(piece)
                        pauses, sent = iter(PAUSES_S), sent + len(piece)
                    return None
            except _LOST:
                if not request.transport or request.transport.is_closing():
                    return None
                await _pause(pauses)
                if response.prepared:
                    asked = _rest_of(response, sent)

    async def _ask(self, method: str, url: str, asked: dict[str, str]) -> aiohttp.ClientResponse:
        orders, request = self.orders, AWSRequest(method, url)
        S3SigV4Auth(ReadOnlyCredentials(*orders.keys), "s3", orders.region).add_auth(request)
        return await self._session.request(
            method,
            URL(url, encoded=True),
            headers=asked | dict(request.headers.raw_items()),
            allow_redirects=False,
        )

    async def _check(self, answer: aiohttp.ClientResponse) -> None:
        if answer.status < 500:  # A bucket does not bill its own failures.
            self._counters.add(self.orders.slot, 0, 1)
        if answer.status >= 300 and answer.status != 304:
            code = error_code((await answer.read()).decode("latin-1"))
            if answer.status in RETRIED:
                raise aiohttp.ClientError
            raise Refusal(answer.status, code or "Error", "The bucket refused this request.")

    async def _pass_whole(
        self, request: web.BaseRequest, response: web.StreamResponse, answer: aiohttp.ClientResponse
    ) -> None:
        """A listing cannot be resumed."""
        body = await answer.read()
        await self._count(len(body))
        response.content_length = len(body)
        await _begin(request, response, answer)
        await response.write(body)

    async def _count(self, size_bytes: int) -> None:
        self._counters.add(self.orders.slot, size_bytes, 0)
        if self.orders.bytes_per_s:
            await asyncio.sleep(self._counters.reserve(size_bytes / self.orders.bytes_per_s))


async def _begin(
    request: web.BaseRequest, response: web.StreamResponse, answer: aiohttp.ClientResponse
) -> None:
    response.set_status(answer.status)
    response.headers.update({k: answer.headers[k] for k in _ANSWERED if k in answer.headers})
    await response.prepare(request)


async def _pause(pauses: Iterator[float]) -> None:
    if (pause_s := next(pauses, None)) is None:
        raise Refusal(503, "ServiceUnavailable", "The bucket is busy or cannot be reached.")
    await asyncio.sleep(pause_s * random.uniform(0.5, 1.5))


def _rest_of(response: web.StreamResponse, sent: int) -> dict[str, str]:
    first = int(response.headers.get("Content-Range", "bytes 0-")[6:].partition("-")[0])
    last = first + (response.content_length or 0) - 1
    return {"Range": f"bytes={first + sent}-{last}", "If-Match": response.headers.get("ETag", "")}


def _continues(
    answer: aiohttp.ClientResponse, response: web.StreamResponse, asked: dict[str, str]
) -> bool:
    span = answer.headers.get("Content-Range", "").partition("/")[0].replace(" ", "=")
    return span == asked["Range"] and answer.headers.get("ETag") == response.headers.get("ETag")


async def main() -> None:
    decode = msgspec.json.Decoder(Orders).decode
    orders = decode(sys.stdin.buffer.readline())
    trusted = ssl.create_default_context(cafile=orders.ca_bundle) if orders.ca_bundle else True
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=trusted),
        timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=30),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Accept-Encoding": "identity"},
        auto_decompress=False,
        read_bufsize=PIECE_BYTES,
        proxy=orders.proxy,
    )
    relay, loop = Relay(orders, session), asyncio.get_running_loop()
    server = web.Server(relay.serve, access_log=None)
    await loop.create_server(server, sock=socket.socket(fileno=orders.listener), backlog=4096)
    gc.freeze()
    os.write(1, b"ready")
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        relay.orders = decode(line)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())

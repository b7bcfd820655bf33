"""Where a bucket is, and the head of a request to it, signed with AWS Signature Version 4."""

import hashlib
import hmac
import re
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, urlsplit

_UNSIGNED = "UNSIGNED-PAYLOAD"


class Keys(NamedTuple):
    access: str
    secret: str
    token: str | None = None

    def __repr__(self) -> str:
        return "Keys(hidden)"


class Endpoint(NamedTuple):
    tls: bool
    host: str  # with its port, if it has one
    path: str  # what comes before an object's name
    region: str
    ca_bundle: str | None = None


def endpoint_of(bucket: str, url: str | None, region: str) -> Endpoint:
    """A bucket at the server of `url` or, without one, at AWS."""
    if url:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        return Endpoint(parts.scheme == "https", host, f"{parts.path.rstrip('/')}/{bucket}", region)
    host = f"s3.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    if bucket.replace("-", "").isalnum() and bucket == bucket.lower():
        return Endpoint(True, f"{bucket}.{host}", "", region)
    return Endpoint(True, host, f"/{bucket}", region)  # AWS's certificate covers no dots.


def is_plain(name: str) -> bool:
    """Whether every server and file system takes this for a path below where it starts."""
    return "\0" not in name and not {"", ".", ".."} & set(re.split(r"[/\\]", name))


def request_head(
    endpoint: Endpoint,
    keys: Keys | None,
    method: str,
    name: str,
    query: Mapping[str, str],
    headers: Mapping[str, str],
) -> bytes:
    """An empty `name` is the bucket itself. `headers` go unsigned, so none may be x-amz-*."""
    path = quote(f"{endpoint.path}/{name}" if name else endpoint.path or "/", errors="replace")
    asked = "&".join(f"{key}={quote(query[key], safe='')}" for key in sorted(query))
    sent = {"host": endpoint.host}
    if keys:
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        sent |= {"x-amz-content-sha256": _UNSIGNED, "x-amz-date": now}
        if keys.token:
            sent["x-amz-security-token"] = keys.token
        names = ";".join(sent)
        lines = "".join([f"{key}:{value}\n" for key, value in sent.items()])
        request = hashlib.sha256(
            f"{method}\n{path}\n{asked}\n{lines}\n{names}\n{_UNSIGNED}".encode()
        )
        scope = f"{now[:8]}/{endpoint.region}/s3/aws4_request"
        claim = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request.hexdigest()}"
        signature = hmac.digest(_signing_key(keys.secret, scope), claim.encode(), "sha256").hex()
        sent["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={keys.access}/{scope}, "
            f"SignedHeaders={names}, Signature={signature}"
        )
    lines = "".join([f"{key}: {value}\r\n" for key, value in {**headers, **sent}.items()])
    return f"{method} {path}{'?' if asked else ''}{asked} HTTP/1.1\r\n{lines}\r\n".encode()


@lru_cache(maxsize=8)
def _signing_key(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key

"""What `--storage` names: a bucket, a prefix in it, and what to add to it and charge for it."""

import re
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from loaderbench import specs
from loaderbench.errors import UsageError
from loaderbench.host import is_loopback
from loaderbench.options import Configurable, configure, option, values_of
from loaderbench.records import Storage
from loaderbench.storage.names import is_plain

FORM = "s3://bucket/prefix"


class _Options(Configurable):
    latency_ms: Annotated[float, option("added to each request", ge=0, le=10_000)] = 0.0
    mb_per_s: Annotated[float | None, option("a cap on each machine's bandwidth")] = None
    usd_per_gb: Annotated[float, option("the price of bytes read", ge=0, le=1000)] = 0.0
    usd_per_1000_requests: Annotated[float, option("the price of requests", ge=0, le=1000)] = 0.0004


class Bucket(msgspec.Struct, frozen=True):
    name: str
    prefix: str  # with no slash at either end; perhaps empty
    latency_ms: float
    mb_per_s: float | None
    usd_per_gb: float
    usd_per_1000_requests: float

    @property
    def url(self) -> str:
        return f"s3://{self.name}/{self.prefix}".rstrip("/")

    @property
    def own_prefix(self) -> str:
        """Nothing outside this is written, deleted or shown to a trial."""
        return f"{self.prefix}/loaderbench/".lstrip("/")

    def record(self) -> Storage:
        from loaderbench.storage.account import configured_server

        return Storage(
            self.latency_ms,
            self.mb_per_s,
            self.usd_per_gb,
            self.usd_per_1000_requests,
            loopback=is_loopback(urlsplit(configured_server() or "").hostname or ""),
        )


def parse_bucket(text: str) -> Bucket:
    url, bracket, rest = text.strip().partition("[")
    name, prefix = split_url(url.strip(), "--storage")
    # Libraries take these for patterns, queries or escapes, each in its own way.
    if odd := re.search(r"[^A-Za-z0-9/._=-]", prefix):
        raise UsageError(
            f"--storage: the prefix holds {odd[0]!r}, which not every library can read. "
            "Use letters, digits and / . _ = - only."
        )
    options = configure(_Options, "--storage", specs.parse(f"--storage{bracket}{rest}").options)
    if options.mb_per_s is not None and not 0.01 <= options.mb_per_s <= 1e6:
        raise UsageError("--storage: mb_per_s must be from 0.01 to 1,000,000. Omit it for no cap.")
    return Bucket(name, prefix, **values_of(options))


def split_url(url: str, flag: str) -> tuple[str, str]:
    """The bucket and the rest. No error repeats the address, in case it holds keys."""
    if not url.startswith("s3://"):
        raise UsageError(f"{flag} takes {FORM}. For another store, set AWS_ENDPOINT_URL as well.")
    name, _, prefix = url.removeprefix("s3://").partition("/")
    if "@" in name or ":" in name or re.search(r"\?.*=", url):
        raise UsageError(
            f"{flag} takes {FORM}, with no keys, port or query. Put those in AWS_ACCESS_KEY_ID, "
            "AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,254}", name, re.ASCII):
        raise UsageError(f"{flag} takes {FORM}, where the bucket has letters, digits and . - only.")
    prefix = prefix.rstrip("/")
    if prefix and not is_plain(prefix):
        raise UsageError(f'{flag}: a prefix cannot hold "..", "." or an empty part.')
    return name, prefix

"""The user's way into a bucket: keys, server and region, and plain words for what goes wrong."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from loaderbench.errors import UsageError
from loaderbench.storage.names import error_code

if TYPE_CHECKING:
    from obstore.store import ClientConfig, S3Store

NEEDED = ("boto3", "obstore", "aiohttp")
RETRIES = 10
INSTALL = "pip install aiohttp boto3 obstore s3fs"
_GIVE_KEYS = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. For a machine's own role, "
    'run: eval "$(aws configure export-credentials --format env)"'
)
_UNREACHABLE = "the server cannot be reached. Check AWS_ENDPOINT_URL and the network."
_CAUSES = {
    "NoSuchBucket": "there is no such bucket. Check its name, or create it first.",
    "InvalidAccessKeyId": "the server does not know the access key. Check AWS_ACCESS_KEY_ID.",
    "SignatureDoesNotMatch": "the secret key is wrong. Check AWS_SECRET_ACCESS_KEY.",
    "ExpiredToken": "the session token has expired. Sign in again.",
    "InvalidToken": "the session token is wrong. Check AWS_SESSION_TOKEN.",
    "InvalidTokenId": "the session token is wrong. Check AWS_SESSION_TOKEN.",
    "RequestTimeTooSkewed": "this machine's clock is too far from the server's. Set it.",
    "AuthorizationHeaderMalformed": "the region or the access key is wrong. Check AWS_REGION.",
    "AccessDenied": "access is denied. Check the keys, and their rights under this prefix.",
}


@dataclass(frozen=True)
class Account:
    bucket: str
    settings: Any  # botocore's session
    endpoint: str
    region: str

    @property
    def ca_bundle(self) -> str | None:
        return self.settings.get_config_variable("ca_bundle") or None

    @property
    def proxy(self) -> str | None:
        from botocore.utils import get_environ_proxies

        proxy: str | None = get_environ_proxies(self.endpoint).get(urlsplit(self.endpoint).scheme)
        return proxy

    def keys(self) -> tuple[str, str, str | None]:
        """A profile's temporary keys are renewed as they near their end."""
        with explained(f"Cannot renew the keys for s3://{self.bucket}"):
            keys = self.settings.get_credentials().get_frozen_credentials()
        return keys.access_key, keys.secret_key, keys.token

    def store(self) -> S3Store:
        """For moving data: obstore takes a tenth of boto3's CPU time for a request."""
        from obstore.auth.boto3 import Boto3CredentialProvider
        from obstore.store import S3Store

        options: ClientConfig = {"allow_http": True, "timeout": "10m"}
        if self.ca_bundle:
            options["root_certificate"] = Path(self.ca_bundle).read_bytes()
        signed = self.settings.get_credentials() is not None
        keys = Boto3CredentialProvider(self.settings, ttl=timedelta(minutes=10)) if signed else None
        return S3Store(
            self.bucket,
            endpoint=self.endpoint,
            region=self.region,
            skip_signature=not signed,
            disable_bulk_delete=True,  # which some other makers' servers lack
            client_options=options,
            retry_config={"max_retries": RETRIES},
            credential_provider=keys,
        )


def configured_server() -> str | None:
    """The endpoint from the AWS variables or the profile. None stands for AWS itself."""
    settings = _settings()
    with explained("Cannot read the AWS settings"):
        return _server(settings)


def open_bucket(name: str, prefix: str, *, public: bool = False) -> Account:
    """An account that is known to be able to list `prefix`. A `public` one may lack keys."""
    settings = _settings()
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import ClientError

    with explained(f"Cannot use s3://{name}/{prefix}"):
        server, keys = _server(settings), settings.get_credentials()
        if not keys and not public:
            raise UsageError(f"There are no keys for s3://{name}. {_GIVE_KEYS}")
        config = Config(
            signature_version="s3v4" if keys else UNSIGNED,
            retries={"total_max_attempts": 3, "mode": "standard"},
            connect_timeout=5,
            read_timeout=15,
            defaults_mode="legacy",  # "auto" asks the metadata service.
        )
        client = settings.create_client("s3", os.environ.get("AWS_REGION"), config=config)
        try:
            answer = client.list_objects_v2(Bucket=name, Prefix=prefix, MaxKeys=1)
        except ClientError as error:
            if keys or error.response["Error"]["Code"] != "AccessDenied":
                raise
            raise UsageError(f"s3://{name} is not public. {_GIVE_KEYS}") from None
        if "Name" not in answer:
            raise UsageError("AWS_ENDPOINT_URL does not answer as an S3 server does. Check it.")
        # botocore has followed the bucket to its own region, which the others must be told.
        region = answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
        if region and region != client.meta.region_name:
            client = settings.create_client("s3", region, config=config)
    region = client.meta.region_name.replace("aws-global", "us-east-1")
    return Account(name, settings, (server or client.meta.endpoint_url).rstrip("/"), region)


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """No server's own words are repeated, since they may hold keys."""
    from botocore import exceptions as boto
    from botocore.parsers import ResponseParserError
    from obstore.exceptions import BaseError

    try:
        yield
        return
    except boto.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        cause = _CAUSES.get(code, f"the server answered {code}.")
    except boto.SSLError:
        cause = "the server's certificate could not be verified. Check AWS_CA_BUNDLE."
    except (boto.ConnectionError, boto.HTTPClientError, ResponseParserError):
        cause = _UNREACHABLE
    except boto.BotoCoreError as error:
        cause = str(error)
    except (BaseError, OSError) as error:
        cause = _cause_of(error)
    raise UsageError(f"{failure}: {cause}") from None


def _cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error}."
    text = str(error)
    if status := re.search(r"status code: (\d{3})", text):
        code = error_code(text)
        return _CAUSES.get(code, f"the server answered {status[1]} {code}".strip() + ".")
    if "HTTP error" in text:
        return _UNREACHABLE
    return text.partition("\n")[0].partition("<")[0]


def _settings() -> Any:
    if missing := [name for name in NEEDED if not find_spec(name)]:
        raise UsageError(f"S3 needs {missing[0]}, which is not installed. Run: {INSTALL}")
    from botocore.session import Session

    settings = Session()
    settings.register_component("data_loader", _descriptions())
    with explained("Cannot read the AWS settings"):
        # These ask a cloud's metadata service, which elsewhere means a long wait or a stranger.
        for provider in ("iam-role", "container-role"):
            settings.get_component("credential_provider").remove(provider)
    return settings


@cache
def _descriptions() -> Any:
    """botocore's description of S3 takes longer to load than a gateway takes to start."""
    from botocore.loaders import create_loader

    return create_loader()


def _server(settings: Any) -> str | None:
    from botocore.configprovider import ConfiguredEndpointProvider

    provider = ConfiguredEndpointProvider(settings.full_config, settings.get_scoped_config(), "s3")
    if not (url := provider.provide()):
        return None
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        usable = usable and "@" not in parts.netloc
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("AWS_ENDPOINT_URL must be of the form https://host or http://host:port.")
    return str(url)

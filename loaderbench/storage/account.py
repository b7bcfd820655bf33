"""The user's way into a bucket: keys, server and region, and plain words for what goes wrong."""

import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from loaderbench.errors import UsageError
from loaderbench.storage.session import PAUSES_S, Refused, Session
from loaderbench.storage.signing import Keys, endpoint_of

INSTALL = 'pip install "loaderbench[s3]"'
_GIVE_KEYS = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. For a machine's own role, "
    'run: eval "$(aws configure export-credentials --format env)"'
)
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


def configured_server() -> str | None:
    """The endpoint from the AWS variables or the profile. None stands for AWS itself."""
    with _settings() as settings:
        return _server(settings)


def open_bucket(name: str, prefix: str, *, public: bool = False) -> Session:
    """A session that is known to be able to list `prefix`. A `public` one may lack keys."""
    with _settings() as settings:
        server, found = _server(settings), settings.get_credentials()
        region = os.environ.get("AWS_REGION") or settings.get_config_variable("region")
        ca_bundle = settings.get_config_variable("ca_bundle")
    if not found and not public:
        raise UsageError(f"There are no keys for s3://{name}. {_GIVE_KEYS}")
    keys = _current(found)

    def probe(region: str) -> tuple[Session, Any]:
        session = Session(endpoint_of(name, server, region)._replace(ca_bundle=ca_bundle), keys)
        session.pauses_s = PAUSES_S[:3]  # A slip in the address should show at once.
        query = {"list-type": "2", "max-keys": "1", "prefix": prefix}
        return session, session.send("GET", "", query).wait()

    with explained(f"Cannot use s3://{name}/{prefix}"):
        session, reply = probe(region or "us-east-1")
        # A bucket names its region even when it refuses a request meant for another.
        actual = reply.headers.get("x-amz-bucket-region", "")
        if reply.status >= 300 and actual.replace("-", "").isalnum():
            session, reply = probe(actual)
        if reply.status == 403 and not found:
            raise UsageError(f"s3://{name} is not public, and there are no keys. {_GIVE_KEYS}")
        if b"ListBucketResult" not in reply.check().document:
            raise ConnectionError("the answer is not that of an S3 server")
    session.pauses_s = PAUSES_S
    return session


@contextmanager
def explained(failure: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise UsageError(f"{failure}: {_CAUSES.get(error.code, f'{error}.')}") from None
    except ssl.SSLCertVerificationError:
        cause = "the server's certificate could not be verified. Set AWS_CA_BUNDLE if it is private"
        raise UsageError(f"{failure}: {cause}.") from None
    except ConnectionError as error:
        cause = f"the server cannot be reached ({error}). Check AWS_ENDPOINT_URL and the network"
        raise UsageError(f"{failure}: {cause}.") from None
    except OSError as error:
        raise UsageError(f"{failure}: {error}.") from None


@contextmanager
def _settings() -> Iterator[Any]:
    try:
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session as Settings
    except ImportError:
        raise UsageError(f"S3 needs botocore, which is not installed. Run: {INSTALL}") from None
    try:
        settings = Settings()
        # These ask a cloud's metadata service, which elsewhere means a long wait or a stranger.
        for provider in ("iam-role", "container-role"):
            settings.get_component("credential_provider").remove(provider)
        yield settings
    except BotoCoreError as error:
        raise UsageError(f"Cannot read the AWS settings: {error}") from None


def _server(settings: Any) -> str | None:
    from botocore.configprovider import ConfiguredEndpointProvider

    provider = ConfiguredEndpointProvider(settings.full_config, settings.get_scoped_config(), "s3")
    if not (url := provider.provide()):
        return None
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("AWS_ENDPOINT_URL must be of the form https://host or http://host:port.")
    return str(url)


def _current(found: Any) -> Callable[[], Keys | None]:
    """A profile's temporary keys are renewed as they near their end."""
    from botocore.exceptions import BotoCoreError, ClientError

    def keys() -> Keys | None:
        try:
            frozen = found and found.get_frozen_credentials()
        except (BotoCoreError, ClientError) as error:
            raise UsageError(f"Cannot get the AWS profile's keys: {error}") from None
        if not frozen:
            return None
        token = frozen.token and frozen.token.strip()
        return Keys(frozen.access_key.strip(), frozen.secret_key.strip(), token)

    return keys

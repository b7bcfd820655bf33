"""Naming a bucket, finding the way into it, and uploading to it."""

import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
import s3_server
from s3_server import client_of, get

from loaderbench.errors import UsageError
from loaderbench.storage import account
from loaderbench.storage.address import parse_bucket
from loaderbench.storage.gateway import Gateway
from loaderbench.storage.transfer import PART_BYTES
from loaderbench.storage.upload import check_bucket, upload


@pytest.fixture(autouse=True)
def few_retries(monkeypatch):
    monkeypatch.setattr(account, "RETRIES", 2)


def put(bucket, folder):
    return upload(bucket, folder, "key", lambda: None)


def held(s3, location):
    client, prefix = s3.client(), f"{location.removeprefix('s3://bucket/')}/"
    keys = [o["Key"] for o in client.list_objects_v2(Bucket="bucket", Prefix=prefix)["Contents"]]
    read = (client.get_object(Bucket="bucket", Key=key)["Body"].read() for key in keys)
    return {key.removeprefix(prefix): content for key, content in zip(keys, read, strict=True)}


def writes(proxy):
    done = [(method, path) for method, path in proxy.asked if method != "GET"]
    proxy.asked.clear()
    return sorted((method, path.rpartition("/")[2]) for method, path in done)


def test_an_address_takes_options(aws):
    bucket = parse_bucket("s3://my.data/a/b/ [latency_ms=20, mb_per_s=1.5,usd_per_gb=0.09]")
    record = bucket.record()
    assert (bucket.url, bucket.own_prefix) == ("s3://my.data/a/b", "a/b/loaderbench/")
    assert (record.latency_ms, record.mb_per_s, record.usd_per_gb) == (20, 1.5, 0.09)
    assert parse_bucket("s3://data").own_prefix == "loaderbench/"
    assert record.loopback
    aws(AWS_ENDPOINT_URL=None, AWS_ENDPOINT_URL_S3=None)
    assert not bucket.record().loopback


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("https://me:hush@host/b", "takes s3://bucket/prefix"),
        ("s3://me:hush@b/p", "no keys"),
        ("s3://me:hu/sh@b/p", "no keys"),
        ("s3://b/p?key=hush", "no keys"),
        ("s3:///p", "the bucket has letters"),
        ("s3://b/p/../q", r'"\.\."'),
        ("s3://b/p*", "not every library"),
        ("s3://b/p[latency=2]", 'Did you mean "latency_ms"'),
        ("s3://b/p[latency_ms=nan]", "not valid"),
        ("s3://b/p[mb_per_s=0]", "must be from"),
        ("s3://b/p[latency_ms=2", "Cannot read"),
    ],
)
def test_a_wrong_address_is_explained_without_its_secrets(text, message):
    with pytest.raises(UsageError, match=message) as raised:
        parse_bucket(text)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"AWS_ACCESS_KEY_ID": None}, "no keys"),
        ({"AWS_SECRET_ACCESS_KEY": None}, "AWS_SECRET_ACCESS_KEY"),
        ({"AWS_ACCESS_KEY_ID": "hush-hush"}, "does not know the access key"),
        ({"AWS_SECRET_ACCESS_KEY": "hush-hush"}, "secret key is wrong"),
        ({"AWS_SESSION_TOKEN": "hush-hush"}, "session token is wrong"),
        ({"AWS_ENDPOINT_URL_S3": "hush:9000"}, "must be of the form"),
        ({"AWS_PROFILE": "absent"}, "absent"),
    ],
)
def test_wrong_settings_are_named(bucket, aws, variables, message):
    aws(**variables)
    with pytest.raises(UsageError, match=message) as raised:
        check_bucket(bucket)
    assert "hush" not in str(raised.value)


def test_a_missing_bucket_server_or_extra_is_named(bucket, aws, monkeypatch):
    with pytest.raises(UsageError, match="no such bucket"):
        check_bucket(parse_bucket("s3://absent"))
    with socket.socket() as deaf, pytest.raises(UsageError, match="cannot be reached"):
        deaf.bind(("127.0.0.1", 0))
        aws(AWS_ENDPOINT_URL_S3=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        check_bucket(bucket)
    monkeypatch.setitem(sys.modules, "obstore", None)
    with pytest.raises(UsageError, match="pip install aiohttp boto3 obstore"):
        check_bucket(bucket)


def test_a_profile_with_a_session_token_works_over_tls(s3, bucket, aws, proxy, files, tmp_path):
    sts = boto3.Session().client("sts", endpoint_url=s3.endpoint)
    role = sts.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="test")
    keys, pem = role["Credentials"], str(tmp_path / "server.pem")
    ca, make = str(tmp_path / "ca.pem"), "openssl req -x509 -newkey rsa:2048 -nodes"
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"
    for words in (
        f"{make} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"{make} -subj /CN=s3 -keyout server.pem -out server.pem -CA ca.pem -CAkey ca.key {leaf}",
    ):
        subprocess.run(words.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    proxy.get_request = lambda: (context.wrap_socket(proxy.socket.accept()[0], True), None)
    (tmp_path / "config").write_text(
        f"[profile work]\nendpoint_url = https://127.0.0.1:{proxy.server_port}\n"
        f"aws_access_key_id = {keys['AccessKeyId']}\n"
        f"aws_secret_access_key = {keys['SecretAccessKey']}\n"
        f"aws_session_token = {keys['SessionToken']}\n"
    )
    aws(AWS_PROFILE="work", AWS_CONFIG_FILE=str(tmp_path / "config"), AWS_ACCESS_KEY_ID=None)
    aws(AWS_ENDPOINT_URL=None, AWS_ENDPOINT_URL_S3=None)
    with pytest.raises(UsageError, match="certificate could not be verified"):
        check_bucket(bucket)
    aws(AWS_CA_BUNDLE=ca)
    location = put(bucket, files[0])
    with Gateway(bucket) as door:
        aws(AWS_PROFILE=None)
        assert (
            get(client_of(door), f"{location.removeprefix('s3://bucket/')}/one") == files[1]["one"]
        )
    assert held(s3, location) == files[1]


def test_an_upload_is_reused_and_repaired_and_touches_nothing_else(s3, bucket, proxy, files):
    folder, contents = files
    s3.put(folder, bucket.prefix)
    location = put(bucket, folder)
    assert location.startswith(f"{bucket.url}/loaderbench/key")
    assert len(writes(proxy)) == len(contents)
    assert put(bucket, folder) == location and not writes(proxy)
    client, place = s3.client(), location.removeprefix("s3://bucket/")
    client.delete_object(Bucket="bucket", Key=f"{place}/shard.tar")
    for name in ("one", "stray"):
        client.put_object(Bucket="bucket", Key=f"{place}/{name}", Body=b"?")
    assert put(bucket, folder) == location
    assert writes(proxy) == [("DELETE", "stray"), ("PUT", "one"), ("PUT", "shard.tar")]
    inside = location.removeprefix(f"{bucket.url}/")
    assert held(s3, bucket.url) == contents | {f"{inside}/{n}": c for n, c in contents.items()}


def test_a_rebuilt_copy_gets_a_place_of_its_own(s3, bucket, files):
    folder, contents = files
    first = put(bucket, folder)
    (folder / "one").write_bytes(b"?")
    second = put(bucket, folder)
    (folder / "one").rename(folder / "two")
    assert len({first, second, put(bucket, folder)}) == 3
    assert held(s3, first) == contents


def test_a_large_file_survives_faults_and_a_second_machine(s3, bucket, proxy, files):
    folder, contents = files
    (folder / "large").write_bytes(large := b"ab" * (PART_BYTES // 2) + b"end")
    proxy.fault = lambda _, path: "503" if "partNumber=2" in path else None
    with pytest.raises(UsageError, match=r"Cannot upload.* 503"):
        put(bucket, folder)
    assert "Uploads" not in s3.client().list_multipart_uploads(Bucket="bucket")
    faults = ["503", "drop"]
    proxy.fault = lambda method, _: faults.pop() if method == "PUT" and faults else None
    with ThreadPoolExecutor() as machines:
        (location,) = set(machines.map(put, [bucket] * 2, [folder] * 2))
    assert held(s3, location) == contents | {"large": large}
    writes(proxy)
    assert put(bucket, folder) == location and not writes(proxy)


def test_an_encrypted_bucket_in_another_region_is_uploaded_to_once(s3, bucket, aws, files):
    settings = {
        "MINIO_SITE_REGION": "eu-west-3",
        "MINIO_KMS_SECRET_KEY": f"key:{'A' * 43}=",
        "MINIO_KMS_AUTO_ENCRYPTION": "on",
    }
    with s3_server.running(settings) as other:
        aws(**other.variables)
        opened = account.open_bucket(bucket.name, bucket.own_prefix)
        assert opened.region == "eu-west-3"

        def etag_after_upload():
            place = put(bucket, files[0]).removeprefix("s3://bucket/")
            return opened.store().head(f"{place}/one")["e_tag"]

        assert etag_after_upload() == etag_after_upload()  # Each write gets a random one.

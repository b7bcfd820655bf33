"""Plain reads: every byte or an error, from any thread or process."""

import multiprocessing
import pickle
import threading

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from loaderbench.contracts import Copy
from loaderbench.storage import client, session, transfer
from loaderbench.storage.signing import Keys, endpoint_of, request_head


@pytest.fixture
def stored(s3, bucket, files, monkeypatch):
    monkeypatch.setattr(session, "PAUSES_S", (0, 0, 0))
    location = s3.put(files[0], bucket.prefix)
    return {f"{location}/{name}": content for name, content in files[1].items()}


def test_reads_are_under_way_together_and_leave_no_thread(stored, proxy):
    together = threading.Barrier(len(stored), timeout=30)
    proxy.fault = lambda *_: together.wait() and None
    before = set(threading.enumerate())
    assert client.read_many(stored) == list(stored.values())
    assert all("process_request" in thread.name for thread in set(threading.enumerate()) - before)


def test_forked_workers_read_beside_their_parent(stored):
    urls, expected = list(stored) * 40, list(stored.values()) * 40
    assert client.read_many(urls) == expected
    with multiprocessing.get_context("fork").Pool(2) as workers:
        theirs = workers.map_async(client.read_many, [urls, urls])
        assert client.read_many(urls) == expected
        assert theirs.get(60) == [expected, expected]


def test_a_stream_goes_on_where_it_was_cut(stored, proxy, bucket):
    url = f"{bucket.url}/shard.tar"
    proxy.faults = ["503", "drop", "cut", "503", "cut", "cut", "cut", "cut"]
    with client.open_stream(url) as stream:
        assert stream.read(10) + stream.read() == stored[url]
    assert not proxy.faults and sum(proxy.answered) == len(stored[url])


@pytest.mark.parametrize("fault", ["503", "drop"])
def test_a_stream_that_cannot_go_on_never_seems_to_end(stored, proxy, bucket, fault):
    proxy.faults = ["cut", *[fault] * 99]
    stream = client.open_stream(f"{bucket.url}/shard.tar")
    for _ in range(2):
        with pytest.raises(OSError, match=r"shard\.tar"):
            stream.read()


def test_two_versions_of_an_object_are_never_joined(s3, stored, proxy, bucket):
    key = f"{bucket.prefix}/shard.tar"
    proxy.faults = [lambda: s3.client().put_object(Bucket="bucket", Key=key, Body=bytes(600_000))]
    with pytest.raises(OSError, match="412") as raised:
        client.read(f"s3://bucket/{key}")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_download_is_whole_in_parts_and_through_faults(
    stored, proxy, bucket, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(transfer, "PART_BYTES", 250_000)
    proxy.faults = ["cut", None, "cut", "503", None, "drop"]
    client.download(Copy(bucket.url, list(files[1]), None, 4), tmp_path, lambda: None)
    assert {name: (tmp_path / name).read_bytes() for name in files[1]} == files[1]
    with pytest.raises(FileNotFoundError, match="has lost absent"):
        client.download(Copy(bucket.url, ["absent"], None, 1), tmp_path, lambda: None)


def test_a_listing_of_several_pages_is_whole(stored, bucket, files, monkeypatch):
    opened, prefix = client._locate(bucket.url)
    send = opened.send
    monkeypatch.setattr(opened, "send", lambda m, n, query: send(m, n, query | {"max-keys": "1"}))
    assert transfer.list_objects(opened, f"{prefix}/", lambda: None).keys() == files[1].keys()


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("my-data", "my-data.s3.eu-west-1.amazonaws.com/a%20b"),
        ("my.data", "s3.eu-west-1.amazonaws.com/my.data/a%20b"),
    ],
)
def test_a_request_for_aws_is_signed_as_botocore_signs_it(name, address):
    keys = Keys("access", "secret", "token")
    head = request_head(endpoint_of(name, None, "eu-west-1"), keys, "GET", "a b", {"z": "/ +"}, {})
    first, *lines = head.decode().strip().split("\r\n")
    headers = dict(line.split(": ") for line in lines)
    assert headers["host"] + first.split()[1] == f"{address}?z=%2F%20%2B"
    ours = headers.pop("authorization").rpartition("=")[2]
    request = AWSRequest("GET", f"https://{address}?z=%2F%20%2B", headers)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials(*keys), "s3", "eu-west-1")
    claim = signer.string_to_sign(request, signer.canonical_request(request))
    assert ours == signer.signature(claim, request)

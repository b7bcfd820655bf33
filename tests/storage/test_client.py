"""Plain reads: every byte or an error."""

import os
import threading

import pytest
from obstore.exceptions import BaseError

from loaderbench.contracts import Copy
from loaderbench.storage import client, transfer


@pytest.fixture
def stored(s3, bucket, files, proxy):
    client._store.cache_clear()  # It holds another test's endpoint.
    location = s3.put(files[0], bucket.prefix)
    return {f"{location}/{name}": content for name, content in files[1].items()}


def test_reads_are_under_way_together(stored, proxy):
    together = threading.Barrier(len(stored), timeout=30)
    proxy.fault = lambda *_: together.wait() and None
    assert [finish() for finish in list(map(client.begin, stored))] == list(stored.values())


def test_a_fork_of_a_reader_fails_and_does_not_hang(stored, monkeypatch):
    url = next(iter(stored))
    client.begin(url)()
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(RuntimeError, match="in a fork"):
        client.begin(url)


def test_a_read_goes_on_where_it_was_cut(stored, proxy, bucket):
    url = f"{bucket.url}/shard.tar"
    proxy.faults = ["503", "drop", "cut"]
    assert client.begin(url, range(100, 10**9))() == stored[url][100:]
    assert not proxy.faults and sum(proxy.answered) < 1.5 * len(stored[url])


def test_two_versions_of_an_object_are_never_joined(s3, stored, proxy, bucket):
    key = f"{bucket.prefix}/shard.tar"
    proxy.faults = [lambda: s3.client().put_object(Bucket="bucket", Key=key, Body=bytes(600_000))]
    with pytest.raises(BaseError):
        client.begin(f"s3://bucket/{key}")()


def test_a_download_is_whole_in_parts_and_through_faults(
    stored, proxy, bucket, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(transfer, "PART_BYTES", 250_000)
    proxy.faults = [None, "cut", "503", None, "drop"]
    client.download(Copy(bucket.url, list(files[1]), None, 4), tmp_path, lambda: None)
    assert {name: (tmp_path / name).read_bytes() for name in files[1]} == files[1]
    with pytest.raises(FileNotFoundError, match="has lost absent"):
        client.download(Copy(bucket.url, ["absent"], None, 1), tmp_path, lambda: None)

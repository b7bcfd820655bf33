"""The gateway, as boto3 sees it from a trial."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from botocore.exceptions import BotoCoreError, ClientError
from driving import wait_for
from msgspec.structs import replace
from s3_server import client_of, get

from loaderbench.storage import gateway
from loaderbench.storage.account import Account
from loaderbench.storage.gateway import Gateway


@pytest.fixture
def place(s3, bucket, files):
    s3.put(files[0], f"{bucket.prefix}/private")
    return s3.put(files[0], f"{bucket.own_prefix}copy").removeprefix("s3://bucket/")


@pytest.fixture(autouse=True)
def two_processes(monkeypatch):
    monkeypatch.setattr(gateway, "usable_cores", lambda: 2 * gateway.CORES_A_PROCESS)


def test_faults_are_hidden_and_what_the_bucket_sent_is_counted(bucket, proxy, place, files):
    with Gateway(bucket) as door:
        client, shard = client_of(door), files[1]["shard.tar"]
        proxy.answered.clear()
        listed = client.list_objects_v2(Bucket="bucket", Prefix=place)["Contents"]
        assert {o["Key"][len(place) + 1 :]: get(client, o["Key"]) for o in listed} == files[1]
        head = client.head_object(Bucket="bucket", Key=f"{place}/shard.tar")
        assert head["ContentLength"] == len(shard)
        proxy.faults = ["503", "drop", "cut", "503", "cut"]
        assert get(client, f"{place}/shard.tar", Range="bytes=-500000") == shard[-500_000:]
        with pytest.raises(client.exceptions.NoSuchKey):
            get(client, f"{place}/absent")
        totals = door.totals()
    assert not proxy.faults
    assert (totals.size_bytes, totals.requests) == (sum(proxy.answered[:-1]), len(proxy.answered))
    assert totals.cpu_s > 0


def test_a_bucket_that_stays_down_is_a_loud_failure(bucket, proxy, place):
    faults = {"shard.tar": ["cut"], "one": []}
    with Gateway(bucket) as door, ThreadPoolExecutor() as pool:
        proxy.fault = lambda _, path: (faults[path.rpartition("/")[2]] or ["drop"]).pop()
        cut, unanswered = (pool.submit(get, client_of(door), f"{place}/{n}") for n in faults)
        assert isinstance(cut.exception(), BotoCoreError)
        assert "ServiceUnavailable" in str(unanswered.exception())


def test_only_reads_of_our_own_prefix_with_its_own_key_pass(s3, bucket, proxy, place):
    with Gateway(bucket) as door:
        client, own = client_of(door), {"Bucket": "bucket", "Key": f"{place}/one"}
        proxy.asked.clear()
        for refused in (
            lambda: client.put_object(**own, Body=bytes(100_000)),
            lambda: client.delete_object(**own),
            lambda: client.get_object_acl(**own),
            lambda: client.get_object(**own | {"Bucket": "other"}),
            lambda: get(client, f"{bucket.prefix}/private/one"),
            lambda: get(client, f"{bucket.own_prefix}../private/one"),
            lambda: client.list_objects_v2(Bucket="bucket", Prefix=bucket.prefix),
            lambda: client.list_objects_v2(Bucket="bucket"),
            lambda: client.get_bucket_policy(Bucket="bucket"),
            client.list_buckets,
            lambda: get(client_of(door, s3.access_key), own["Key"]),
        ):
            with pytest.raises(ClientError, match=r"AccessDenied.*This gateway"):
                refused()
        assert not proxy.asked
        assert not any(key in str(door.variables) for key in (s3.access_key, s3.secret_key))


def test_latency_is_added_to_each_request_and_the_cap_is_on_all_together(bucket, place):
    def seconds(door, name, count):
        client, began = client_of(door), time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda _: get(client, f"{place}/{name}"), range(count)))
        return time.perf_counter() - began

    with Gateway(replace(bucket, latency_ms=300, mb_per_s=2)) as door:
        assert seconds(door, "one", 1) > 0.3
        assert seconds(door, "shard.tar", 4) > 0.3 + 4 * 0.6 / 2 - 0.02


def test_renewed_keys_reach_a_running_gateway(bucket, place, monkeypatch):
    monkeypatch.setattr(gateway, "RENEW_KEYS_S", 0.01)

    def is_refused():
        try:
            return not get(client, f"{place}/one")
        except ClientError as error:
            return "hush" not in str(error.response)

    with Gateway(bucket) as door:
        client = client_of(door)
        assert not is_refused()
        monkeypatch.setattr(Account, "keys", lambda _: ("hush", "hush", None))
        wait_for(is_refused)


def test_it_listens_on_loopback_and_dies_with_its_parent(bucket):
    program = (
        "from loaderbench.storage import address, gateway\n"
        f"with gateway.Gateway(address.parse_bucket({bucket.url!r})): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        assert {c.laddr.ip for child in children for c in child.net_connections()} == {"127.0.0.1"}
        parent.kill()

    def ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(ended, children)))

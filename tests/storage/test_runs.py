"""`--storage` from the command line to the result."""

import json
import math
from pathlib import Path

import pytest
from driving import QUICK_FLAGS, quick, require_loader, run

import loaderbench
from loaderbench.errors import Interrupted
from loaderbench.run import compare
from loaderbench.storage.transfer import PART_BYTES

NOTING = f"{Path(__file__).with_name('noting.py')}:Noting"


def test_a_run_counts_what_the_bucket_sent_and_keeps_its_keys(s3, bucket, proxy, files):
    s3.put(files[0], bucket.prefix)
    loaders = f"{NOTING},{NOTING}[fails=true],{require_loader('ffcv')}"
    words = ("--loaders", loaders, "--storage", bucket.url, "--repeats", 1, "--out", "out")
    done = run("compare", *QUICK_FLAGS, *words, status=1)
    written = [file.read_bytes() for file in Path("out").rglob("*") if file.is_file()]
    everything = b"".join(written) + (done.stdout + done.stderr).encode()
    assert b"planted" in everything
    assert s3.access_key.encode() not in everything and s3.secret_key.encode() not in everything
    changed = {path for method, path in proxy.asked if method not in ("GET", "HEAD")}
    assert changed and all(path.startswith(f"/bucket/{bucket.own_prefix}") for path in changed)

    result = json.loads(Path("out/result.json").read_text())
    noting, failing, ffcv = result["entries"]
    assert not noting["failure"] and "planted" in failing["failure"]["cause"]
    assert (noting["downloads"], ffcv["downloads"]) == (False, True)
    traffic = {trial["entry"]: trial["usage"]["traffic"] for trial in result["trials"]}
    size_bytes, first = ffcv["prepared"]["disk_bytes"], traffic[2]["epoch_ends"][0]
    assert traffic[2]["close"]["size_bytes"] == pytest.approx(size_bytes, abs=2000)  # and a listing
    parts = math.ceil(size_bytes / PART_BYTES)
    assert traffic[2]["close"]["requests"] == first["requests"] == 1 + parts
    assert traffic[0]["epoch_ends"][0]["size_bytes"] > 0.95 * noting["prepared"]["disk_bytes"]
    # The bucket also saw what was read ahead after the window had closed.
    photos = sum(method == "GET" and path.endswith(".image") for method, path in proxy.asked)
    assert photos - 321 < traffic[0]["close"]["requests"] <= photos + 10


@pytest.mark.parametrize(
    ("url", "variables", "cause"),
    [
        ("s3://absent", {}, "no such bucket"),
        ("s3://bucket", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "secret key is wrong"),
    ],
)
def test_a_bucket_that_cannot_be_used_stops_the_run_before_any_work(aws, url, variables, cause):
    aws(**variables)
    done = run("compare", *QUICK_FLAGS, "--storage", url, "--cache-dir", "cache", status=2)
    assert cause in " ".join(done.stderr.split())
    assert not list(Path().glob("cache/*/files"))


def test_keys_that_expire_stop_the_run_and_blame_no_loader(aws, bucket, monkeypatch):
    def save_and_expire(*what):
        save(*what)
        aws(AWS_SECRET_ACCESS_KEY="expired")

    save = compare.save_result
    monkeypatch.setattr(compare, "save_result", save_and_expire)
    with pytest.raises(Interrupted, match="secret key is wrong"):
        quick("torch", storage=bucket.url, out="out")
    result = loaderbench.load("out").result
    assert not result.finished and not result.entries[0].failure

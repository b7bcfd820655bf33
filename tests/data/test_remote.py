"""`--data` as a URL, from MinIO and from a web server on the loopback interface."""

import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from loaderbench.contracts import Source
from loaderbench.data import remote
from loaderbench.data.annotations import find_source
from loaderbench.data.synthetic_questions import SyntheticQuestions
from loaderbench.errors import UsageError

PLAIN = ("train/cat/1 é+.jpg", "train/dog/2.jpg", "val/cat/3.jpg")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.files.get(self.path.partition("?")[0])
        fault = self.server.faults.pop(0) if self.server.faults else None
        if content is None or fault == 503:
            return self.send_error(fault or 404)
        asked = self.headers.get("Range") if self.server.resumes else None
        part = content[int(asked[6:-1]) :] if asked else content
        self.server.sent.append(len(part))
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(part)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.end_headers()
        return self.wfile.write(part[: len(part) // 2] if fault == "cut" else part)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(remote, "BACKOFF_S", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.sent, server.resumes = {}, [], [], True
        server.url = f"http://me:hush@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def bucket(s3, monkeypatch):
    for name, value in s3.variables.items():
        monkeypatch.setenv(name, value)
    return s3


def archive_of(folder, form):
    return Path(shutil.make_archive("made", form, folder.parent, folder.name)).read_bytes()


def downloads(cache):
    return [item for item in cache.items() if item.label.startswith("download") and item.complete]


def test_a_prefix_is_fetched_once_and_again_when_it_changes(bucket, photos, read, cache):
    url = bucket.put(photos(*PLAIN), "changing/photos")
    bucket.put(photos(), "changing/photos-of-others")
    bucket.client().put_object(Bucket=bucket.bucket, Key="changing/photos/train/", Body=b"")
    first = read(url).facts
    assert (first.name, first.fingerprint) == ("photos", read(photos()).facts.fingerprint)
    assert read(f"{url}/").facts == first and len(downloads(cache)) == 1
    shutil.copy(photos() / PLAIN[2], photos() / PLAIN[1])
    bucket.put(photos(), "changing/photos")
    assert read(url).facts.fingerprint == read(photos()).facts.fingerprint != first.fingerprint


def test_one_object_can_be_a_shard_with_options(bucket, photos, read, tmp_path):
    (tmp_path / "out").mkdir()
    with tarfile.open(tmp_path / "out/train.tar", "w") as tar:
        for number, file in enumerate(photos(*(f"{n}.jpg" for n in range(6))).iterdir()):
            tar.add(file, f"{number}.jpg")
            for extension, label in (("cls", b"01"), ("kind", b"abc")):
                member = tarfile.TarInfo(f"{number}.{extension}")
                member.size = 1
                tar.addfile(member, io.BytesIO(bytes([label[number % len(label)]])))
    url = bucket.put(tmp_path / "out", "shards")
    assert read(f"{url}/train.tar[label=kind]").facts.classes == ["a", "b", "c"]
    with pytest.raises(UsageError, match="no folder or file"):
        read(f"{url}/train")


@pytest.mark.parametrize("name", ["../escaped.jpg", "/escaped.jpg", "cat/../../escaped.jpg"])
def test_an_object_cannot_be_written_outside_its_folder(bucket, web, read, monkeypatch, name):
    # AWS allows such names, and MinIO does not.
    web.files["/bucket"] = web.files["/bucket/"] = (
        f"<ListBucketResult><Name>bucket</Name><Contents><Key>p/{name}</Key><Size>1</Size>"
        "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>"
    ).encode()
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{web.server_port}")
    with pytest.raises(UsageError, match=r"Cannot fetch.*escaped\.jpg"):
        read("s3://bucket/p")


def test_a_private_bucket_asks_for_keys(bucket, read, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(UsageError, match=r"not public.* AWS_ACCESS_KEY_ID"):
        read("s3://bucket/p")


@pytest.mark.parametrize(("form", "name"), [("zip", "set.zip"), ("gztar", "set.tgz"), ("tar", "7")])
def test_an_archive_is_fetched_once_however_it_is_signed(web, photos, read, cache, form, name):
    web.files[f"/{name}"] = archive_of(photos(*PLAIN), form)
    first = read(f"{web.url}/{name}?X-Amz-Signature=hush1").facts
    assert first.fingerprint == read(photos()).facts.fingerprint
    assert read(f"{web.url}/{name}?X-Amz-Signature=hush2").facts == first
    assert len(downloads(cache)) == 1
    assert "hush" not in f"{first} {cache.items()}"
    web.files[f"/{name}"] = archive_of(photos("train/dog/4.jpg"), form)
    assert read(f"{web.url}/{name}").facts.train == 3


@pytest.mark.parametrize("resumes", [True, False])
def test_a_busy_server_and_a_lost_connection_still_give_the_whole_file(web, cache, resumes):
    web.files["/train.json"] = content = bytes(range(256)) * 8000
    web.faults, web.resumes = [503, None, "cut", 503, "cut"], resumes
    source = Source(f"{web.url}/train.json", None, 0, cache, lambda _: None)
    name, path, _ = find_source(source, SyntheticQuestions)
    assert (name, path.read_bytes()) == ("train.json", content)
    assert (web.sent[-1] < len(content)) == resumes


@pytest.mark.parametrize(
    ("name", "faults", "cause"),
    [
        ("absent.zip", [], "answered 404"),
        ("set.zip", [503] * 9, "answered 503"),
        ("set.zip", ["cut"] * 9, "connection was lost"),
        ("set.zip", [], "path out of its folder"),
        ("short.tar", [], "damaged"),
        ("folder/", [], "one file or archive"),
    ],
)
def test_a_failure_is_named_without_secrets_and_keeps_nothing(
    web, photos, read, cache, tmp_path, name, faults, cause
):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("../../../../escaped", "x")
    short = archive_of(photos(*PLAIN), "tar").rstrip(b"\0")
    web.files = {"/set.zip": buffer.getvalue(), "/short.tar": short + bytes(-len(short) % 512)}
    web.faults = list(faults)
    with pytest.raises(UsageError, match=cause) as raised:
        read(f"{web.url}/{name}?sig=hush")
    assert "hush" not in str(raised.value)
    assert not downloads(cache) and not list(tmp_path.rglob("escaped"))

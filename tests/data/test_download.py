"""Named data sets, from a server on the loopback interface."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from loaderbench.contracts import Source
from loaderbench.data import download
from loaderbench.data.download import NAMED, Remote, fetch_named
from loaderbench.errors import UsageError

PLAIN = ("train/cat/1.jpg", "train/dog/2.jpg", "val/cat/3.jpg")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path.removeprefix("/sets/"))
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if self.server.drops else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """The mirror of every test here, so that none can reach the makers."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.drops = {}, [], False
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        monkeypatch.setenv(download.MIRROR, f"http://me:hush@127.0.0.1:{server.server_port}/sets/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def publish(server, monkeypatch):
    """Serves small contents under a data set's real file names, with their checksums."""

    def publish(name, *contents):
        files = []
        for real, content in zip(NAMED[name].files, contents, strict=True):
            server.files[real.name] = content
            files.append(Remote(real.url, len(content), hashlib.sha256(content).hexdigest()))
        monkeypatch.setitem(NAMED, name, NAMED[name]._replace(files=files))

    return publish


@pytest.fixture
def said():
    return []


@pytest.fixture
def fetch(cache, said):
    return lambda name: fetch_named(name, Source(name, None, 0, cache, said.append))


def archive_of(folder, name, extra=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.add(folder, name)
        if extra:
            archive.addfile(extra)
    return buffer.getvalue()


def kept(cache):
    return sorted(file.name for file in Path(cache.root).glob("*/files/**/*") if file.is_file())


def test_files_are_downloaded_once_with_progress(server, publish, fetch, said):
    publish("squad", b"t" * 200_000, b"dev")
    folder = fetch("squad")
    assert (folder / "train-v1.1.json").read_bytes() == b"t" * 200_000
    assert (folder / "dev-v1.1.json").read_bytes() == b"dev"
    assert said[0] == "downloading train-v1.1.json: 66 kB of 200 kB"
    assert fetch("squad") == folder
    assert server.asked == ["/sets/train-v1.1.json", "/sets/dev-v1.1.json"]


def test_a_name_gives_the_data_that_its_folder_gives(publish, photos, read, cache):
    publish("imagenette", archive_of(photos(*PLAIN), "imagenette2"))
    facts = read("imagenette").facts
    assert (facts.name, facts.fingerprint) == ("imagenette", read(photos()).facts.fingerprint)
    assert "imagenette2.tgz" not in kept(cache)


def test_a_download_that_lost_a_file_is_fetched_again(publish, fetch):
    publish("squad", b"train", b"dev")
    (fetch("squad") / "dev-v1.1.json").unlink()
    assert (fetch("squad") / "dev-v1.1.json").read_bytes() == b"dev"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"files": {"train-v1.1.json": b"other"}}, "wrong checksum"),
        ({"drops": True}, "connection was lost"),
        ({"files": {"train-v1.1.json": b"train"}}, "dev-v1.1.json .* answered 404"),
    ],
)
def test_a_failed_download_keeps_nothing_and_can_be_repeated(
    server, publish, fetch, cache, fault, cause
):
    publish("squad", b"train", b"dev")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UsageError, match=cause) as raised:
        for name, value in fault.items():
            patch.setattr(server, name, value)
        fetch("squad")
    assert "hush" not in str(raised.value)
    assert kept(cache) == []
    assert (fetch("squad") / "train-v1.1.json").read_bytes() == b"train"


def test_offline_the_file_can_be_put_where_the_message_says(server, publish, photos, read, cache):
    publish("imagenette", content := archive_of(photos(*PLAIN), "imagenette2"))
    server.shutdown()
    server.server_close()
    with pytest.raises(UsageError, match=r"cannot be reached.* https://\S+2\.tgz") as raised:
        read("imagenette")
    place = Path(str(raised.value).rpartition("save it as ")[2])
    place.parent.mkdir()
    place.write_bytes(content[:-1])
    with pytest.raises(UsageError, match="wrong checksum"):
        read("imagenette")
    place.write_bytes(content)
    assert read("imagenette").facts.train == 2
    cache.clear()
    assert place.read_bytes() == content


@pytest.mark.parametrize("kind", ["up", "absolute", "link"])
def test_an_archive_cannot_write_outside_its_folder(publish, photos, fetch, cache, tmp_path, kind):
    names = {"up": "../../../escaped", "absolute": f"{tmp_path}/escaped", "link": "set/escaped"}
    member = tarfile.TarInfo(names[kind])
    if kind == "link":
        member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
    publish("imagenette", archive_of(photos(*PLAIN), "set", member))
    with pytest.raises(UsageError, match="not unpacked"):
        fetch("imagenette")
    assert not list(tmp_path.rglob("escaped")) and kept(cache) == []


def test_nothing_is_downloaded_without_room_for_it(server, fetch, monkeypatch):
    huge = NAMED["cifar10"].files[0]._replace(size_bytes=10**18)
    monkeypatch.setitem(NAMED, "cifar10", NAMED["cifar10"]._replace(files=[huge]))
    with pytest.raises(UsageError, match="cifar10 needs about"):
        fetch("cifar10")
    assert server.asked == []


def test_a_local_folder_wins_over_the_name_and_the_user_is_told(server, photos, read):
    Path("cifar10").mkdir()
    with pytest.raises(UsageError, match="local cifar10 was read in place of the download"):
        read("cifar10")
    photos(*PLAIN).rename("cifar10")
    facts = read("cifar10").facts
    assert facts.classes == ["cat", "dog"] and "local cifar10" in facts.notes[0]
    assert read("./cifar10").facts.notes == []
    assert server.asked == []


def test_text_is_not_downloaded_for_a_workload_of_images(server, read):
    with pytest.raises(UsageError, match="--workload squad"):
        read("squad")
    assert server.asked == []

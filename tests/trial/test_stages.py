"""The read-only run behind a diagnosis."""

import mmap
import os

from loaderbench.contracts import Copy
from loaderbench.trial import stages


def test_samples_smaller_than_a_page_are_not_charged_a_read_each(tmp_path, monkeypatch):
    (tmp_path / "numbers").write_bytes(bytes(10 * mmap.PAGESIZE))
    lengths, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *args: lengths.append(args[1]) or pread(*args))
    stages._read_ms(Copy(str(tmp_path), ["numbers"], {}, 2000), 20, workers=1, seconds=60)
    assert lengths == [mmap.PAGESIZE] * 10

import pytest

from loaderbench.run import privacy
from loaderbench.run.privacy import public, public_options


@pytest.fixture(autouse=True)
def somebody(monkeypatch):
    monkeypatch.setattr(privacy.getpass, "getuser", lambda: "maria")
    monkeypatch.setattr(privacy.socket, "gethostname", lambda: "gpu-7.lab.example")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2hunter2")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/maria/code/mine.py:Mine[workers=2]", "mine.py:Mine[workers=2]"),
        ("~/My Photos/set 1/train", "train"),
        ("mine.py:Mine[root=/mnt/a/b,n=2]", "mine.py:Mine[root=b,n=2]"),
        ('File "/srv/x/y.py", line 3, in f', 'File "y.py", line 3, in f'),
        ("cannot open /data", "cannot open data"),
        ("../../home/jane.doe/client/photos", "photos"),
        ("a.py:A[root=./../client/photos]", "a.py:A[root=photos]"),
        ("data/maria/photos", "data/USER/photos"),
        ("/tmp/pytest-of-maria", "pytest-of-USER"),
        ("refused by gpu-7.lab.example and gpu-7", "refused by HOST and HOST"),
        ("key hunter2hunter2 is wrong", "key *** is wrong"),
        ("mine.py:Mine[api_key=abc,workers=2]", "mine.py:Mine[api_key=***,workers=2]"),
        ("load(token='abc123', n=2)", "load(token='***', n=2)"),
        ("{'api_key': 'sk-1', 'monkey': 'x'}", "{'api_key': '***', 'monkey': 'x'}"),
        ("Authorization: Bearer abc.def", "Authorization: ***"),
        ("GET https://h.example/a.tar?sig=abc&x=1 failed", "GET https://h.example/a.tar failed"),
        ("closed by peer [10.1.2.3]:41, [fd00::7]:9.", "closed by peer [ADDRESS]:41, [ADDRESS]:9."),
        ("rows[::2] at 127.0.0.1 in torch 2.14.1", "rows[::2] at 127.0.0.1 in torch 2.14.1"),
        ("KeyError: 'label'", "KeyError: 'label'"),
        ("s3://id:pw@bucket/x", "s3://bucket/x"),
        (
            "enlarge /dev/shm, 3/4 of it, in src/train.py",
            "enlarge /dev/shm, 3/4 of it, in src/train.py",
        ),
        ("a.py:A[tokenizer=bert,max_tokens=512]", "a.py:A[tokenizer=bert,max_tokens=512]"),
    ],
)
def test_text_loses_paths_names_and_secrets_and_nothing_else(text, expected):
    assert public(text) == expected


def test_options_are_cleaned_at_every_depth():
    options = {"token": "abc", "folders": ["/a/b"], "more": {"password": 1}, "workers": 2}
    assert public_options(options) == {
        "token": "***",
        "folders": ["b"],
        "more": {"password": "***"},
        "workers": 2,
    }

"""People publish results, so what goes into one names no user, host, whole path or secret."""

import contextlib
import getpass
import os
import re
import socket
from typing import Any

from loaderbench.host import is_loopback

_SECRET_WORDS = r"secret|token(?!i[sz]|s)|passw|credential|signature|authorization"
_SECRET_NAME = re.compile(rf"(?i){_SECRET_WORDS}|(?:^|_|api|access)key(?:$|_)")
# As in token=…, token='…', {'api_key': '…'} and Authorization: Bearer …
_SECRET_SETTING = re.compile(
    rf"(?i)((?:{_SECRET_WORDS}|(?:\b|_|api|access)key(?![a-z]))[\w-]{{0,40}}['\"]?\s*[=:]\s*['\"]?"
    r"|\bbearer )(?:(?:bearer|basic) )?[^\s,\]}'\"&]+"
)
_URL_QUERY = re.compile(r"(://[^\s?'\"]*)\?[^\s,\]'\"]*")
_URL_USER = re.compile(r"(?<=://)[^/\s@]+@")
# From the root, a home folder or above the working folder. Only the last part is kept. Folders may
# have spaces in their names, but not at their ends.
_PATH = re.compile(
    r"(?<![\w./:~\])-])(?:file://|~\w*|(?:\./)?\.\.)?/(?=[\w.])"
    r"(?:[^/\s,'\"](?:[^/\n,:'\"]*[^/\s,'\"])?/)*"
)
_ADDRESS = re.compile(
    r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\w)|(?<=\[)[\da-f]*:[\da-f]*:[\da-f:.]*(?=\]:\d)"
)
_SHARED = ("/dev/", "/proc/", "/sys/")
# Names so common that they say nothing, and that also occur as ordinary words.
_ANONYMOUS = {"root", "user", "admin", "runner", "ubuntu", "localhost", "test", "data", "torch"}


def without_secrets(text: str) -> str:
    """For the screen, which is often a CI log."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= 8:
            text = text.replace(value, "***")
    text = _URL_QUERY.sub(r"\1", text)
    text = _SECRET_SETTING.sub(r"\1***", text)
    return _URL_USER.sub("", text)


def public(text: str) -> str:
    text = without_secrets(text)
    text = _PATH.sub(lambda match: match[0] if match[0].startswith(_SHARED) else "", text)
    text = _ADDRESS.sub(lambda match: match[0] if is_loopback(match[0]) else "ADDRESS", text)
    for name, stand_in in _identities().items():
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, text)
    return text


def public_options(options: dict[str, Any]) -> dict[str, Any]:
    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return public_options(value)
        if isinstance(value, list | tuple):
            return [clean(item) for item in value]
        return public(value) if isinstance(value, str) else value

    return {name: "***" if _SECRET_NAME.search(name) else clean(v) for name, v in options.items()}


def _identities() -> dict[str, str]:
    names = {socket.gethostname(): "HOST", socket.gethostname().split(".")[0]: "HOST"}
    with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
        names[getpass.getuser()] = "USER"
    return {name: word for name, word in names.items() if len(name) > 2 and name not in _ANONYMOUS}

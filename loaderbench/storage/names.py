"""Which names of objects are safe to act on, and what may be repeated of a server's error."""

import re


def is_plain(name: str) -> bool:
    """Whether every server and file system takes this for a path below where it starts."""
    return "\0" not in name and not {"", ".", ".."} & set(re.split(r"[/\\]", name))


def error_code(text: str) -> str:
    """The rest of an S3 error may hold the access key and the session token."""
    found = re.search(r"<Code>([A-Za-z0-9.]{1,60})</Code>", text)
    return found[1] if found else ""

"""The errors that end a command with a message, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(Exception):
    """A wrong call or unusable input. The command prints it and exits with status 2."""


class Interrupted(Exception):
    """A run that lost a node or its bucket, and can be resumed. The command exits with 1."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question that names the nearest of `known`, or nothing if none is near."""
    spellings = {each.lower(): each for each in known}
    close = get_close_matches(name.lower(), spellings, n=1)
    return f'Did you mean "{spellings[close[0]]}"?' if close else ""


def unknown(what: str, name: str, known: Iterable[str]) -> UsageError:
    names = list(known)
    hint = suggestion(name, names) or f"Choose from: {', '.join(names) or 'none'}."
    return UsageError(f'Unknown {what} "{name}". {hint}')

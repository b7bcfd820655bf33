"""Whether `--data` is synthetic, named, remote or local, and where its files then are."""

from collections.abc import Callable
from pathlib import Path

from loaderbench import specs
from loaderbench.contracts import Source
from loaderbench.data.download import is_named
from loaderbench.data.generated import Generated
from loaderbench.data.location import Location, is_url, locate
from loaderbench.options import configure


def find_data(
    source: Source, generated: type[Generated], named: Callable[[str], Path]
) -> tuple[Location, bool]:
    """Also says whether it is synthetic. `named` fetches a named data set, or refuses it."""
    text = source.location
    if text.partition("[")[0].strip() == "synthetic":
        spec = specs.parse(text)
        folder = configure(generated, spec.name, spec.options).folder(source)
        return Location(folder, spec.text, [], {}), True
    if is_named(text):
        return Location(named(text), text, [], {}), False
    if is_url(text):
        from loaderbench.data.remote import fetch_url

        return fetch_url(source), False
    return locate(text), False

"""The `name[option=value]` notation for loaders, workloads and named data."""

import itertools
import math
import re

import msgspec

from loaderbench.errors import UsageError

MAX_LOADERS = 64

_SPEC = re.compile(r"(?P<name>[^\[\]]+?)\s*(?:\[(?P<options>[^\[\]]*)\])?")


class Spec(msgspec.Struct, frozen=True):
    text: str
    name: str
    options: dict[str, str]


def parse(text: str) -> Spec:
    """One spec. A value may still be a grid, such as `1|2|4`."""
    text = text.strip()
    match = _SPEC.fullmatch(text)
    if not match:
        raise UsageError(f'Cannot read "{text}". Write name or name[option=value,option=value].')
    options: dict[str, str] = {}
    for pair in filter(str.strip, (match["options"] or "").split(",")):
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value:
            raise UsageError(
                f'"{name}" in {text} has no value. Write option=value, or option=1|2 for a grid.'
            )
        if name in options:
            raise UsageError(f'"{name}" is given twice in {text}.')
        options[name] = value
    return Spec(text, match["name"], options)


def parse_list(text: str) -> list[Spec]:
    """Comma-separated specs, with each grid expanded."""
    grids = [parse(part) for part in re.split(r",(?![^\[\]]*\])", text) if part.strip()]
    count = sum(math.prod(v.count("|") + 1 for v in grid.options.values()) for grid in grids)
    if count > MAX_LOADERS:
        raise UsageError(
            f"That is {count:,} loader settings; one comparison takes at most {MAX_LOADERS}. "
            "Use a smaller grid."
        )
    return [spec for grid in grids for spec in _expand(grid)]


def _expand(grid: Spec) -> list[Spec]:
    points = list(itertools.product(*(value.split("|") for value in grid.options.values())))
    if len(points) == 1:
        return [grid]
    pairs = (",".join(map("=".join, zip(grid.options, point, strict=True))) for point in points)
    return [parse(f"{grid.name}[{options}]") for options in pairs]

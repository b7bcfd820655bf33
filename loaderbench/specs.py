"""The notations that users type: `name[option=value]`, grids, and ranges of thresholds."""

import itertools
import json
import math
import re
from collections.abc import Mapping

import msgspec

from loaderbench.errors import UsageError

MAX_LOADERS = 64
MAX_THRESHOLDS = 100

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


def make(name: str, options: Mapping[str, object]) -> Spec:
    """The spec that a user would type for these options."""
    return parse(f"{name}[{written(options)}]" if options else name)


def written(options: Mapping[str, object]) -> str:
    return ",".join(f"{option}={as_typed(value)}" for option, value in options.items())


def as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def parse_grids(text: str) -> list[Spec]:
    """Comma-separated specs, as they stand."""
    return [parse(part) for part in re.split(r",(?![^\[\]]*\])", text) if part.strip()]


def parse_list(text: str) -> list[Spec]:
    """Comma-separated specs, with each grid expanded."""
    grids = parse_grids(text)
    count = sum(math.prod(v.count("|") + 1 for v in grid.options.values()) for grid in grids)
    if count > MAX_LOADERS:
        raise UsageError(
            f"That is {count:,} settings; one comparison takes at most {MAX_LOADERS}. "
            "Use a smaller grid."
        )
    return [spec for grid in grids for spec in _expand(grid)]


def _expand(grid: Spec) -> list[Spec]:
    points = list(itertools.product(*(value.split("|") for value in grid.options.values())))
    if len(points) == 1:
        return [grid]
    return [make(grid.name, dict(zip(grid.options, point, strict=True))) for point in points]


def parse_thresholds(text: str) -> list[float]:
    """From `0.4:0.6:0.05`, both ends included, or from `0.4,0.5`. In rising order."""
    try:
        values = [float(part) for part in re.split("[:,]", text)]
        count = len(values) if all(map(math.isfinite, values)) else 0
        if ":" in text:
            first, last, step = values
            count = math.floor((last - first) / step + 1e-9) + 1
            values = [round(first + step * i, 9) for i in range(min(count, MAX_THRESHOLDS))]
    except (ValueError, ArithmeticError):
        count = 0
    if not 1 <= count <= MAX_THRESHOLDS:
        raise UsageError(
            f"--thresholds takes FIRST:LAST:STEP, such as 0.4:0.6:0.05, or a list such as "
            f'0.4,0.5, of at most {MAX_THRESHOLDS} values; not "{text}".'
        )
    return sorted(set(values))

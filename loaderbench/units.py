"""Quantities as people read them."""

import math
from collections.abc import Sequence

MOST_NAMED = 6


def significant(value: float, digits: int = 3) -> str:
    """`value` to about `digits` significant digits, never in exponent form."""
    if value == 0:
        return "0"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def size(count: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if abs(count) >= scale:
            return f"{significant(count / scale, 2)} {unit}"
    return f"{round(count)} B"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit in which to show a time, and its length in seconds."""
    return ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 600 else ("s", 1)


def duration(seconds: float) -> str:
    unit, scale = time_unit(seconds)
    return f"{seconds:.2f} s" if seconds < 1 else f"{significant(seconds / scale)} {unit}"


def energy(joules: float) -> str:
    return (
        f"{significant(joules / 3.6e6)} kWh" if joules >= 1e6 else f"{significant(joules / 1e3)} kJ"
    )


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${significant(amount, 2)}"


def score(value: float, name: str) -> str:
    if in_percent(name):
        return f"{round(100 * value, 1):g}%"
    exact = f"{value:.7g}"  # as a target is, whose last digit may matter
    return exact if float(exact) == value else f"{value:.4g}"


def in_percent(score_name: str) -> bool:
    return score_name.endswith("accuracy")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: list[str]) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def few(names: Sequence[str]) -> str:
    """As `listed`, with the end of a long list counted instead."""
    shown = list(names)
    if len(shown) > MOST_NAMED:
        shown[MOST_NAMED - 1 :] = [f"{len(shown) - MOST_NAMED + 1} others"]
    return listed(shown)


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def times(ratio: float) -> str:
    return f"{ratio:.2f}×"

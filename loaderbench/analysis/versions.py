"""The versions that each loader ran with, and those that set it apart from the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from loaderbench.records import Result


def versions_of(result: Result, entry: int) -> dict[str, str]:
    """What its trials found inside their processes counts over what was found beforehand."""
    own = result.entries[entry]
    found = [trial.versions for trial in [*result.trials, *result.scaling] if trial.entry == entry]
    return ({} if own.python else result.versions) | own.versions | _merged(found)


def changed_versions(result: Result, entry: int) -> dict[str, list[str]]:
    """Packages that were not the same in all of a loader's trials, as when a run is resumed."""
    found = (trial.versions for trial in [*result.trials, *result.scaling] if trial.entry == entry)
    return {package: seen for package, seen in _seen(found).items() if len(seen) > 1}


def release(result: Result, entry: int) -> str | None:
    """What tells this loader from another of the same library: by choice, the library's version."""
    name = result.entries[entry].name
    own = versions_of(result, entry)
    kin = (versions_of(result, n) for n, other in enumerate(result.entries) if other.name == name)
    differing = [p for p, seen in _seen(kin).items() if len(seen) > 1 and p in own]
    if not differing:
        return None
    package = min(differing, key=lambda p: (p != name, p in result.versions, p != "torch"))
    return own[package] if package == name else f"{package} {own[package]}"


def all_versions(result: Result) -> dict[str, str]:
    """The harness's packages, then the loaders'. Those of another environment bear its name."""
    own = (
        {f"{p} in {entry.python}" if entry.python else p: v for p, v in entry.versions.items()}
        for entry in result.entries
    )
    return _merged([result.versions, *own])


def _merged(versions: Iterable[Mapping[str, str]]) -> dict[str, str]:
    return {package: " / ".join(sorted(seen)) for package, seen in _seen(versions).items()}


def _seen(versions: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    seen: dict[str, list[str]] = defaultdict(list)
    for each in versions:
        for package, version in each.items():
            if version not in seen[package]:
                seen[package].append(version)
    return seen

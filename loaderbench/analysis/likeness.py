"""Whether two results measured the same work, and so may be compared."""

from loaderbench.records import Result


def differences(a: Result, b: Result, *, ignore_device: bool = False) -> list[str]:
    """How the work differs, in words. The machine and the libraries' versions are not work."""
    found = []
    if _fingerprint(a) != _fingerprint(b):
        found.append(f"the data differs: {_data(a)} against {_data(b)}")
    one, two = ({"name": r.workload.name, **r.workload.options} for r in (a, b))
    for name in one | two:
        if one.get(name) != two.get(name):
            found.append(f"the workload differs: {name} {one.get(name)} against {two.get(name)}")
    aspects = ["step", "measure", "page_cache", *(() if ignore_device else ("device",))]
    for aspect in aspects + ["target"] * (a.plan.measure == b.plan.measure):
        if (first := getattr(a.plan, aspect)) != (second := getattr(b.plan, aspect)):
            found.append(f"the {aspect.replace('_', ' ')} differs: {first} against {second}")
    return found


def _fingerprint(result: Result) -> str | None:
    return result.data.fingerprint if result.data else None


def _data(result: Result) -> str:
    data = result.data
    return f"{data.name} ({data.train:,} samples, {data.fingerprint[:8]})" if data else "none"

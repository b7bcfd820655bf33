"""Whether two results measured the same work, and so may be compared."""

from loaderbench import units
from loaderbench.records import Plan, Result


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
    for what, words in (("ranks differ", ranks_text), ("storage differs", storage_text)):
        if words(a.plan) != words(b.plan):
            found.append(f"the {what}: {words(a.plan)} against {words(b.plan)}")
    return found


def ranks_text(plan: Plan) -> str:
    ranks = units.counted(plan.ranks, "rank")
    return f"{ranks} on {plan.nodes:,} nodes" if plan.nodes > 1 else ranks


def storage_text(plan: Plan) -> str:
    """All that makes it different work. Its prices do not."""
    if not (storage := plan.storage):
        return "local disk"
    parts = ["S3 on loopback" if storage.loopback else "S3"]
    if storage.latency_ms:
        parts.append(f"{storage.latency_ms:g} ms added")
    if storage.mb_per_s:
        parts.append(f"capped at {storage.mb_per_s:g} MB/s{' a node' * (plan.nodes > 1)}")
    return ", ".join(parts)


def _fingerprint(result: Result) -> str | None:
    return result.data.fingerprint if result.data else None


def _data(result: Result) -> str:
    data = result.data
    return f"{data.name} ({data.train:,} samples, {data.fingerprint[:8]})" if data else "none"

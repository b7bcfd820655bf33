"""A result's setting and details in words. Every sentence is derived from the data."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC

from loaderbench import units
from loaderbench.analysis import payback
from loaderbench.analysis.efficiency import scaling_pairs
from loaderbench.analysis.likeness import ranks_text, storage_text
from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result
from loaderbench.report import figures

MOST_SETUPS = 4  # in sentences; more make a table


def names(rows: list[Row]) -> str:
    return units.few([row.label for row in rows])


def subject(result: Result) -> str:
    if not result.data:
        return "your own pipeline"
    own = "your own pipeline, and " * any(e.pipeline and not e.skipped for e in result.entries)
    return f"{own}{result.workload.spec} on {result.data.name}"


def date(result: Result) -> str:
    return f"{result.created.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def hardware(result: Result) -> str:
    machine, plan = result.machine, result.plan
    parts = [machine.cpu, units.counted(machine.cores, "core"), units.size(machine.memory_bytes)]
    if machine.gpu and plan.device == "cpu":
        parts.append(f"{machine.gpu} (unused)")
    elif machine.gpu:
        parts.append(f"{plan.nproc} × " * (plan.nproc > 1) + machine.gpu)
    return f"{plan.nodes:,} nodes, each " * (plan.nodes > 1) + ", ".join(parts)


def setting(result: Result) -> str:
    """The line above the table."""
    plan, machine, data = result.plan, result.machine, result.data
    parts = [subject(result), *([units.counted(data.train, "sample")] if data else [])]
    if plan.target is None:
        parts.append(f"step {plan.step}" + (f" ({plan.step_origin})" if plan.step_origin else ""))
    else:
        parts.append(f"target {units.score(plan.target, result.workload.score_name)}")
    if plan.measure == "estimate":
        parts.append("estimated times")
    cores = units.counted(machine.cores, "core") + " a node" * (plan.nodes > 1)
    price = f"{units.dollars(plan.price.usd_per_hour)}/h"
    parts += [
        f"{machine.gpu or 'cpu'}, {cores}",
        *([ranks_text(plan)] if plan.ranks > 1 else []),
        *([storage_text(plan)] if plan.storage else ["cold reads"] * (plan.page_cache == "cold")),
        units.counted(plan.repeats, "round") + ("" if result.finished else " planned"),
        price if plan.price.origin == "given" else f"{price} ({plan.price.origin})",
    ]
    return " · ".join(parts)


def simplest(summary: Summary) -> Iterator[str]:
    """What to do where the evidence names no single winner."""
    best = [row for row in summary.ranking if row.versus and row.versus.relation != "behind"]
    plain = [row for row in best if not row.entry.traits.converts]
    if plain and len(plain) < len(best) and not summary.verdict.withheld:
        yield f"No conversion is shown to beat {plain[0].label}, which needs none."


def order_changes(summary: Summary) -> Iterator[str]:
    changes = payback.overtakings(summary.ranking, summary.result)
    if summary.result.plan.target is not None:
        for row, _, epochs in sorted(changes, key=lambda change: change.after)[:1]:
            after = units.significant(float(f"{epochs:.2g}"), 1)
            yield f"{row.label} starts slowly, and would lead after about {after} epochs."
    elif changes:
        row, other, epochs = max(changes, key=lambda change: change.after)
        before = units.significant(float(f"{epochs:.2g}"), 1)
        yield f"{row.label} starts slowly: {other.label} is ahead in runs of under {before} epochs."


def ceiling(summary: Summary) -> str | None:
    if failure := summary.result.ceiling_failure:
        return f"The ceiling could not be measured: {failure.cause}."
    if not summary.ceiling:
        return None
    top = figures.rate(summary.ceiling["samples_per_s"].value)
    each = " on each rank" * (summary.result.plan.ranks > 1)
    text = f"Ceiling: {top} samples/s, with one batch replayed to the same step{each}."
    if summary.result.plan.step == "none":
        return f"Ceiling: with no step, the harness's loop alone could take {top} samples/s."
    if any(row.entry.pipeline and row.trials for row in summary.loaders):
        size = summary.result.workload.options.get("batch_size")
        return f"{text} That batch holds {size} samples, and your pipeline's may not."
    if summary.result.plan.target is not None:
        return f"{text} The loaders' rates include evaluation."
    return text


def setups(summary: Summary) -> Iterator[str]:
    """Stored form, decoder and workers, which often matter more than the library."""

    def setup(row: Row) -> str:
        traits, workers = row.entry.traits, row.entry.options.get("workers", 0)
        count = units.counted(workers, "worker") + " a rank" * (summary.result.plan.ranks > 1)
        return f"{traits.stored_form}, {traits.decoder} decoder, {count}"

    rows = [row for row in summary.loaders if row.trials and not row.entry.pipeline]
    for text, group in grouped(rows, setup).items():
        everyone = len(group) == len(rows) > 2
        yield f"{'All' if everyone else units.listed([row.spec for row in group])}: {text}."


def conversion(summary: Summary) -> Iterator[str]:
    rows = [r for r in summary.loaders if r.entry.prepared and r.entry.traits.converts and r.trials]
    repaid = figures.repaid_column(summary)
    parts = []
    for row in rows:
        took, size = (row.metrics[name].value for name in ("prepare_s", "disk_bytes"))
        parts.append(f"{row.spec} {units.duration(took)}, {units.size(size)}")
        if (after := repaid.cell(row)) not in (figures.ABSENT, figures.NO_GAIN):
            parts[-1] += f" (repaid after {after})"
    if parts:
        yield f"Conversion, paid once: {'; '.join(parts)}."


def extras(summary: Summary) -> Iterator[str]:
    """The figures that were asked for besides the time, or that only a GPU gives."""
    for column in figures.scorecard_columns(summary):
        cells = [f"{r.spec} {column.cell(r)}" for r in summary.ranking or summary.loaders]
        if not all(cell.endswith(figures.ABSENT) for cell in cells):
            yield f"{column.title[0].upper()}{column.title[1:]}: {'; '.join(cells)}."


def scaling(summary: Summary) -> str:
    """How to read a scaling efficiency."""
    result, plan = summary.result, summary.result.plan
    parts = [
        f"Scaling efficiency is the throughput of {plan.ranks:,} ranks, divided by {plan.ranks:,} "
        "times that of one rank with the same workers."
    ]
    if plan.target is not None:
        parts.append("Both are from short trials without evaluation.")
    if plan.nproc > 1:
        parts.append(f"The lone rank had all of a node's cores, which {plan.nproc:,} ranks share.")
    pairs = (scaling_pairs(result, row.index).values() for row in summary.loaders)
    if disturbed := sum(trial.disturbed for own in pairs for pair in own for trial in pair):
        parts.append(f"Other work disturbed {disturbed:,} of the trials behind it.")
    return " ".join(parts)


def audit(summary: Summary) -> str | None:
    audited = [row for row in summary.loaders if row.checks]
    if not summary.result.plan.audited:
        return "Not audited: the loaders may have done different work."
    clean = [row for row in audited if row.status in ("ok", "missed") and not row.notes]
    if not clean:
        return None
    text = "Audit passed." if len(clean) == len(audited) else f"Audit passed: {names(clean)}."
    unjudged = {check.name for row in clean for check in row.checks if check.outcome == "unjudged"}
    return f"{text} Too few batches to judge: {', '.join(sorted(unjudged))}." if unjudged else text


def grouped(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups

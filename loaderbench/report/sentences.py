"""What is said about a result in words. Every sentence is derived from the data, as plain text."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from loaderbench import units
from loaderbench.analysis import payback, reads
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import MOST_ROUNDS, TIE
from loaderbench.analysis.summary import Summary
from loaderbench.records import Result
from loaderbench.report import figures

MOST_NAMED = 6


def names(rows: list[Row]) -> str:
    specs = [row.spec for row in rows]
    if len(specs) > MOST_NAMED:
        specs[MOST_NAMED - 1 :] = [f"{len(specs) - MOST_NAMED + 1} others"]
    return units.listed(specs)


def subject(result: Result) -> str:
    if not result.data:
        return "your own pipeline"
    return f"{result.workload.spec} on {result.data.name}"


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
    price = f"{units.dollars(plan.price.usd_per_hour)}/h"
    parts += [
        f"{machine.gpu or 'cpu'}, {units.counted(machine.cores, 'core')}",
        *(["cold reads"] if plan.page_cache == "cold" else []),
        units.counted(plan.repeats, "round") + ("" if result.finished else " planned"),
        price if plan.price.origin == "given" else f"{price} ({plan.price.origin})",
    ]
    return " · ".join(parts)


def verdict(summary: Summary) -> str:
    """The answer, with its ties."""
    if not summary.verdict.step_bound:
        return _standings(summary)
    step = "model" if summary.result.plan.step == "model" else "accelerator"
    if len(summary.ranking) == 1:
        return f"The {step} is the bottleneck, so a faster loader would not matter here."
    opening = f"The {step} is the bottleneck for all, so the loader does not matter here"
    if all(r.versus and r.versus.ratio.value <= 1 + TIE for r in summary.ranking):
        return f"{opening}."
    counts = ", the samples needed" * any(row.own_count for row in summary.ranking)
    return f"{opening}, but for start-up{counts} and a few percent. {_standings(summary)}"


def _standings(summary: Summary) -> str:
    ranking, tta = summary.ranking, summary.result.plan.target is not None
    if summary.verdict.withheld:
        return f"No verdict: {summary.verdict.withheld}."
    if not ranking:
        return _no_ranking(summary)
    estimated = "estimated " * summary.verdict.estimated
    prize = f"the lowest {estimated}time and cost" if tta else "the highest throughput"
    leader = ranking[0]
    if len(ranking) == 1:
        return f"{leader.spec} is the only loader ranked, so there is nothing to compare it with."
    tied, unsure, behind = (
        [row for row in ranking if row.versus and row.versus.relation == relation]
        for relation in ("tied", "not separated", "behind")
    )
    if not tied and not unsure:
        assert behind[0].versus
        ratio = behind[0].versus.ratio.value
        margin = f"{ratio - 1:.0%} longer" if ratio < 1.5 else f"{ratio:.1f} times as long"
        return f"{leader.spec} has {prize}; the next, {behind[0].spec}, takes {margin}."
    if not unsure:
        return f"{names([leader, *tied])} are tied, within 5%, for {prize}."
    opening = f"{names([leader, *tied])} {'are tied' if tied else 'leads'} for {prize}"
    doubt = f"{'are' if tied else 'is'} not separated from {names(unsure)}"
    return f"{opening}, but {doubt}: {_wanted(leader, unsure)}."


def _wanted(leader: Row, unsure: list[Row]) -> str:
    if not all(row.shares_count_with(leader) for row in unsure):
        return "their counts of samples come from different trainings; --measure tta runs more"
    if leader.curves and not all(row.versus and row.versus.rounds_needed for row in unsure):
        return "an estimate cannot settle so small a gap, but --measure tta may"
    versus = [row.versus for row in unsure if row.versus]
    if any(v.ratio.low is None for v in versus):
        return "one round gives no intervals"
    needed = [v.rounds_needed for v in versus]
    counts = sorted(count or math.inf for count in needed)
    ends = [
        f"over {MOST_ROUNDS:,}" if math.isinf(n) else f"about {n}" for n in (counts[0], counts[-1])
    ]
    span = ends[0] if counts[0] == counts[-1] else f"{ends[0]} to {ends[1].removeprefix('about ')}"
    return f"settling that would take {span} rounds"


def _no_ranking(summary: Summary) -> str:
    if any(row.status == "missed" for row in summary.loaders):
        return "No loader reached the target in most runs. Ease --target, or train more epochs."
    if any(row.entry.pipeline and row.status == "ok" for row in summary.loaders):
        return "Your own pipelines are measured but not ranked, as their work cannot be audited."
    return "No loader could be ranked."


def order_changes(summary: Summary) -> Iterator[str]:
    changes = payback.overtakings(summary.ranking, summary.result)
    if summary.result.plan.target is not None:
        for row, _, epochs in sorted(changes, key=lambda change: change.after)[:1]:
            after = units.significant(float(f"{epochs:.2g}"), 1)
            yield f"{row.spec} starts slowly, and would lead after about {after} epochs."
    elif changes:
        row, other, epochs = max(changes, key=lambda change: change.after)
        before = units.significant(float(f"{epochs:.2g}"), 1)
        yield f"{row.spec} starts slowly: {other.spec} is ahead in runs of under {before} epochs."


def ceiling(summary: Summary) -> str | None:
    if failure := summary.result.ceiling_failure:
        return f"The ceiling could not be measured: {failure.cause}."
    if not summary.ceiling:
        return None
    top = figures.rate(summary.ceiling["samples_per_s"].value)
    text = f"Ceiling: {top} samples/s, with one batch replayed to the same step."
    if any(row.entry.pipeline and row.trials for row in summary.loaders):
        return (
            f"{text} That batch holds {summary.result.workload.options.get('batch_size')} samples."
        )
    if summary.result.plan.target is not None:
        return f"{text} The loaders' rates include evaluation."
    return text


def setups(summary: Summary) -> Iterator[str]:
    """Stored form, decoder and workers, which often matter more than the library."""

    def setup(row: Row) -> str:
        traits, workers = row.entry.traits, row.entry.options.get("workers", 0)
        return f"{traits.stored_form}, {traits.decoder} decoder, {units.counted(workers, 'worker')}"

    rows = [row for row in summary.loaders if row.trials and not row.entry.pipeline]
    for text, group in _grouped(rows, setup).items():
        everyone = len(group) == len(rows) > 2
        yield f"{'All' if everyone else units.listed([row.spec for row in group])}: {text}."


def conversion(summary: Summary) -> Iterator[str]:
    rows = [r for r in summary.loaders if r.entry.prepared and r.entry.traits.converts and r.trials]
    paybacks = {
        found.row.index: found for found in payback.conversions(summary.ranking, summary.result)
    }
    unit = "run" if summary.result.plan.target is not None else "epoch"
    parts = []
    for row in rows:
        took, size = (row.metrics[name].value for name in ("prepare_s", "disk_bytes"))
        parts.append(f"{row.spec} {units.duration(took)}, {units.size(size)}")
        if (found := paybacks.get(row.index)) and math.isfinite(found.after):
            parts[-1] += f" (repaid after {units.counted(int(found.after), unit)})"
    if parts:
        yield f"Conversion, paid once: {'; '.join(parts)}."


def extras(summary: Summary) -> Iterator[str]:
    """The figures that were asked for besides the time, or that only a GPU gives."""
    for column in figures.scorecard_columns(summary):
        cells = [f"{r.spec} {column.cell(r)}" for r in summary.ranking or summary.loaders]
        if not all(cell.endswith(figures.ABSENT) for cell in cells):
            yield f"{column.title[0].upper()}{column.title[1:]}: {'; '.join(cells)}."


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


def row_remarks(summary: Summary) -> Iterator[tuple[Row, str]]:
    """Why a row is not ranked, or what sets it apart."""
    for row in summary.loaders:
        if row.status == "missed":
            yield row, f"{row.reason}."
        elif row.reason:
            verb = "failed" if row.status == "failed" else f"is {row.status}"
            yield row, f"{verb}: {row.reason.rstrip('.')}."
        elif row.entry.pipeline:
            sizes = {round(t.timing.samples / t.timing.batches) for t in row.trials.values()}
            counted = f", counted at about {max(sizes):,} samples a batch" if sizes else ""
            yield row, f"is your own unaudited pipeline{counted}."
        elif row.own_count:
            yield (
                row,
                f"is ranked on its own count of samples: {'; '.join(row.notes) or row.own_count}.",
            )
        elif row.notes:
            yield row, f"is ranked with a note: {'; '.join(row.notes)}."
        if row.status == "ok" and row.curves and row.metrics["tta_s"].high == math.inf:
            yield row, "has only a lower bound: one of the untimed trainings missed the target."
        if row.status == "ok" and row.misses:
            yield row, f"missed the target in {row.misses} of {len(row.trials)} rounds."


def caveats(summary: Summary) -> Iterator[str]:
    result, data = summary.result, summary.result.data
    measured = [row for row in summary.loaders if row.trials]
    if not result.finished:
        yield "The run did not finish: these are the trials that it completed."
    if result.plan.measure == "estimate":
        trainings = units.counted(sum(c.entry is None for c in result.curves), "untimed training")
        yield (
            f"Times and costs are estimates, from {trainings} and a short probe a round. "
            "A time's interval includes the spread between seeds."
        )
    if data and data.synthetic:
        yield "The data is synthetic. Use --data for an answer about your own."
    if data and data.train < data.source_train:
        yield f"This is a sample of {data.train:,} of the {data.source_train:,} training samples."
    if data and data.left_out:
        shown = ", ".join(file.name for file in data.left_out[:3])
        count = units.counted(len(data.left_out), "unusable file")
        yield f"Left out for all loaders: {count} ({shown}{', …' * (len(data.left_out) > 3)})."
    if data and data.converted:
        yield f"{units.counted(data.converted, 'image')} had to be converted to upright RGB."
    whole = {r.index for r in measured if any(t.timing.epoch_ends_s for t in r.trials.values())}
    if unproven := [row for row in measured if row.checks and row.index not in whole]:
        yield (
            f"No trial of {names(unproven)} ran a whole epoch, so samples dropped at full size "
            'would not show. "loaderbench audit" checks that.'
        )
    if disturbed := [row for row in measured if row.disturbed]:
        count = units.counted(sum(row.disturbed for row in disturbed), "trial")
        yield f"Other work on the machine disturbed {count}, of {names(disturbed)}."
    yield from _read_caveats(measured, result)
    stored = [row for row in measured if row.entry.prepared]
    systems = _grouped(
        stored, lambda row: row.entry.prepared.file_system if row.entry.prepared else ""
    )
    if len(systems) > 1:
        places = "; ".join(f"{names(group)} on {system}" for system, group in systems.items())
        yield f"The loaders read from different file systems: {places}."


def _read_caveats(rows: list[Row], result: Result) -> Iterator[str]:
    found = ((row, reads.share_from_storage(row, result)) for row in rows)
    shares = [(row, share) for row, share in found if share is not None]
    if result.plan.page_cache == "warm":
        if cold := [row for row, share in shares if share > reads.WARM_SHARE]:
            yield f"The page cache was meant to be warm, but {names(cold)} read from storage."
    elif result.plan.measure == "tta":
        if not result.plan.exceeds_memory:
            yield "Only the first epoch of each trial was cold."
    elif ahead := [(row, share) for row, share in shares if share < reads.FULLY_COLD_SHARE]:
        parts = units.listed([f"{row.spec} ({share:.0%})" for row, share in ahead])
        yield f"Start-up read ahead, which flatters a cold rate. Read while timed: {parts}."


def _grouped(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups

"""Who is best, in words, with the ties and what it would take to settle the rest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import MOST_ROUNDS, TIE, Versus
from loaderbench.analysis.study import Study
from loaderbench.analysis.summary import Summary


class _Place(NamedTuple):
    label: str
    row: Row
    versus: Versus


def verdict(summary: Summary) -> str:
    if not summary.verdict.step_bound:
        return _of_loaders(summary)
    step = "model" if summary.result.plan.step == "model" else "accelerator"
    if len(summary.ranking) == 1:
        return f"The {step} is the bottleneck, so a faster loader would not matter here."
    opening = f"The {step} is the bottleneck for all, so the loader does not matter here"
    if all(r.versus and r.versus.ratio.value <= 1 + TIE for r in summary.ranking):
        return f"{opening}."
    counts = ", the samples needed" * any(row.own_count for row in summary.ranking)
    return f"{opening}, but for start-up{counts} and a few percent. {_of_loaders(summary)}"


def study_verdict(study: Study) -> str:
    if not study.ranking:
        return "No loader could be ranked at any of these settings."
    if len(study.ranking) > 1 and all(p.is_bound for p in study.points if p.row.versus):
        return "No verdict: every setting missed the target in some rounds. Train more epochs."
    places = [_Place(s.label, s.row, s.versus) for s in study.ranking if s.versus]
    drifted = "the machine's speed changed between them" if study.drift else None
    return _standings(places, _prize(study.summaries[0]), drifted)


def _of_loaders(summary: Summary) -> str:
    plan = summary.result.plan
    if summary.verdict.withheld:
        return f"No verdict: {summary.verdict.withheld}."
    if not summary.ranking:
        return _no_ranking(summary)
    places = [_Place(row.label, row, row.versus) for row in summary.ranking if row.versus]
    # Over storage, cost follows the transfers as well as the time.
    cost = " and cost" * (plan.target is not None and not plan.storage)
    return _standings(places, _prize(summary) + cost)


def _prize(summary: Summary) -> str:
    if summary.result.plan.target is not None:
        return f"the lowest {'estimated ' * summary.verdict.estimated}time"
    return "the highest throughput" + " after the first epoch" * bool(summary.result.plan.storage)


def _standings(places: Sequence[_Place], prize: str, obstacle: str | None = None) -> str:
    """`obstacle` is a reason for doubt that more rounds would not remove."""
    leader, *others = places
    if not others:
        return f"{leader.label} is the only loader ranked, so there is nothing to compare it with."
    tied, unsure, behind = (
        [place for place in others if place.versus.relation == relation]
        for relation in ("tied", "not separated", "behind")
    )
    if not tied and not unsure:
        label, _, versus = behind[0]
        ratio = versus.ratio.value
        margin = f"{ratio - 1:.0%} longer" if ratio < 1.5 else f"{ratio:.1f} times as long"
        bound = "at least " * (versus.ratio.high == math.inf)
        return f"{leader.label} has {prize}; the next, {label}, takes {bound}{margin}."
    front = units.few([place.label for place in (leader, *tied)])
    if not unsure:
        return f"{front} are tied, within 5%, for {prize}."
    opening = f"{front} {'are tied' if tied else 'leads'} for {prize}"
    doubt = f"{'are' if tied else 'is'} not separated from {units.few([p.label for p in unsure])}"
    return f"{opening}, but {doubt}: {obstacle or _wanted(leader.row, unsure)}."


def _wanted(leader: Row, unsure: Sequence[_Place]) -> str:
    rows, versus = [place.row for place in unsure], [place.versus for place in unsure]
    if held := [row.label for row in (leader, *rows) if row.gateway_bound]:
        return f"the gateway set the pace of {units.few(list(dict.fromkeys(held)))}"
    if any(v.ratio.high == math.inf for v in versus):
        return "a round that missed the target gives only a lower bound"
    if not all(row.shares_count_with(leader) for row in rows):
        return "their counts of samples come from different trainings; --measure tta runs more"
    if leader.curves and not all(v.rounds_needed for v in versus):
        return "an estimate cannot settle so small a gap, but --measure tta may"
    if any(v.ratio.low is None for v in versus):
        return "one round gives no intervals"
    counts = sorted(v.rounds_needed or math.inf for v in versus)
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

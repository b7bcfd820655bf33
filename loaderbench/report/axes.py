"""What is said about a grid: the order under the tutorials' settings, and joint gains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from loaderbench import units
from loaderbench.analysis.gains import Change, Finding, Gains, joint_gains
from loaderbench.analysis.grid import loader_points
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.tutorials import Lead, reversals
from loaderbench.report import figures

MOST_REVERSALS, MOST_FINDINGS = 2, 4
_FINDINGS: dict[Finding, str] = {
    "multiply": "The gains of {} multiply, within 5%,",
    "fall short": "The gains of {} fall short of their product",
    "exceed": "The gains of {} exceed their product",
    "not settled": "Whether the gains of {} multiply is not settled",
}


def axis_sentences(summary: Summary) -> Iterator[str]:
    yield from tutorial_sentences(summary)
    yield from gain_sentences(joint_gains(loader_points(summary)))


def tutorial_sentences(summary: Summary) -> Iterator[str]:
    def lead(found: Lead) -> str:
        ahead, behind = found.ahead.row.spec, found.behind.row.spec
        return f"{ahead} is {units.times(found.ratio)} as fast as {behind}"

    if not (found := reversals(summary)):
        return
    parts = ["The tutorials' settings rank the libraries differently."]
    for tutorial, best in found[:MOST_REVERSALS]:
        parts.append(f"With them {lead(tutorial)}; at their best, {lead(best)}.")
    if more := found[MOST_REVERSALS:]:
        pairs = [f"{best.ahead.family} passes {best.behind.family}" for _, best in more]
        parts.append(f"Likewise {units.few(pairs)}.")
    yield " ".join(parts)


def gain_sentences(gains: Sequence[Gains]) -> Iterator[str]:
    """One for each pair of options and finding, with the figures of its first case."""
    groups: dict[tuple[str, Finding], list[Gains]] = defaultdict(list)
    for each in gains:
        pair = " and ".join(sorted([each.first.option, each.second.option]))
        groups[pair, each.finding].append(each)
    told = sorted(groups.items(), key=lambda group: group[0][1] == "not settled")[:MOST_FINDINGS]
    for (pair, finding), (first, *others) in told:
        sentence = (
            f"{_FINDINGS[finding].format(pair)} for {first.label}: "
            f"{change(first.first)} gives {units.times(first.first.gain)} and "
            f"{change(first.second)} gives {units.times(first.second.gain)}; both give "
            f"{units.times(first.joint)}, which is "
            f"{figures.ratio(first.interaction)} their product."
        )
        likewise = units.few([other.label for other in others])
        yield f"{sentence} Likewise for {likewise}." if others else sentence
    if more := len(gains) - sum(len(group) for _, group in told):
        yield f"The report's table has {units.counted(more, 'more pair')} of changes."


def change(found: Change) -> str:
    return f"{found.option} {found.before} → {found.after}"

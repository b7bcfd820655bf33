"""Which sections a report has, and in what order, for one result or for many."""

from collections import Counter
from collections.abc import Iterator, Sequence

from loaderbench import units
from loaderbench.analysis.grouping import by_machine, by_work, newest_of_each_loader
from loaderbench.analysis.likeness import differences
from loaderbench.analysis.summary import Summary, summarise
from loaderbench.records import Result
from loaderbench.report import sentences
from loaderbench.report.document import Block, Code, Heading, Paragraph, Table
from loaderbench.report.looks import Look, assign
from loaderbench.report.sections import (
    accuracy,
    answer,
    audit,
    cost,
    history,
    machines,
    resources,
    setup,
    time_spent,
)
from loaderbench.report.sections.view import View, date, hardware

_SECTIONS = (answer, accuracy, time_spent, resources, cost, audit, setup)


def outline(summaries: Sequence[Summary]) -> list[Block]:
    """The first block is the title."""
    works = by_work([_publishable(summary) for summary in summaries])
    looks = assign(row.spec for work in works for summary in work for row in summary.loaders)
    if len(works) == len(works[0]) == 1:
        return list(_one(View(works[0][0], looks)))
    return list(_many(works, looks))


def _publishable(summary: Summary) -> Summary:
    """With the stored specs, since typed ones may hold paths, and with repeated specs numbered."""
    seen: Counter[str] = Counter()
    specs = []
    for entry in summary.result.entries:
        seen[entry.spec] += 1
        specs.append(entry.spec if seen[entry.spec] == 1 else f"{entry.spec} ({seen[entry.spec]})")
    if specs == [row.spec for row in summary.loaders]:
        return summary
    return summarise(summary.result, specs=specs)


def _title(result: Result) -> str:
    if result.plan.target is None:
        return f"Throughput: {sentences.subject(result)}"
    name = result.workload.score_name
    return f"Time to {units.score(result.plan.target, name)} {name}: {sentences.subject(result)}"


def _byline(result: Result) -> Paragraph:
    return Paragraph(f"{sentences.setting(result)} · {date(result)}", "aside")


def _one(view: View) -> Iterator[Block]:
    yield Heading(1, _title(view.result))
    yield _byline(view.result)
    for module in _SECTIONS:
        yield from module.section(view)


def _many(works: list[list[Summary]], looks: dict[str, Look]) -> Iterator[Block]:
    count = units.counted(sum(map(len, works)), "result")
    titles = [_title(work[0].result) for work in works]
    if len(works) == 1:
        yield Heading(1, titles[0])
        yield Paragraph(f"{count} of the same work.", "aside")
    else:
        titles = [f"{number}. {title}" for number, title in enumerate(titles, 1)]
        yield Heading(1, f"Data loaders in {len(works)} comparisons")
        yield Paragraph(f"{count}. Runs of different work are never ranked together.", "aside")
    lines = [
        [title, hardware(runs[-1].result), sentences.verdict(runs[-1])]
        for title, work in zip(titles, works, strict=True)
        for runs in by_machine(work)
    ]
    if len(works) > 1:
        yield Table(["comparison", "machine", "newest answer"], lines, left=3)
    elif len(lines) > 1:
        yield Table(["machine", "newest answer"], [line[1:] for line in lines], left=2)
    for number, work in enumerate(works):
        yield Heading(2, titles[number] if len(works) > 1 else "Results")
        yield from _likeness(works, number)
        yield from _work(by_machine(work), looks)


def _likeness(works: list[list[Summary]], number: int) -> Iterator[Block]:
    """Why a comparison stands apart from an earlier one of the same workload and data."""
    result = works[number][0].result
    for earlier, (first, *_) in enumerate(works[:number], 1):
        if sentences.subject(first.result) == sentences.subject(result):
            found = "; ".join(differences(first.result, result, ignore_device=True)).rstrip(".")
            yield Paragraph(f"Not ranked with comparison {earlier}: {found}.")
            return


def _work(histories: list[list[Summary]], looks: dict[str, Look]) -> Iterator[Block]:
    if len(histories) > 1:
        yield from machines.section([View(runs[-1], looks) for runs in histories])
    for runs in histories:
        for age, summary in enumerate(newest_of_each_loader(runs)):
            result = summary.result
            title = "Earlier leaderboard" if age else "Leaderboard"
            yield Heading(3, f"{title} on {hardware(result)}" if len(histories) > 1 else title)
            yield _byline(result)
            yield from answer.section(View(summary, looks), drawn=not age)
            yield setup.facts(result, fold="Machine, versions and settings")
            yield Code(result.command)
        if len(runs) > 1:
            yield from history.section(runs, looks)

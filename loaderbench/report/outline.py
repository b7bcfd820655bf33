"""Which sections a report has, and in what order, for one result or for many."""

from collections import Counter
from collections.abc import Iterator, Sequence

from loaderbench import units
from loaderbench.analysis.grouping import by_machine, by_work, newest_of_each_loader
from loaderbench.analysis.likeness import differences
from loaderbench.analysis.study import Study, studies
from loaderbench.analysis.summary import Summary, summarise
from loaderbench.records import Result
from loaderbench.report import sentences
from loaderbench.report.document import Block, Heading, Paragraph, Table
from loaderbench.report.looks import Look, assign
from loaderbench.report.sections import (
    accuracy,
    answer,
    audit,
    bottleneck,
    cost,
    grids,
    history,
    machines,
    ranks,
    resources,
    setup,
    snippet,
    storage,
    stored_form,
    study,
    time_spent,
    tuning,
)
from loaderbench.report.sections.view import View
from loaderbench.report.sentences import date, hardware
from loaderbench.report.study import subject as study_subject
from loaderbench.report.verdicts import verdict

_SECTIONS = (
    answer,
    storage,
    ranks,
    tuning,
    grids,
    stored_form,
    accuracy,
    time_spent,
    bottleneck,
    resources,
    cost,
    audit,
    setup,
    snippet,
)


def outline(summaries: Sequence[Summary]) -> list[Block]:
    """The first block is the title."""
    works = by_work([_publishable(summary) for summary in summaries])
    looks = assign(row.spec for work in works for summary in work for row in summary.loaders)
    if len(works) == len(works[0]) == 1:
        return list(_one(View(works[0][0], looks)))
    everything = [summary for work in works for summary in work]
    found = studies(everything)
    if len(found) == 1 and len(found[0].summaries) == len(everything):
        return list(_study(found[0], looks))
    return list(_many(works, found, looks))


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


def _title(summary: Summary, subject: str = "") -> str:
    result = summary.result
    subject = subject or sentences.subject(result)
    if result.plan.target is None:
        return f"Throughput: {subject}"
    time, name = (
        "Estimated time" if summary.verdict.estimated else "Time",
        result.workload.score_name,
    )
    return f"{time} to {units.score(result.plan.target, name)} {name}: {subject}"


def _byline(result: Result) -> Paragraph:
    return Paragraph(f"{sentences.setting(result)} · {date(result)}", "aside")


def _one(view: View) -> Iterator[Block]:
    yield Heading(1, _title(view.summary))
    yield _byline(view.result)
    for module in _SECTIONS:
        yield from module.section(view)


def _study(found: Study, looks: dict[str, Look]) -> Iterator[Block]:
    first = found.summaries[0]
    yield Heading(1, _title(first, study_subject(found)))
    yield _study_byline(found)
    yield from study.section(found, level=2)
    yield Heading(2, "The loaders at each setting")
    for summary in found.summaries:
        yield Heading(3, summary.result.workload.spec)
        yield from _leaderboard(View(summary, looks), drawn=False)
    for leader in found.ranking[:1]:
        yield from snippet.of_loader(
            leader.summary.result, leader.row, leader.label, len(found.best)
        )


def _study_byline(found: Study) -> Paragraph:
    result = found.summaries[0].result
    parts = [f"{len(found.summaries)} settings", hardware(result), date(result)]
    return Paragraph(" · ".join(parts), "aside")


def _many(
    works: list[list[Summary]], found: list[Study], looks: dict[str, Look]
) -> Iterator[Block]:
    count = units.counted(sum(map(len, works)), "result")
    titles = [_title(work[0]) for work in works]
    if len(works) == 1:
        yield Heading(1, titles[0])
        yield Paragraph(f"{count} of the same work.", "aside")
    else:
        titles = [f"{number}. {title}" for number, title in enumerate(titles, 1)]
        yield Heading(1, f"Data loaders in {len(works)} comparisons")
        rule = "never ranked together" + ", except as a study of one workload's options" * bool(
            found
        )
        yield Paragraph(f"{count}. Runs of different work are {rule}.", "aside")
    for each in found:
        yield Heading(2, _title(each.summaries[0], study_subject(each)))
        yield _study_byline(each)
        yield from study.section(each, level=3)
    if found:
        yield Heading(2, "Each comparison")
    lines = [
        [title, hardware(runs[-1].result), verdict(runs[-1])]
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
            yield from _leaderboard(View(summary, looks), drawn=not age)
        if len(runs) > 1:
            yield from history.section(runs, looks)


def _leaderboard(view: View, drawn: bool) -> Iterator[Block]:
    yield _byline(view.result)
    yield from answer.section(view, drawn=drawn)
    yield from storage.table(view)
    yield from ranks.table(view)
    yield setup.facts(view.result, fold="Machine, versions and settings")
    yield from setup.repeating(view.result)

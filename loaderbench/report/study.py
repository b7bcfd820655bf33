"""A study of the workload's options in words, as a table, and on a terminal."""

from collections.abc import Callable, Iterator

from rich.console import Console

from loaderbench import units
from loaderbench.analysis.gains import joint_gains
from loaderbench.analysis.stats import MOST_ROUNDS, Estimate
from loaderbench.analysis.study import Standing, Study
from loaderbench.report import figures
from loaderbench.report.axes import few, gain_sentences, ratio
from loaderbench.report.console import plain_table, text


def show_study(study: Study, console: Console) -> None:
    console.print(text(subject(study), "bold"), end="\n\n")
    header, *lines = table(study)
    shown = plain_table(*header, left=1)
    for standing, line in zip([*study.ranking, *study.unranked], lines, strict=True):
        best = standing.versus and standing.versus.relation != "behind"
        shown.add_row(*map(text, line), style="green" if best else None)
    console.print(shown, "")
    console.print(text(verdict(study), "bold"))
    for sentence in [*gain_sentences(joint_gains(study.points)), *remarks(study)]:
        console.print(text(sentence))
    console.print(text(" ".join(how_to_read(study)), "dim"))


def subject(study: Study) -> str:
    result = study.summaries[0].result
    assert result.data
    return f"{result.workload.name} on {result.data.name}, by {units.listed(list(study.options))}"


def table(study: Study) -> list[list[str]]:
    """The header, then the ranking, then the rest. A column with no figure is left out."""
    result = study.summaries[0].result

    def cell(metric: str, show: Callable[[Estimate | None], str]) -> Callable[[Standing], str]:
        return lambda standing: show(standing.estimate and standing.row.metrics.get(metric))

    def score(value: float) -> str:
        return units.score(value, result.workload.score_name)

    def cost(standing: Standing) -> str:
        usd_a_second = standing.summary.result.plan.price.usd_per_hour / 3600
        time = standing.estimate
        return figures.plain(time and time.times(usd_a_second), units.dollars)

    columns: dict[str, Callable[[Standing], str]] = {"loader and workload": lambda s: s.label}
    if result.plan.target is None:
        columns |= {
            "samples/s": lambda s: figures.with_interval(s.estimate, figures.rate),
            "vs best": lambda s: _standing(s, study),
            "cost/epoch": cell("cost_usd", lambda e: figures.plain(e, units.dollars)),
        }
    else:
        time = f"{'est. ' * study.estimated}time to {score(result.plan.target)}"
        columns |= {
            time: lambda s: figures.time_with_interval(s.estimate),
            "final score": cell("final_score", lambda e: _between(e, score)),
            "vs best": lambda s: _standing(s, study),
            f"{'est. ' * study.estimated}cost": cost,
            "samples": cell("samples_to_target", lambda e: figures.plain(e, figures.rate)),
        }
    standings = [*study.ranking, *study.unranked]
    cells = [[title, *map(column, standings)] for title, column in columns.items()]
    kept = [column for column in cells if set(column[1:]) != {figures.ABSENT}]
    return [list(line) for line in zip(*kept, strict=True)]


def _between(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    if estimate is None or estimate.low is None or estimate.high is None:
        return figures.plain(estimate, show)
    return f"{show(estimate.value)} ({show(estimate.low)}–{show(estimate.high)})"


def _standing(standing: Standing, study: Study) -> str:
    if standing.versus is None:
        return figures.standing(standing.row, standing.summary)
    if standing.versus.relation == "leader":
        return "best" if len(study.best) == 1 else "lead"
    return ratio(standing.versus.ratio)


def verdict(study: Study) -> str:
    """The answer, with its ties."""
    if not study.ranking:
        return "No loader could be ranked at any of these settings."
    leader, *others = study.ranking
    if not others:
        return f"{leader.label} is the only one ranked, so there is nothing to compare it with."
    if all(point.is_bound for point in study.points if point.row.versus):
        return "No verdict: every setting missed the target in some rounds. Train more epochs."
    prize = "the highest throughput" if study.metric == "samples_per_s" else "the lowest time"
    if study.estimated:
        prize = "the lowest estimated time"
    tied, unsure, behind = (
        [(s.label, s.versus) for s in others if s.versus and s.versus.relation == relation]
        for relation in ("tied", "not separated", "behind")
    )
    if not tied and not unsure:
        label, versus = behind[0]
        margin = ratio(versus.ratio).replace("≥", "at least")
        return f"{leader.label} has {prize}; the next, {label}, takes {margin} as long."
    front = few([leader.label, *(label for label, _ in tied)])
    if not unsure:
        return f"{front} are tied, within 5%, for {prize}."
    opening = f"{front} {'are tied' if tied else 'leads'} for {prize}"
    doubt = f"{'are' if tied else 'is'} not separated from {few([label for label, _ in unsure])}"
    needed = max(versus.rounds_needed or MOST_ROUNDS for _, versus in unsure)
    wanted = f": settling that would take about {needed} rounds" if needed < MOST_ROUNDS else ""
    return f"{opening}, but {doubt}{wanted}."


def remarks(study: Study) -> Iterator[str]:
    """Why a row is not ranked, or what sets it apart."""
    if not all(summary.result.finished for summary in study.summaries):
        yield "The run did not finish: these are the trials that it completed."
    if study.drift:
        yield (
            f"The machine was up to {study.drift - 1:.0%} faster for one setting than for another, "
            "which is part of every ratio here. Run the settings as one grid, such as "
            "batch_size=128|512, and their rounds are interleaved."
        )
    for reason in dict.fromkeys(summary.verdict.withheld for summary in study.summaries):
        if reason:
            yield f"No verdict where a row is not ranked: {reason}."
    for standing in [*study.ranking, *study.unranked]:
        row, label = standing.row, standing.label
        if row.status == "missed":
            yield f"{label} {row.reason}."
        elif row.reason:
            verb = "failed" if row.status == "failed" else f"is {row.status}"
            yield f"{label} {verb}: {row.reason.rstrip('.')}."
        elif row.misses:
            yield f"{label} missed the target in {row.misses} of {len(row.trials)} rounds."
    noted = {s.row.spec: s.row.notes for s in study.ranking if s.row.notes}
    for spec, notes in noted.items():
        yield f"{spec} is ranked with a note: {'; '.join(notes)}."


def how_to_read(study: Study) -> Iterator[str]:
    if study.estimated:
        yield (
            "These times are estimates, from short probes and a few trainings. Their 95% intervals "
            "include the spread between seeds."
        )
    elif study.metric == "tta_s":
        yield (
            "A workload's options can change how many samples it takes, so times are as run, and "
            "their 95% intervals include the luck of the seed."
        )
    else:
        yield "Throughput does not show how these options change what the model learns."
    if any(point.is_bound for point in study.points):
        yield "≥ marks a lower bound: a round that missed the target counts at its full time."

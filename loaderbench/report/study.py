"""A study of the workload's options in words and as a table."""

from collections.abc import Callable, Iterator

from loaderbench import units
from loaderbench.analysis.costs import cost_of
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.study import Standing, Study
from loaderbench.report import figures
from loaderbench.report.caveats import caveats, faults, noted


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
        time, transfer = standing.estimate, standing.row.metrics.get("transfer_usd")
        usd = time and cost_of(time, transfer, standing.summary.result.plan)
        return figures.plain(usd, units.dollars)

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
            "final score": cell("final_score", lambda e: figures.between(e, score)),
            "vs best": lambda s: _standing(s, study),
            f"{'est. ' * study.estimated}cost": cost,
            "samples": cell("samples_to_target", lambda e: figures.plain(e, figures.rate)),
        }
    return figures.lines([*study.ranking, *study.unranked], list(columns.items()))


def _standing(standing: Standing, study: Study) -> str:
    if standing.versus is None:
        return figures.standing(standing.row, standing.summary)
    return figures.against(standing.versus, len(study.best))


def remarks(study: Study) -> Iterator[str]:
    """The caveats of all the results, why a row is not ranked, and what sets one apart."""
    yield from dict.fromkeys(each for summary in study.summaries for each in caveats(summary))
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
        yield from (f"{standing.label} {fault}" for fault in faults(standing.row))
    yield from dict.fromkeys(f"{s.row.label} {noted(s.row)}" for s in study.ranking if s.row.notes)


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

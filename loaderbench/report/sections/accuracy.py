"""The score against time, and the time to each threshold."""

from collections.abc import Iterator
from itertools import groupby

from loaderbench import units
from loaderbench.analysis.thresholds import Race, races, winner_changes
from loaderbench.report import figures, sentences
from loaderbench.report.charts.curves import Curve, curves, thinned
from loaderbench.report.document import Block, Chart, Heading, Panel, Paragraph, Table
from loaderbench.report.looks import SQUARE, Look
from loaderbench.report.sections.view import View

MOST_CURVES = 30  # beyond this, other rounds hide the median ones
PLAIN_SHUFFLE = Look("#5f6b7a", SQUARE)
_ORIGINS = {
    None: "",
    "given": "",
    "workload": ", the workload's own",
    "reference run": ", set from an untimed reference run",
}


def section(view: View) -> Iterator[Block]:
    plan, name = view.result.plan, view.result.workload.score_name
    if plan.target is None or not view.measured:
        return
    found, estimated = races(view.summary), view.summary.verdict.estimated
    yield Heading(2, f"{name[:1].upper()}{name[1:]} against time")
    target = f"The target is {view.score(plan.target)}{_ORIGINS[plan.target_origin]}."
    yield Paragraph(" ".join([target, *_winners(view, found)]))
    yield _chart(view, found, plan.target)
    if len(found) > 1 and any(race.best for race in found):
        yield Table(["threshold", "first, or not separated from the first"], _spans(view, found), 2)
    count = units.counted(len(plan.thresholds), "threshold")
    attmt = figures.Column(
        f"{'est. ' * estimated}mean time to {count} (ATTMT)",
        lambda row: figures.time_with_interval(row.metrics.get("attmt_s")),
    )
    hits = figures.Column(
        "rounds on target", lambda row: f"{len(row.trials) - row.misses} of {len(row.trials)}"
    )
    samples = figures.column(
        "samples to target", "samples_to_target", lambda count: f"{count:,.0f}"
    )
    columns = [samples, attmt, *figures.scorecard_columns(view.summary)]
    yield view.table(view.measured, columns if estimated else [hits, *columns])


def _best(view: View, race: Race) -> str:
    return sentences.names([view.summary.loaders[index] for index in sorted(race.best)])


def _winners(view: View, found: list[Race]) -> Iterator[str]:
    run = [race for race in found if race.best]
    if len(run) < 2 or all(len(race.times_s) < 2 for race in run):
        return
    span = f"from {view.score(run[0].threshold)} to {view.score(run[-1].threshold)}"
    if change := winner_changes(run):
        low, high = (
            f"{'one of ' * (len(race.best) > 1)}{_best(view, race)} is first to "
            f"{view.score(race.threshold)}"
            for race in change
        )
        yield f"The winner changes with the threshold: {low}, but {high}."
    elif all(len(race.best) == 1 for race in run):
        yield f"{_best(view, run[0])} is first to every threshold {span}."
    else:
        unsure = sum(len(race.best) > 1 for race in run)
        where = "each" if unsure == len(run) else str(unsure)
        yield (
            f"No change of winner is shown {span}: at {where} of these {len(run)} thresholds, "
            "the first cannot be told from another loader."
        )


def _spans(view: View, found: list[Race]) -> list[list[str]]:
    """Neighbouring thresholds with the same answer share a line."""
    lines = []
    for (best, reached), group in groupby(found, lambda r: (sorted(r.best), bool(r.times_s))):
        scores = [view.score(race.threshold) for race in group]
        who = units.listed([view.summary.loaders[index].spec for index in best])
        nobody = "not ranked" if reached else "no fair loader reached it in most rounds"
        lines.append([" to ".join(dict.fromkeys([scores[0], scores[-1]])), who or nobody])
    return lines


def _as_run(view: View, scale: float, factor: float) -> list[Curve]:
    trials = [(row, trial) for row in view.measured for trial in row.trials.values()]
    lines = []
    for row, trial in trials:
        faint, points = trial is not row.median_trial, thinned(trial.timing.evaluations)
        if not faint or len(trials) <= MOST_CURVES:
            x, y = [e.time_s / scale for e in points], [e.score * factor for e in points]
            lines.append(Curve(view.looks[row.spec], x, y, faint))
    return sorted(lines, key=lambda line: not line.faint)


def _learnt(view: View, factor: float) -> list[Curve]:
    lines = []
    for curve in view.result.curves:
        look, points = PLAIN_SHUFFLE, thinned(curve.points)
        if curve.entry is not None:
            look = view.looks[view.summary.loaders[curve.entry].spec]
        lines.append(Curve(look, [p.samples for p in points], [p.score * factor for p in points]))
    return lines


def _chart(view: View, found: list[Race], target: float) -> Chart:
    name, rows = view.result.workload.score_name, view.measured
    factor, suffix = (100, "%") if units.in_percent(name) else (1, "")
    unit, scale = units.time_unit(max(row.metrics["tta_s"].value for row in rows))
    if view.summary.verdict.estimated:
        x_label, lines = "samples", _learnt(view, factor)
        caption = "The untimed trainings behind the estimate. Grey ones had a plain shuffle."
    else:
        x_label, lines = f"time ({unit})", _as_run(view, scale, factor)
        caption = "Each loader's median round, as run"
        caption += ", with its other rounds faint." if lines[0].faint else "."
    title = f"Validation {name}, and the target of {view.score(target)}"
    panels: list[Panel] = [
        curves(title, x_label, lines, target * factor, ("", suffix), (True, False))
    ]
    steps = [
        Curve(
            view.looks[row.spec],
            [race.threshold * factor for race in own],
            [race.times_s[row.index] / scale for race in own],
        )
        for row in rows
        if (own := [race for race in found if row.index in race.times_s])
    ]
    if steps and len(found) > 1:
        title = f"{view.time_title} to each threshold ({unit})"
        panels.append(curves(title, "threshold", steps, None, (suffix, ""), (False, True)))
        caption += (
            " Times to thresholds are taken as in the ranking, over all rounds. "
            "A round that fell short counts at its full time, and a line ends where most did."
        )
    return Chart("accuracy", caption, panels, view.key(rows))

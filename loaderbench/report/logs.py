"""What is said of runs made elsewhere, in the terminal and on a page alike."""

import math
from collections.abc import Callable, Iterator

from rich.console import Console

from loaderbench import units
from loaderbench.analysis.stats import Estimate
from loaderbench.logs.scores import Run, Scores
from loaderbench.records import meets
from loaderbench.report.console import show_table, text
from loaderbench.report.document import Table
from loaderbench.report.figures import ABSENT

NAME_WIDTH, TIME_WIDTH = 36, 12  # in a terminal


def level(score: float) -> str:
    return f"{score:.10g}"


def setting(scores: Scores) -> str:
    run = scores.runs[0]
    names = " / ".join(dict.fromkeys(each.log.score_name for each in scores.runs))
    low, high = level(run.thresholds[0]), level(run.thresholds[-1])
    span = f"{low} to {high}" if low != high else low
    return (
        f"{names} · target {level(run.target)} or {'lower' if run.lower_is_better else 'higher'}"
        f" · ATTMT over {units.counted(len(run.thresholds), 'threshold')}, {span}"
    )


def ranking(scores: Scores) -> Table:
    duration = _duration(scores)
    rows = [
        [
            run.name,
            _figure(run.metrics["tta_s"], duration),
            _figure(run.metrics["attmt_s"], duration),
            _figure(run.metrics.get("cost_usd"), units.dollars),
            f"${run.price.usd_per_hour:,g}/h" if run.price else ABSENT,
            f"{run.best_score:.6g}",
        ]
        for run in scores.ranking
    ]
    target = level(scores.runs[0].target)
    return Table(["log", f"time to {target}", "ATTMT", "cost", "price", "best score"], rows)


def times(scores: Scores, most: int) -> Table:
    """The time to each threshold, or to `most` of them, evenly spread."""
    every, duration = list(scores.runs[0].times_s), _duration(scores)
    count = min(most, len(every))
    levels = [every[round(n * (len(every) - 1) / max(1, count - 1))] for n in range(count)]
    rows = [
        [run.name, *(_figure(run.times_s[each], duration) for each in levels)]
        for run in scores.ranking
    ]
    return Table(["time to", *map(level, levels)], rows)


def answer(scores: Scores) -> str:
    first, target = scores.ranking[0], level(scores.runs[0].target)
    alone = len(scores.runs) == 1
    if first.status == "missed":
        nobody = "" if alone else f"No log reached {target}. "
        return f"{nobody}{first.name} {first.reason}."
    time_s = first.metrics["tta_s"].value
    if alone:
        cost = first.metrics.get("cost_usd")
        paid = f", for {units.dollars(cost.value)}" if cost else ""
        return f"{first.name} reached {target} in {_duration(scores)(time_s)}{paid}."
    quickest = units.listed([run.name for run in scores.runs if _is(run, "tta_s", time_s)])
    sentence = f"{quickest} reached {target} soonest, in {_duration(scores)(time_s)}."
    priced = [run for run in scores.runs if run.status == "ok" and run.price]
    if len(priced) > 1:
        usd = min(run.metrics["cost_usd"].value for run in priced)
        cheapest = units.listed([run.name for run in priced if _is(run, "cost_usd", usd)])
        among = "" if all(run.price for run in scores.runs) else " of those with a price"
        sentence += f" {cheapest} cost least{among}, {units.dollars(usd)}."
    return sentence


def caveats(scores: Scores) -> Iterator[str]:
    if len({run.log.score_name for run in scores.runs}) > 1:
        yield "The logs name their scores differently. Check that they measure the same thing."
    for run in scores.ranking:
        if run.reason and run is not scores.ranking[0]:
            yield f"{run.name} {run.reason}."
        if meets(run.log.points[0].score, run.target, run.lower_is_better):
            yield f"{run.name} met the target at its first evaluation, and maybe well before."
    noted: dict[str, list[str]] = {}
    for run in scores.runs:
        for note in run.log.notes:
            noted.setdefault(note, []).append(run.name)
    for note, names in noted.items():
        yield f"{units.listed(names)}: {note}"


def asides(scores: Scores) -> Iterator[str]:
    if any(math.isinf(time.value) for run in scores.runs for time in run.times_s.values()):
        yield "> marks a lower bound: the log ended before it reached that score."
    if not any(run.price for run in scores.runs):
        yield "For a cost, give --price or --instance."
    if len(scores.runs) > 1:
        yield "Each log is one run, so a small difference may be the luck of a seed."


def show(scores: Scores, console: Console) -> None:
    console.print(text(setting(scores), "bold"), end="\n\n")
    tables = [ranking(scores), times(scores, max(2, (console.width - NAME_WIDTH) // TIME_WIDTH))]
    for table in tables if len(scores.runs[0].times_s) > 1 else tables[:1]:
        show_table(table, console)
    console.print(text(answer(scores), "bold"), soft_wrap=True)
    for caveat in caveats(scores):
        console.print(text(caveat, "yellow"), soft_wrap=True)
    for aside in asides(scores):
        console.print(text(aside, "dim"))


def _duration(scores: Scores) -> Callable[[float], str]:
    """One form for every time: seconds, or h:mm:ss as on DAWNBench's leaderboard."""
    longest_s = max(t.low or t.value for run in scores.runs for t in run.times_s.values())
    return units.duration if longest_s < 600 else _clock


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _is(run: Run, metric: str, value: float) -> bool:
    return math.isclose(run.metrics[metric].value, value)


def _figure(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    if not estimate:
        return ABSENT
    return show(estimate.value) if estimate.low is None else f"> {show(estimate.low)}"

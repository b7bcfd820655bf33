"""Reading an MLPerf Training log, in any of the three forms that it has had."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from loaderbench import units
from loaderbench.errors import UsageError
from loaderbench.logs import names
from loaderbench.logs.columns import named
from loaderbench.logs.log import Choices, Log, Point

# Ranks that share a file may write on one line, so an event ends where the next begins.
EVENT = re.compile(r":::(MLLOG|MLL|MLPv0\.5\.\d) ((?:[^:\n]++|:(?!::ML))*+)")
_V06 = re.compile(r"(\d+\.?\d*) (\w+) ?:?\s*(.*)")
_V05 = re.compile(r"\S+ (\d+\.?\d*) \([^)]*\) (\w+):?\s*(.*)")
_SCORES = ("eval_accuracy", "eval_error")
_ESSENTIAL = re.compile("|".join([*_SCORES, "run_start"]))
_PROGRESS = ("samples_count", "epoch_num")
# These log a word error rate, a loss or a log perplexity under the key eval_accuracy.
_LOWER_IS_BETTER = re.compile(r"rnnt|gpt|llama|flux|deepseek")
RANKS_APART_S = 60  # Each rank may log its own run_start.
NEAR_STOP = 0.01  # of the run


class _Event(NamedTuple):
    time_s: float
    key: str
    value: Any
    metadata: dict[str, Any]


def read_mlperf(text: str, choices: Choices) -> Log:
    events = list(_events(text))
    start_s = _start(events)
    series: dict[str, list[tuple[int, float]]] = defaultdict(list)  # places in events, and scores
    for place, event in enumerate(events):
        if event.key in _SCORES and event.time_s >= start_s:
            for name, score in _scores(str(event.metadata.get("metric", event.key)), event.value):
                series[name].append((place, score))
    if not series:
        raise UsageError("it has no eval_accuracy or eval_error after its run_start.")
    if len(series) > 1 and not choices.score:
        raise UsageError(f"it scores {units.listed(list(series))}. Name one with --score.")
    name = named(choices.score, list(series), "score") if choices.score else next(iter(series))
    times, notes = _times(events, [place for place, _ in series[name]], start_s)
    points = [Point(t - start_s, score) for t, (_, score) in zip(times, series[name], strict=True)]
    lower = names.lower_is_better(name)
    if name == "eval_accuracy":
        benchmark = next((str(e.value) for e in events if e.key == "submission_benchmark"), "")
        lower = True if _LOWER_IS_BETTER.match(benchmark) else None
    return Log("mlperf", name, lower, sorted(points, key=lambda point: point.time_s), notes)


def _events(text: str) -> Iterator[_Event]:
    for match in EVENT.finditer(text):
        try:
            yield _event(match[1], match[2].strip())
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            # Only a run that was killed while it wrote may end in half an event.
            if _ESSENTIAL.search(match[2]) and text[match.end() :].strip():
                line = text.count("\n", 0, match.start()) + 1
                raise UsageError(f"the event on line {line} is damaged. Mend it.") from None


def _event(form: str, text: str) -> _Event:
    if form == "MLLOG":
        fields = _json(text)
        time_s = float(fields["time_ms"]) / 1000 if "time_ms" in fields else fields["time_s"]
        key = fields["key"]
    elif match := (_V06 if form == "MLL" else _V05).fullmatch(text):
        time_s, key, rest = match.groups()
        # Some submitters printed Python dictionaries.
        fields = _json(rest.replace("'", '"')) if rest.startswith("{") else {}
    else:
        raise ValueError(text)
    if not math.isfinite(float(time_s)):
        raise ValueError(text)
    return _Event(float(time_s), key, fields.get("value"), dict(fields.get("metadata") or {}))


def _json(text: str) -> Any:
    """Other output may follow on the line."""
    return json.JSONDecoder().raw_decode(text)[0]


def _start(events: list[_Event]) -> float:
    starts = [place for place, event in enumerate(events) if event.key == "run_start"]
    if not starts:
        raise UsageError("it has no run_start, so its clock has no beginning.")
    first, last = starts[0], starts[-1]
    scored_between = any(event.key in _SCORES for event in events[first:last])
    if scored_between or events[last].time_s - events[first].time_s > RANKS_APART_S:
        raise UsageError("it holds several runs, each with a run_start. Give each its own file.")
    return events[first].time_s


def _scores(name: str, value: Any) -> Iterator[tuple[str, float]]:
    """Mask R-CNN has two at once, by name or in a list."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _scores(name if len(value) == 1 else key, part)
    elif isinstance(value, list):
        for number, part in enumerate(value, 1):
            yield from _scores(name if len(value) == 1 else f"{name}_{number}", part)
    elif value is not None:
        try:
            score = float(value)
        except (ValueError, OverflowError):
            raise UsageError(f'{name} is "{str(value)[:40]}", which is not a score.') from None
        if math.isfinite(score):
            yield name, score


def _times(
    events: list[_Event], places: list[int], start_s: float
) -> tuple[list[float], list[str]]:
    """When each evaluation counts.

    Some benchmarks score checkpoints off the clock, and then log a run_stop that is dated back to
    the checkpoint that passed. Their evaluations' own stamps may be hours too late.
    """
    stop = next((place for place, event in enumerate(events) if event.key == "run_stop"), None)
    if stop is None:
        return [events[place].time_s for place in places], []
    stop_s = events[stop].time_s
    if places[0] > stop or events[places[0]].time_s <= stop_s:
        stamps = ((place, events[place].time_s) for place in places)
        return [min(time_s, stop_s) if place < stop else time_s for place, time_s in stamps], []
    trained = {
        _progress(event): event.time_s
        for event in events
        if event.key in ("block_stop", "epoch_stop") and _progress(event)
    }
    found = [trained[key] for place in places if (key := _progress(events[place])) in trained]
    late = "Its checkpoints were scored after the run"
    # Some logs number evaluations otherwise than epochs. Then none falls at run_stop.
    near_s = NEAR_STOP * (stop_s - start_s)
    if len(found) == len(places) and any(abs(time_s - stop_s) <= near_s for time_s in found):
        return found, [f"{late}, so each counts from when it was trained."]
    return [stop_s] * len(places), [
        f"{late}, and it does not show when each was trained. All count at run_stop, so the time "
        "to any score short of the last is only an upper bound."
    ]


def _progress(event: _Event) -> str:
    return next((f"{key} {event.metadata[key]}" for key in _PROGRESS if key in event.metadata), "")

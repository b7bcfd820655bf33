"""A result's figures in the formats of other tools."""

import csv
import io
import json
import math
import re
from collections.abc import Callable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from loaderbench import units
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.summary import Summary
from loaderbench.errors import unknown
from loaderbench.report import sentences
from loaderbench.report.caveats import caveats, row_remarks, version_caveats
from loaderbench.report.verdicts import verdict

# What trackers get, with its unit. They alert on ratios, so no figure here may be negative.
TRACKED = {
    "tta_equal_s": "s",
    "tta_s": "s",
    "attmt_s": "s",
    "samples_per_s": "samples/s",
    "startup_s": "s",
    "cpu_ms_per_sample": "ms",
    "memory_bytes": "bytes",
    "gpu_memory_bytes": "bytes",
    "inference_latency_ms": "ms",
    "first_epoch_s": "s",
    "first_epoch_bytes": "bytes",
    "first_epoch_requests": "requests",
    "later_epoch_s": "s",
    "later_epoch_bytes": "bytes",
    "later_epoch_requests": "requests",
    "scaling_efficiency": "ratio",
}
# For a tracker that takes less for better: the name of a figure's inverse, its unit and scale.
_INVERSES = {
    "samples_per_s": ("ms_per_sample", "ms", 1000),
    "scaling_efficiency": ("scaling_slowdown", "ratio", 1),
}
LONGEST_NAME = 240  # Bencher takes 1,024 bytes, and a character has up to four.

# XML cannot hold most of these even as escapes.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Some spreadsheets also take the full-width signs for the start of a formula.
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# A missed target does not fail `compare`, so it fails no build; nor is it a pass.
_JUNIT_TAGS = {"failed": "error", "unfair": "failure", "missed": "skipped", "skipped": "skipped"}


def export(summary: Summary, format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return FORMATS[format](summary)


def _csv(summary: Summary) -> str:
    """A line for each loader. Sorting by a figure cannot bring a false one to the top."""
    places = {row.index: place for place, row in enumerate(summary.ranking, 1)}
    lines = []
    for name, row in _named(summary).items():
        line: dict[str, str | float | None] = {
            "loader": name,
            "status": row.status,
            "rank": places.get(row.index),
            "relation": row.versus.relation if row.versus else None,
            "rounds": len(row.trials),
            "notes": _notes(row, summary),
        }
        for metric, estimate in row.metrics.items() if row.status in ("ok", "missed") else ():
            value, low, high = estimate.value, estimate.low, estimate.high
            cells = (None, low or value, None) if high == math.inf else (value, low, high)
            line |= zip((metric, f"{metric}_low", f"{metric}_high"), cells, strict=True)
        lines.append({key: _cell(v) if isinstance(v, str) else v for key, v in line.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for line in lines for key in line)))
    writer.writeheader()
    writer.writerows(lines)
    return text.getvalue()


def _github_action_benchmark(summary: Summary) -> str:
    """For `tool: customSmallerIsBetter`, so the rate is turned into a time."""
    benches = []
    for name, row in _named(summary).items():
        extra = f"{_plain(sentences.setting(summary.result))}\n{_notes(row, summary)}".strip()
        for metric, estimate in _tracked(row, summary).items():
            unit = TRACKED.get(metric, "count")
            if metric in _INVERSES:
                metric, unit, scale = _INVERSES[metric]
                estimate = estimate.inverse().times(scale)
            bench = {"name": f"{name}: {metric}", "unit": unit, "value": estimate.value}
            if interval := _interval(estimate):
                bench["range"] = interval
            benches.append(bench | {"extra": extra})
    return _json(benches)


def _bencher(summary: Summary) -> str:
    """Bencher Metric Format, version 0. Measures are named by slugs, which take no underscore."""

    def measure(estimate: Estimate) -> dict[str, float]:
        ends = {"value": estimate.value, "lower_value": estimate.low, "upper_value": estimate.high}
        return {key: end for key, end in ends.items() if end is not None}

    return _json(
        {
            name: {key.replace("_", "-"): measure(e) for key, e in _tracked(row, summary).items()}
            for name, row in _named(summary).items()
        }
    )


def _junit(summary: Summary) -> str:
    """A test case for each loader. It holds only what the Jenkins xUnit schema allows."""
    result = summary.result
    suite = Element("testsuite", name=_plain(f"loaderbench: {sentences.subject(result)}"))
    for name, row in _named(summary).items():
        case = SubElement(suite, "testcase", classname="loaderbench", name=name)
        notes = _notes(row, summary)
        if row.status != "ok":
            SubElement(case, _JUNIT_TAGS[row.status], type=row.status, message=notes).text = notes
            continue
        figures = _sound_figures(row)
        if time := figures.get("tta_equal_s") or figures.get("epoch_s"):
            case.set("time", f"{time.value:.3f}")
        lines = [
            f"{metric}: {units.significant(estimate.value, 4)}"
            + (f" ({interval})" if (interval := _interval(estimate)) else "")
            for metric, estimate in figures.items()
        ]
        SubElement(case, "system-out").text = "\n".join([*lines, notes]).strip()
    if not result.finished:
        case = SubElement(suite, "testcase", classname="loaderbench.run", name="finished")
        SubElement(case, "error", type="unfinished", message="The run did not finish.")
    suite.set("tests", str(len(suite)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    about = [sentences.setting(result), verdict(summary), *caveats(summary)]
    SubElement(suite, "system-out").text = "\n".join(map(_plain, about))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return f"{tostring(root, 'us-ascii', xml_declaration=False).decode()}\n"


FORMATS: dict[str, Callable[[Summary], str]] = {
    "csv": _csv,
    "github-action-benchmark": _github_action_benchmark,
    "bencher": _bencher,
    "junit": _junit,
}


def _named(summary: Summary) -> dict[str, Row]:
    """Trackers know a series by its name alone, so a repeated spec becomes `spec #2`."""
    rows: dict[str, Row] = {}
    label = " (estimate)" * summary.verdict.estimated
    for row in summary.loaders:
        name = spec = (_plain(row.spec)[:LONGEST_NAME] or "?") + label
        number = 1
        while name in rows:
            number += 1
            name = f"{spec} #{number}"
        rows[name] = row
    return rows


def _sound_figures(row: Row) -> dict[str, Estimate]:
    """A tracker would take a lower bound, or an unfair loader's time, for an improvement."""
    metrics = row.metrics if row.status == "ok" else {}
    return {name: estimate for name, estimate in metrics.items() if estimate.high != math.inf}


def _tracked(row: Row, summary: Summary) -> dict[str, Estimate]:
    """Trackers ignore a series that stops, so two counts rise when figures are left out."""
    tracked = {"not_ok": Estimate(int(row.status != "ok"))}
    if summary.result.plan.target is not None and row.status in ("ok", "missed"):
        tracked["missed_rounds"] = Estimate(row.misses)
    figures = _sound_figures(row)
    return tracked | {name: figures[name] for name in TRACKED if name in figures}


def _notes(row: Row, summary: Summary) -> str:
    """What a reader must know before trusting a row's figures."""
    result, withheld = summary.result, summary.verdict.withheld
    notes = [f"It {remark}" for of, remark in row_remarks(summary) if of is row]
    if row.trials:
        if summary.verdict.estimated:
            notes.append("Times and costs are estimates.")
        if row.entry.downloads:
            notes.append("It downloads the whole copy first.")
        if row.release:
            notes.append(f"Version: {row.release}.")
        notes += version_caveats(summary)
        if not result.plan.audited:
            notes.append("Not audited.")
        if row.disturbed:
            notes.append(f"Other work disturbed {units.counted(row.disturbed, 'trial')}.")
        if not result.finished:
            notes.append(f"The run stopped after {units.counted(len(row.trials), 'round')}.")
        if withheld:
            notes.append(f"No verdict: {withheld}.")
    return _plain(" ".join(notes))


def _interval(estimate: Estimate) -> str | None:
    """Both ends, since an interval taken on logarithms is not symmetric."""
    if estimate.low is None or estimate.high is None:
        return None
    return f"{units.significant(estimate.low, 4)} to {units.significant(estimate.high, 4)}"


def _plain(text: str) -> str:
    """On one line, without control characters."""
    return _CONTROLS.sub("?", " ".join(text.split()))


def _cell(text: str) -> str:
    return f"'{text}" if text.startswith(_FORMULA_SIGNS) else text


def _json(content: object) -> str:
    return f"{json.dumps(content, indent=2, allow_nan=False)}\n"

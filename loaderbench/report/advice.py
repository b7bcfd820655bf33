"""Why each loader runs at its pace and what to do about it, and what tuning found, in words."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator

from loaderbench import units
from loaderbench.analysis.bottleneck import BUSY, Cause, Diagnosis
from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.tuned import Tuning, tunings
from loaderbench.report import figures

_REMEDIES: dict[Cause, str] = {
    "storage": "Use a faster disk, more workers, or smaller images (max_side).",
    "decoding": "Use more cores, or store pixels, as NAME[mode=raw] does, or set max_side.",
    "library": "That is its own code, or stalls such as refilling its queue at each epoch.",
}


def cause(diagnosis: Diagnosis, summary: Summary) -> str:
    words = {
        "model": "the model" if summary.result.plan.step == "model" else "the accelerator",
        "library": "the library's own overhead",
        "decoding or library": "decoding or the library's own overhead",
    }
    return words.get(diagnosis.bottleneck, diagnosis.bottleneck)


def diagnosed(summary: Summary) -> list[tuple[Row, Diagnosis]]:
    rows = [*summary.ranking, *summary.unranked]
    return [(row, found) for row in rows if (found := summary.diagnosis(row))]


def bottlenecks(summary: Summary) -> Iterator[str]:
    found = diagnosed(summary)
    groups = defaultdict(list)
    for row, diagnosis in found:
        groups[diagnosis.bottleneck, cause(diagnosis, summary)].append(row)
    for (kind, words), rows in groups.items():
        if not summary.verdict.step_bound:
            who = "all" if len(rows) == len(found) > 2 else units.listed([r.label for r in rows])
            untuned = kind.endswith("library") and not tunings(summary)
            tune = 'Try other settings with "loaderbench tune".' * untuned
            yield " ".join(
                filter(None, [f"Bottleneck of {who}: {words}.", _REMEDIES.get(kind), tune])
            )
    needs = [f"{row.spec} {cores(d.cores_needed)}" for row, d in found if d.cores_needed]
    if needs:
        yield f"Cores to keep the accelerator {BUSY:.0%} busy (extrapolated): {', '.join(needs)}."


def cores(needed: float) -> str:
    return f"{math.ceil(needed):,}"


def outcome(tuning: Tuning) -> str:
    """Of the fresh trials."""
    if tuning.found is tuning.default:
        return "no setting that was tried did better"
    if not tuning.gain:
        lost = tuning.found if not tuning.found.rankable else tuning.default
        return f"not confirmed: {lost.spec} is {lost.status}" if lost.reason else "not ranked"
    gain = figures.ratio(tuning.gain)
    return f"{gain}, {'confirmed' if tuning.confirmed else 'not confirmed'}"


def effort(tuning: Tuning) -> str:
    search = tuning.search
    count = len({tried.spec for tried in search.tried})
    text = f"{count} of {units.counted(search.settings, 'setting')} in {search.spent_s:.0f} s"
    if search.complete:
        return text
    if count == search.settings:
        return f"{text}; a larger --budget would try the close ones again"
    return f"{text}, cut short by --budget"


def to_paste(summary: Summary) -> str | None:
    advised = [tuning.advised.spec for tuning in tunings(summary) if tuning.advised.rankable]
    return f"--loaders {shlex.quote(','.join(advised))}" if advised else None

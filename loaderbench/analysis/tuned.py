"""Each searched loader's default and tuned settings, judged on the fresh trials alone."""

from typing import Any, NamedTuple

import msgspec

from loaderbench.analysis.ranking import rank_rows
from loaderbench.analysis.rows import Row
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.summary import Summary
from loaderbench.records import Search


class Tuning(NamedTuple):
    """`found` is `default` where the search found nothing better. `gain` is above 1 if faster."""

    default: Row
    found: Row
    search: Search
    gain: Estimate | None

    @property
    def confirmed(self) -> bool:
        return bool(self.gain and self.gain.low and self.gain.low > 1)

    @property
    def advised(self) -> Row:
        """What was found, unless it then failed, was unfair, or did no better."""
        better = self.gain.value > 1 if self.gain else not self.default.rankable
        return self.found if better and self.found.rankable else self.default


def tunings(summary: Summary) -> list[Tuning]:
    found = []
    for row in summary.loaders:
        if search := row.entry.search:
            default = summary.loaders[search.default]
            found.append(Tuning(default, row, search, _gain(default, row, summary)))
    return found


def advised_dict(summary: Summary) -> dict[str, Any]:
    """What `tune --json` prints: a row for each loader asked for, at the settings to use."""
    content = summary.to_dict()
    rows = dict(enumerate(content["loaders"]))
    for tuning in tunings(summary):
        default, found = rows[tuning.default.index], rows[tuning.found.index]
        del rows[tuning.found.index]
        rows[tuning.default.index] = (found if tuning.advised is tuning.found else default) | {
            "default": {key: default[key] for key in ("spec", "status", "metrics")},
            "gain": msgspec.to_builtins(tuning.gain),
            "confirmed": tuning.confirmed,
            "search": found["search"],
        }
    return content | {"loaders": [row for _, row in sorted(rows.items())]}


def _gain(default: Row, found: Row, summary: Summary) -> Estimate | None:
    if default is found or not (default.versus and found.versus):
        return None
    ranking = rank_rows([default, found], summary.verdict.metric)
    slower = list(ranking)[-1]
    return ranking[0].ratio if slower == 0 else ranking[1].ratio.inverse()

"""A loader's row: its status, and its figures with their intervals."""

from dataclasses import dataclass, field
from typing import Literal

from loaderbench.analysis.stats import (
    Estimate,
    Versus,
)
from loaderbench.records import (
    Check,
    Curve,
    Entry,
    Trial,
)

Status = Literal["ok", "missed", "unfair", "failed", "skipped"]

# In an estimate, these follow the count of samples, and so move with the seed.
COUNTED = ("tta_s", "tta_equal_s", "attmt_s", "samples_to_target", "energy_to_target_j")
HARDLY_WAITING = 0.1  # Below this wait fraction, the step sets the pace.
BUSY_GATEWAY = 0.85


@dataclass
class Row:
    """`values` holds each figure by round, and `metrics` its estimate."""

    index: int
    spec: str
    entry: Entry
    trials: dict[int, Trial]
    checks: list[Check]
    misses: int
    status: Status
    reason: str | None
    values: dict[str, dict[int, float]]
    curves: list[Curve]  # those behind its figures, if they are estimated
    metrics: dict[str, Estimate] = field(default_factory=dict)
    own_count: str | None = None  # why it is ranked on its own count of samples, if it is
    versus: Versus | None = None  # set if it is ranked
    seed_half_width: float = 0  # of an estimate's count of samples, on logarithms
    needs_own_curve: bool = False  # An estimate cannot lend it the others' count of samples.
    release: str | None = None  # its version, if the same library is here in another

    @property
    def label(self) -> str:
        return f"{self.spec} ({self.release})" if self.release else self.spec

    @property
    def notes(self) -> list[str]:
        """Tolerable differences from the other loaders' work."""
        return list(notes_of(self.entry, self.checks).values())

    @property
    def learns_differently(self) -> list[str]:
        """The notes that may change how many samples it needs. A few repeated samples do not."""
        return [
            note for name, note in notes_of(self.entry, self.checks).items() if name != "padding"
        ]

    @property
    def gateway_bound(self) -> bool:
        """Whether the step waited on a gateway that had no time to spare."""
        load = self.metrics.get("gateway_load")
        busy = load is not None and load.value >= BUSY_GATEWAY
        return busy and self.metrics["wait_fraction"].value >= HARDLY_WAITING

    def shares_count_with(self, other: "Row") -> bool:
        """Whether the same trainings, if any, are behind the estimates of both."""
        return [c.points for c in self.curves] == [c.points for c in other.curves]

    @property
    def median_trial(self) -> Trial:
        """The round of median time to target, or of median throughput."""
        values = self.values.get("tta_s") or self.values["samples_per_s"]
        return self.trials[sorted(values, key=values.__getitem__)[len(values) // 2]]

    @property
    def rankable(self) -> bool:
        return self.status == "ok" and not self.entry.pipeline and bool(self.trials)

    @property
    def disturbed(self) -> int:
        return sum(trial.disturbed for trial in self.trials.values())


def notes_of(entry: Entry, checks: list[Check]) -> dict[str, str]:
    notes = {check.name: check.detail for check in checks if check.outcome == "note"}
    if entry.traits.lossy:
        notes.setdefault("fidelity", f"lossy copy: {entry.traits.stored_form}")
    return notes

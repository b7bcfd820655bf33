"""The gate's outcome, for a terminal and for a pull request."""

from collections.abc import Callable

from rich.console import Console

from loaderbench import units
from loaderbench.analysis.gate import Change, Outcome
from loaderbench.analysis.gated import AMOUNTS, STARTUP_FLOOR_S
from loaderbench.report import figures
from loaderbench.report import markdown as md
from loaderbench.report.console import show_table, text
from loaderbench.report.document import Table

HEADER = ["loader", "figure", "baseline", "current", "net worse by", "interval", "state"]
_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "tta_equal_s": ("time to target", units.duration),
    "samples_to_target": ("samples to target", figures.rate),
    "samples_per_s": ("time/sample", lambda rate: figures.milliseconds(1000 / rate)),
    "startup_s": ("start-up", units.duration),
    "cpu_ms_per_sample": ("CPU/sample", figures.milliseconds),
    "memory_bytes": ("memory", units.size),
    "memory_growth_bytes": ("growth/epoch", units.size),
    "first_epoch_s": ("first epoch", units.duration),
    "first_epoch_bytes": ("first bytes", units.size),
    "first_epoch_requests": ("first requests", figures.count),
    "later_epoch_bytes": ("later bytes", units.size),
    "later_epoch_requests": ("later requests", figures.count),
}
_STYLES = {"regressed": "red", "unclear": "yellow", "better": "green"}


def headline(outcome: Outcome) -> str:
    regressed = [
        f"{c.spec} ({_FIGURES[c.metric][0]})" for c in outcome.changes if c.state == "regressed"
    ]
    if outcome.exit_status == 1:
        return " ".join(
            [f"Regressed: {units.listed(regressed)}."] * bool(regressed) + outcome.broken
        )
    if outcome.exit_status == 2:
        return " ".join(["Cannot tell.", *outcome.undecided])
    return f"No significant regression beyond {100 * outcome.tolerance:g}%."


def _remarks(outcome: Outcome) -> list[str]:
    remarks = [*(outcome.undecided if outcome.exit_status == 1 else ()), *outcome.remarks]
    passed = [c for c in outcome.changes if (c.metric, c.state) == ("startup_s", "ok")]
    if any(change.worse_by.value > outcome.tolerance for change in passed):
        remarks.append(f"A start-up counts as slower only by {STARTUP_FLOOR_S} s or more.")
    if (change := outcome.control_change) is not None and outcome.changes:
        remarks.append(
            f"The speed of the control, which uses no loader, changed by {change:+.1%}. "
            '"Net worse by" has the machine\'s change taken out.'
        )
    return remarks


def _cells(change: Change) -> list[str]:
    name, show = _FIGURES[change.metric]
    worse = change.worse_by
    amount = show if change.metric in AMOUNTS else "{:+.1%}".format
    interval = f"{amount(worse.low or 0)} to {amount(worse.high or 0)}"
    state = change.state.upper() if change.state == "regressed" else change.state
    return [
        change.spec,
        name,
        show(change.before),
        show(change.now),
        amount(worse.value),
        interval,
        state,
    ]


def show(outcome: Outcome, console: Console) -> None:
    styles = [_STYLES.get(change.state, "") for change in outcome.changes]
    show_table(Table(HEADER, list(map(_cells, outcome.changes)), left=2), console, styles)
    console.print(text(headline(outcome), "bold"))
    for remark in _remarks(outcome):
        console.print(text(remark))


def markdown(outcome: Outcome) -> str:
    blocks = ["### loaderbench", f"**{md.escape(headline(outcome))}**"]
    if outcome.changes:
        blocks.append(
            md.table(HEADER, [_cells(change) for change in outcome.changes], left=2).strip()
        )
    if remarks := _remarks(outcome):
        blocks.append("\n".join(f"- {md.escape(remark)}" for remark in remarks))
    return "\n\n".join(blocks) + "\n\n"

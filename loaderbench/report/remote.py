"""What is said about a run over storage: first epochs, local copies, and the transfers' cost."""

from collections.abc import Iterator

from loaderbench import units
from loaderbench.analysis.grid import is_shown
from loaderbench.analysis.payback import clearly_better
from loaderbench.analysis.ranking import rank_rows
from loaderbench.analysis.summary import Summary
from loaderbench.report.sentences import names

KEPT = 0.1  # Later epochs that fetch under this share of the first's bytes have a local copy.


def findings(summary: Summary) -> Iterator[str]:
    yield from _first_epoch(summary)
    yield from _cheapest(summary)
    rows = [row for row in summary.loaders if is_shown(row)]
    if kept := [
        row
        for row in rows
        if (later := row.metrics.get("later_epoch_bytes"))
        and later.value < KEPT * row.metrics["first_epoch_bytes"].value
    ]:
        who = units.listed([row.label for row in kept])
        yield f"Later epochs came from a local copy, which needs room for all the data: {who}."


def how_to_read(summary: Summary) -> str:
    plan = summary.result.plan
    assert plan.storage
    by_size, by_request = plan.storage.usd_per_gb, plan.storage.usd_per_1000_requests
    covered = "a later epoch's" if plan.target is None else "the run's"
    return (
        "The first epoch includes start-up, any download, and what was read ahead for the next. "
        f"“Of cost” is the transfers' share of {covered} cost, at ${by_size:g} a GB and "
        f"${by_request:g} for 1,000 requests."
    )


def _first_epoch(summary: Summary) -> Iterator[str]:
    rows = [row for row in summary.ranking if "first_epoch_s" in row.metrics]
    if len(rows) < 2 or not (ranking := rank_rows(rows, "first_epoch_s")):
        return
    best = [rows[place] for place, versus in ranking.items() if versus.relation != "behind"]
    time = units.duration(best[0].metrics["first_epoch_s"].value)
    doubt = f", not separated from {names(best[1:])}" if best[1:] else ""
    yield f"{best[0].label} has the shortest first epoch, {time}{doubt}."


def _cheapest(summary: Summary) -> Iterator[str]:
    """Only where transfers make another loader clearly cheaper than the leader."""
    rows = [row for row in summary.ranking if min(row.values.get("cost_usd", {0: 0}).values()) > 0]
    if rows and rows[0] is summary.ranking[0]:
        cheapest = min(rows, key=lambda row: row.metrics["cost_usd"].value)
        if clearly_better(cheapest, rows[0], "cost_usd"):
            own, other = (units.dollars(r.metrics["cost_usd"].value) for r in (cheapest, rows[0]))
            yield f"With transfers, {cheapest.label} costs {own}, and {rows[0].label} {other}."

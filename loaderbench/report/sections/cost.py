"""What a run, a conversion and its storage cost, and when the order changes."""

from collections.abc import Iterator

from loaderbench import units
from loaderbench.analysis import payback
from loaderbench.analysis.costs import usd_a_gb_month
from loaderbench.records import Price
from loaderbench.report import figures, sentences
from loaderbench.report.document import Block, Heading, Paragraph
from loaderbench.report.sections.view import View


def section(view: View) -> Iterator[Block]:
    rows = [row for row in view.measured if "cost_usd" in row.metrics]
    if not rows:
        return
    plan = view.result.plan
    unit = "run" if plan.target is not None else "epoch"
    yield Heading(2, "Estimated cost" if view.summary.verdict.estimated else "Cost")
    prices = (
        f"{f'The {plan.nodes:,} nodes cost' if plan.nodes > 1 else 'The machine costs'} "
        f"{price(plan.price)}, and storage is put at {units.dollars(usd_a_gb_month(plan))} a GB a "
        f"month{', for a copy on each' * (plan.nodes > 1 and not plan.storage)}."
    )
    changes = [*sentences.order_changes(view.summary), *_with_conversions(view, unit)]
    yield Paragraph(" ".join([prices, *changes]))
    columns = [
        figures.column(f"one {unit}", "cost_usd", units.dollars),
        figures.column(f"1,000 {unit}s", "cost_usd", lambda usd: units.dollars(1000 * usd)),
        figures.column("transfers' share", "transfer_share", units.percent),
        figures.conversion_column("conversion", "prepare_s", units.duration),
        figures.conversion_column("its cost", "prepare_cost_usd", units.dollars),
        figures.column("on disk", "disk_bytes", units.size),
        figures.column("storage/month", "storage_usd_per_month", units.dollars),
        figures.repaid_column(view.summary),
    ]
    yield view.table(rows, columns)
    notes = []
    if unit == "epoch":
        notes.append(
            "An epoch is a later one, with its transfers."
            if plan.storage
            else "An epoch's cost leaves out start-up."
        )
    if copied := [row for row in rows if row.entry.prepared and not row.entry.traits.converts]:
        notes.append(
            f"In real use {sentences.names(copied)} can read the source as it is. Here that was "
            "copied to the cache, so that all loaders read from one disk."
        )
    if plan.nodes > 1:
        notes.append("A conversion is priced on one node.")
    if repaid := payback.conversions(view.summary.ranking, view.result):
        plain = repaid[0].other.label
        notes.append(
            f"A conversion is repaid by the time that it saves over {plain}, the best loader "
            "that needs none. Each conversion was timed once."
        )
    if notes:
        yield Paragraph(" ".join(notes), "aside")


def price(price: Price) -> str:
    origins = {"given": "", "estimate": " (an estimate from its hardware)"}
    origin = origins.get(price.origin, f" (the list price of {price.origin})")
    return f"{units.dollars(price.usd_per_hour)} an hour{origin}"


def _with_conversions(view: View, unit: str) -> Iterator[str]:
    if found := payback.last_overtaken(view.summary.ranking, view.result):
        after = units.counted(int(found.after), unit)
        yield (
            f"With conversions counted, {found.other.spec} is quicker at first, and "
            f"{found.row.spec} passes it after about {after}."
        )

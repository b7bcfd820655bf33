"""What a run, a conversion and its storage cost, and when the order changes."""

import math
from collections.abc import Callable, Iterator

from loaderbench import units
from loaderbench.analysis import payback
from loaderbench.analysis.prices import USD_A_GB_MONTH
from loaderbench.analysis.rows import Row
from loaderbench.records import Price
from loaderbench.report import figures, sentences
from loaderbench.report.document import Block, Heading, Paragraph
from loaderbench.report.sections.view import View


def section(view: View) -> Iterator[Block]:
    rows = [row for row in view.measured if "cost_usd" in row.metrics]
    if not rows:
        return
    unit = "run" if view.result.plan.target is not None else "epoch"
    repaid = {p.row.index: p for p in payback.conversions(view.summary.ranking, view.result)}
    yield Heading(2, "Estimated cost" if view.summary.verdict.estimated else "Cost")
    prices = (
        f"The machine costs {price(view.result.plan.price)}, and storage is put at "
        f"{units.dollars(USD_A_GB_MONTH)} a GB a month."
    )
    changes = [*sentences.order_changes(view.summary), *_with_conversions(view, unit)]
    yield Paragraph(" ".join([prices, *changes]))

    def conversion(title: str, metric: str, show: Callable[[float], str]) -> figures.Column:
        cell = figures.column(title, metric, show).cell
        return figures.Column(title, lambda r: cell(r) if r.entry.traits.converts else "none")

    def repaid_after(row: Row) -> str:
        if row.index not in repaid:
            return figures.ABSENT
        after = repaid[row.index].after
        return units.counted(int(after), unit) if math.isfinite(after) else "no gain shown"

    columns = [
        figures.column(f"one {unit}", "cost_usd", units.dollars),
        figures.column(f"1,000 {unit}s", "cost_usd", lambda usd: units.dollars(1000 * usd)),
        conversion("conversion", "prepare_s", units.duration),
        conversion("its cost", "prepare_cost_usd", units.dollars),
        figures.column("on disk", "disk_bytes", units.size),
        figures.column("storage/month", "storage_usd_per_month", units.dollars),
        figures.Column("repaid after", repaid_after),
    ]
    yield view.table(rows, columns)
    notes = ["An epoch's cost leaves out start-up."] if unit == "epoch" else []
    if repaid:
        plain = next(iter(repaid.values())).other.spec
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
            f"With conversions counted, {found.other.spec} is cheaper at first, and "
            f"{found.row.spec} passes it after about {after}."
        )

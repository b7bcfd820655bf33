"""The machine, versions and settings, and the command that repeats the run."""

from collections.abc import Iterator, Mapping
from typing import Any

from loaderbench import units
from loaderbench.analysis.likeness import ranks_text, storage_text
from loaderbench.analysis.versions import all_versions
from loaderbench.records import DataFacts, Result
from loaderbench.report import figures
from loaderbench.report.document import Block, Code, Heading, Paragraph, Table
from loaderbench.report.sections.cost import price
from loaderbench.report.sections.view import View
from loaderbench.report.sentences import date, hardware

MOST_FILES = 100


def section(view: View) -> Iterator[Block]:
    yield Heading(2, "Machine, versions and settings")
    yield facts(view.result)
    versions = figures.Column("version", lambda row: _pairs(row.entry.versions, " "))
    python = figures.Column("environment", lambda row: row.entry.python or figures.ABSENT)
    options = figures.Column("options", lambda row: _pairs(row.entry.options))
    yield view.table(view.rows, [python, versions, options], left=4)
    if (data := view.result.data) and data.left_out:
        files = [[file.name, file.reason] for file in data.left_out[:MOST_FILES]]
        first = f", the first {MOST_FILES}" if len(data.left_out) > MOST_FILES else ""
        yield Table(["file", "reason"], files, left=2, fold=f"Files left out{first}")
    yield from repeating(view.result)


def repeating(result: Result) -> Iterator[Block]:
    yield Paragraph("To repeat the run, with any shortened path put back:")
    yield Code(result.command)


def facts(result: Result, fold: str = "") -> Table:
    plan, machine, workload = result.plan, result.machine, result.workload
    options = f"{workload.name}: {_pairs(workload.options)}" if workload.options else workload.name
    lines = {
        "date": date(result),
        "commit": result.commit,
        "machine": hardware(result),
        "system": machine.system,
        "price": price(plan.price),
        "data": _data(result.data) if result.data else None,
        "notes on the data": "; ".join(result.data.notes) if result.data else None,
        "workload": options if result.data else None,
        "step": f"{plan.step}, on {plan.device}, {units.counted(machine.model_threads, 'thread')}",
        "thresholds": ", ".join(units.score(t, workload.score_name) for t in plan.thresholds),
        "rounds": f"{plan.repeats}, from seed {plan.seed}",
        "ranks": f"{ranks_text(plan)}; workers, threads and the batch size are a rank's"
        if plan.ranks > 1
        else None,
        "storage": storage_text(plan) if plan.storage else None,
        "page cache": None if plan.storage else plan.page_cache,
        "versions": _pairs(all_versions(result), " "),
    }
    rows = [[name, value] for name, value in lines.items() if value]
    return Table(["setting", "value"], rows, left=2, fold=fold)


def _data(data: DataFacts) -> str:
    parts = [
        f"{data.train:,} training and {data.validation:,} validation samples",
        *([units.counted(len(data.classes), "class", "classes")] if data.classes else []),
        units.size(data.size_bytes),
        f"fingerprint {data.fingerprint}",
    ]
    return f"{data.name}: {', '.join(parts)}"


def _pairs(values: Mapping[str, Any], between: str = "=") -> str:
    return ", ".join(f"{name}{between}{value}" for name, value in values.items()) or figures.ABSENT

"""One trial, as it ran, as a DAWNBench entry: a JSON file and a TSV of the same name."""

import json
import re
import unicodedata
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from loaderbench import units
from loaderbench.analysis.likeness import ranks_text, storage_text
from loaderbench.analysis.metrics import reached
from loaderbench.analysis.rows import Row
from loaderbench.analysis.summary import Summary
from loaderbench.analysis.versions import versions_of
from loaderbench.errors import UsageError, unknown
from loaderbench.records import Evaluation, Result, Trial
from loaderbench.report.dawnbench_rules import Task, shortfalls, task_for
from loaderbench.report.sentences import hardware

FORMAT = "dawnbench"
LONGEST_TAG = 40


class Entry(NamedTuple):
    """`stem` names both files. `remarks` are for whoever exports it."""

    stem: str
    fields: dict[str, Any]
    tsv: str
    remarks: list[str]

    def json(self, with_tsv: bool = False) -> str:
        misc = self.fields["misc"] | ({"tsv": self.tsv} if with_tsv else {})
        return json.dumps(self.fields | {"misc": misc}, indent=4) + "\n"


def make_entry(
    summary: Summary,
    author: str | None = None,
    email: str | None = None,
    loader: str | None = None,
    round: int | None = None,
) -> Entry:
    """`round` counts from 1. By default, the leader's round of median time."""
    result = summary.result
    plan, data = result.plan, result.data
    if plan.measure != "tta" or plan.target is None or not data:
        raise UsageError(
            f"A DAWNBench entry is a whole training as it ran, and this result is from --measure "
            f"{plan.measure}. Run compare with --measure tta."
        )
    task = task_for(result.workload.score_name)
    if not (author and author.strip() and email):
        raise UsageError("A DAWNBench entry names its author. Give --author and --email.")
    if not re.fullmatch(r"[^@\s]+@[^@\s]+", email.strip()):
        raise UsageError(f'--email takes an address, such as you@example.org, not "{email}".')
    row = _row(summary, loader)
    trial = _trial(row, round)
    evaluations = trial.timing.evaluations
    faults = list(shortfalls(task, data, max(evaluation.score for evaluation in evaluations)))
    model = str(result.workload.options.get("model") or result.workload.name)
    instance = plan.price.origin not in ("given", "estimate")
    fields = {
        "version": "v1.0",
        "author": author.strip(),
        "authorEmail": email.strip(),
        "framework": _framework(result, row),
        "model": model,
        "hardware": hardware(result) + f" ({plan.price.origin})" * instance,
        **({} if plan.price.origin == "estimate" else {"costPerHour": plan.price.usd_per_hour}),
        "timestamp": date.today().isoformat(),
        "misc": {
            "task": task.name,
            **({"doesNotQualify": faults} if faults else {}),
            "data": data.name,
            "workload": {"name": result.workload.name, **result.workload.options},
            "loader": row.spec,
            "loaderNotes": row.notes,
            **({"ranks": ranks_text(plan)} if plan.ranks > 1 else {}),
            **({"storage": storage_text(plan)} if plan.storage else {}),
            "round": f"{trial.round + 1} of {plan.repeats}",
            "seed": trial.seed,
            "clock": "from opening the loader, with evaluation included",
            "command": result.command,
        },
    }
    machine = result.machine
    chip = (
        f"{plan.ranks}{machine.gpu}"
        if plan.device == "cuda"
        else f"{plan.nodes * machine.cores}cpu"
    )
    tags = (author, model, chip.replace("NVIDIA ", ""), f"pytorch-{row.entry.name}")
    kept = _rows(evaluations, data.train, [plan.target, task.target])
    remarks = [f"The entry is round {trial.round + 1} of {row.spec}, for {task.name}/train."]
    if faults:
        remarks.append(f"It would not qualify for DAWNBench: {'; '.join(faults)}.")
    if len(task.columns) > 1:
        remarks.append(f"{task.columns[0]} is left empty: the workload does not measure it.")
    if plan.price.origin == "estimate":
        remarks.append("It has no costPerHour, since the result's price is only an estimate.")
    elif plan.storage:
        remarks.append("Its costPerHour leaves out the transfers from the bucket.")
    return Entry("_".join(map(_tag, tags)), fields, _tsv(task, kept, data.train), remarks)


def _row(summary: Summary, spec: str | None) -> Row:
    sound = [row for row in summary.loaders if row.trials and row.status in ("ok", "missed")]
    if spec is None:
        if not sound:
            raise UsageError("No loader in this result finished a fair trial.")
        if summary.ranking:
            return summary.ranking[0]
        return min(sound, key=lambda row: (row.misses, row.metrics["tta_s"].value))
    typed = "".join(spec.split())
    rows = [row for row in summary.loaders if "".join(row.spec.split()) == typed]
    if not rows:
        rows = [row for row in summary.loaders if row.entry.name == typed]
        if len(rows) > 1:
            specs = units.listed([row.spec for row in rows])
            raise UsageError(f"This result has {specs}. Give --loader one of them in full.")
    if not rows:
        raise unknown("loader", spec, [row.spec for row in summary.loaders])
    if not any(row is rows[0] for row in sound):
        raise UsageError(f"{rows[0].spec} has no fair trial to export: {rows[0].reason}.")
    return rows[0]


def _trial(row: Row, round: int | None) -> Trial:
    if round is None:
        return row.median_trial
    if round - 1 not in row.trials:
        rounds = units.listed([str(number + 1) for number in row.trials])
        raise UsageError(f"{row.spec} has no round {round}, only {rounds}.")
    return row.trials[round - 1]


def _framework(result: Result, row: Row) -> str:
    libraries = {"PyTorch": versions_of(result, row.index).get("torch", "")} | row.entry.versions
    libraries.pop("torch", None)
    return ", ".join(f"{name} {version}".strip() for name, version in libraries.items())


def _rows(
    evaluations: list[Evaluation], epoch_samples: int, goals: list[float]
) -> list[Evaluation]:
    """The end of each epoch; and, since a trial stops within one, where a goal was first met."""
    ends = {e.samples // epoch_samples: e for e in reversed(evaluations)}
    kept = {end for epoch, end in ends.items() if epoch}
    kept |= {end for goal in goals if (end := reached(evaluations, goal))}
    return [e for e in evaluations if e in kept or e is evaluations[-1]]


def _tsv(task: Task, evaluations: list[Evaluation], epoch_samples: int) -> str:
    lines = [["epoch", "hours", *task.columns]]
    for e in evaluations:
        # In binary, 0.57 × 100 is a hair under 57, and would miss that target.
        score = (Decimal(repr(e.score)) * task.scale).normalize()
        unmeasured = [""] * (len(task.columns) - 1)
        hours = Decimal(repr(e.time_s / 3600))
        lines.append([f"{e.samples / epoch_samples:.6g}", f"{hours:f}", *unmeasured, f"{score:f}"])
    return "".join("\t".join(line) + "\n" for line in lines)


def _tag(text: str) -> str:
    """A part of the files' name, in which underscores separate the parts."""
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
    )
    return "-".join(re.findall(r"[^\W_]+", letters.lower()))[:LONGEST_TAG].strip("-") or "unnamed"

"""Running a comparison, a search or an audit, and opening and checking what they stored."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from loaderbench.analysis import gate
from loaderbench.analysis.summary import Summary, Verdict, summarise
from loaderbench.analysis.workload_grid import Grid
from loaderbench.errors import UsageError
from loaderbench.options import checked, options_of
from loaderbench.store import read_result, result_file

TUNE_ROUNDS = 3


def compare(loaders: str | Sequence[str] | None = None, **options: Any) -> Summary | Grid | None:
    """Run a comparison, and write its result and report. The options are the command's.

    A grid of workloads gives a `Grid`. Raises `UsageError` for a wrong call or unusable input.
    A loader that fails is a row. On several nodes, all but the first return None.
    """
    from loaderbench.report.publish import write_report
    from loaderbench.run.compare import resume_comparison, run_comparison
    from loaderbench.run.progress import Progress
    from loaderbench.run.request import RENDEZVOUS, Request, as_text, make_request

    given = {name: v for name, v in {"loaders": loaders, **options}.items() if v is not None}
    with Progress() as progress:
        if resume := given.pop("resume", None):
            if others := sorted(set(given) - {"timeout", "cache_dir", *RENDEZVOUS}):
                flag = others[0].replace("_", "-")
                raise UsageError(f"--resume finishes the stored plan, so it takes no --{flag}.")
            changes = checked(
                "compare", options_of(Request), {n: as_text(v) for n, v in given.items()}
            )
            runs = resume_comparison(os.fspath(resume), changes, progress)
        else:
            runs = run_comparison(make_request(given), progress)
    if not runs:
        return None
    stored = [summarise(run.result, run.folder) for run in runs]
    for summary in stored:
        assert summary.path
        write_report([summary], summary.path)
    found = _one_or_grid([summarise(*run) for run in runs])
    if isinstance(found, Grid):
        write_report(stored, found.path)
    return found


def tune(loaders: str | Sequence[str] | None = None, **options: Any) -> Summary:
    """Search each loader's settings, and confirm the best against the default on fresh trials."""
    defaults = {"measure": "throughput", "repeats": TUNE_ROUNDS}
    given = {name: value for name, value in options.items() if value is not None}
    if "|" in given.get("workload", ""):
        raise UsageError("tune takes one workload. For a grid of them, use compare --tune.")
    summary = compare(loaders, **defaults | given, tune=True)
    assert isinstance(summary, Summary)
    return summary


def run_audit(loaders: str | Sequence[str] | None = None, **options: Any) -> Summary:
    """Check that the loaders deliver the same data. Nothing is timed or ranked."""
    from loaderbench.run.compare import audit_alone
    from loaderbench.run.progress import Progress
    from loaderbench.run.request import make_request

    fixed = {"measure": "throughput", "step": "none", "audit": True}
    fixed["page_cache"] = "auto" if options.get("storage") else "warm"
    with Progress() as progress:
        run = audit_alone(make_request({"loaders": loaders, **options, **fixed}), progress)
    summary = summarise(*run)
    for row in summary.loaders:  # The two epochs ran once, with no control of the page cache.
        row.metrics, row.versus = {}, None
    return dataclasses.replace(summary, ranking=[], verdict=Verdict(summary.verdict.metric, []))


def load(path: str | os.PathLike[str]) -> Summary:
    """Open a stored result: its folder, or its `result.json`."""
    return summarise(read_result(path), result_file(path).parent)


def _one_or_grid(summaries: list[Summary]) -> Summary | Grid:
    return summaries[0] if len(summaries) == 1 else Grid(summaries)


def check(
    baseline: str | os.PathLike[str], current: str | os.PathLike[str], tolerance: float = 0.05
) -> gate.Outcome:
    """Whether a result has regressed. Raises `UsageError` if the two did different work."""
    return gate.check(load(baseline), load(current), tolerance)

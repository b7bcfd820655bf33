"""The Python interface. The commands are thin wrappers around it."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from loaderbench.analysis import gate
from loaderbench.analysis.summary import Summary, Verdict, summarise
from loaderbench.errors import UsageError
from loaderbench.store import read_result, result_file

RESUME_OPTIONS = ("timeout", "cache_dir")


def compare(loaders: str | Sequence[str] | None = None, **options: Any) -> Summary:
    """Run a comparison, and write its result and report. The options are the command's.

    Raises `UsageError` for a wrong call or unusable input. A loader that fails is a row.
    """
    from loaderbench.report.publish import write_report
    from loaderbench.run.compare import resume_comparison, run_comparison
    from loaderbench.run.progress import Progress
    from loaderbench.run.request import make_request

    given = {name: v for name, v in {"loaders": loaders, **options}.items() if v is not None}
    with Progress() as progress:
        if resume := given.pop("resume", None):
            if others := sorted(set(given) - set(RESUME_OPTIONS)):
                flag = others[0].replace("_", "-")
                raise UsageError(f"--resume finishes the stored plan, so it takes no --{flag}.")
            request = make_request(given)
            changes = {name: getattr(request, name) for name in given}
            run = resume_comparison(os.fspath(resume), changes, progress)
        else:
            run = run_comparison(make_request(given), progress)
    assert run.folder
    write_report([summarise(run.result, run.folder)], run.folder)
    return summarise(*run)


def run_audit(loaders: str | Sequence[str] | None = None, **options: Any) -> Summary:
    """Check that the loaders deliver the same data. Nothing is timed or ranked."""
    from loaderbench.run.compare import audit_alone
    from loaderbench.run.progress import Progress
    from loaderbench.run.request import make_request

    fixed = {"measure": "throughput", "step": "none", "audit": True, "page_cache": "warm"}
    with Progress() as progress:
        run = audit_alone(make_request({"loaders": loaders, **options, **fixed}), progress)
    summary = summarise(*run)
    for row in summary.loaders:  # The two epochs ran once, with no control of the page cache.
        row.metrics, row.versus = {}, None
    return dataclasses.replace(summary, ranking=[], verdict=Verdict(summary.verdict.metric, []))


def load(path: str | os.PathLike[str]) -> Summary:
    """Open a stored result: its folder, or its `result.json`."""
    return summarise(read_result(path), result_file(path).parent)


def check(
    baseline: str | os.PathLike[str], current: str | os.PathLike[str], tolerance: float = 0.05
) -> gate.Outcome:
    """Whether a result has regressed. Raises `UsageError` if the two did different work."""
    return gate.check(load(baseline), load(current), tolerance)

"""`score`: its options, and the way from files to figures."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from loaderbench import specs
from loaderbench.analysis.metrics import default_thresholds
from loaderbench.analysis.prices import stated_price
from loaderbench.errors import UsageError
from loaderbench.logs import meaning
from loaderbench.logs.files import entry_price, log_file, read_log
from loaderbench.logs.log import Choices
from loaderbench.logs.scores import Run, Scores
from loaderbench.options import checked, options_of

MAX_LOGS = 200
StrPath = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Choices):
    target: Annotated[float, Meta(ge=-1e300, le=1e300)]
    thresholds: str | None = None
    price: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    instance: str | None = None
    better: Literal["higher", "lower"] | None = None
    any_scale: bool = False


def score(
    logs: StrPath | Sequence[StrPath],
    target: float,
    *,
    thresholds: str | Sequence[float] | None = None,
    out: StrPath | None = None,
    **options: Any,
) -> Scores:
    """Time to accuracy, ATTMT and cost of runs made elsewhere. The options are the command's.

    Raises `UsageError` for a wrong call or an unusable log. A missed target is a status.
    """
    if not isinstance(thresholds, str | None):
        thresholds = ",".join(map(str, thresholds))
    given = {"target": target, "thresholds": thresholds, **options}
    wanted = _Options(**checked("score", options_of(_Options), given))
    paths = [logs] if isinstance(logs, str | os.PathLike) else logs
    files = list(dict.fromkeys(log_file(Path(path)) for path in paths))
    if not 1 <= len(files) <= MAX_LOGS:
        raise UsageError(f"score takes from 1 to {MAX_LOGS} logs, not {len(files):,}.")
    runs = [_run(file, name, wanted) for file, name in zip(files, _names(files), strict=True)]
    if other := next((r for r in runs if r.lower_is_better != runs[0].lower_is_better), None):
        raise UsageError(
            f'One target cannot serve both "{runs[0].log.score_name}" in {runs[0].name} and '
            f'"{other.log.score_name}" in {other.name}: lower is better for only one. '
            "Score them apart, or give --better."
        )
    scores = Scores(runs)
    if out is not None:
        from loaderbench.report.logs_page import write_page

        write_page(scores, Path(out))
    return scores


def _run(file: Path, name: str, wanted: _Options) -> Run:
    given = [] if wanted.thresholds is None else specs.parse_thresholds(wanted.thresholds)
    price = stated_price(wanted.price, wanted.instance)
    log, target = read_log(file, wanted), wanted.target
    if not price and log.format == "dawnbench":
        price = entry_price(file)
    try:
        lower = wanted.better == "lower" if wanted.better else meaning.lower_is_better(log, target)
        run = Run(name, log, target, given or default_thresholds(target, lower), lower, price)
        if not wanted.any_scale:
            meaning.check_scale(log, run.best_score, target, "--target")
            hardest = (min if lower else max)(run.thresholds)
            meaning.check_scale(log, run.best_score, hardest, "--thresholds")
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    return run


def _names(files: list[Path]) -> list[str]:
    """As few of the last parts of each path as tell it from the others: reports get published."""
    paths = [file.absolute().parts for file in files]

    def shortest(path: tuple[str, ...]) -> str:
        sizes = range(1, len(path))
        size = next((n for n in sizes if sum(p[-n:] == path[-n:] for p in paths) == 1), 1)
        return os.fsencode("/".join(path[-size:])).decode(errors="replace")

    return [shortest(path) for path in paths]

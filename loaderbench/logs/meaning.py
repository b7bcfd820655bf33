"""Checking that a target means what a log's scores mean: their direction, and their scale."""

from loaderbench.errors import UsageError
from loaderbench.logs import names
from loaderbench.logs.log import Log

OTHER_SCALE = 10  # times apart, with 1 between them


def lower_is_better(log: Log, target: float) -> bool:
    """Where nothing says so, higher is better, unless that would make a falling score pass."""
    if log.lower_is_better is not None:
        return log.lower_is_better
    first, last = log.points[0].score, log.points[-1].score
    if last < first and first > target:
        raise UsageError(
            f'"{log.score_name}" falls from {first:g} to {last:g}, and its name does not say '
            "whether that is good. Give --better lower or --better higher."
        )
    return False


def check_scale(log: Log, best: float, wanted: float, option: str) -> None:
    """Refuse a share where the log is in percent, and the reverse."""
    worst = max(point.score for point in log.points)
    if names.is_loss(log.score_name) and wanted >= OTHER_SCALE * worst > 0:
        raise UsageError(
            f'"{log.score_name}" is never above {worst:g}, so {option} {wanted:g} seems meant for '
            f"another score. Name that with --score. If {wanted:g} is meant, add --any-scale."
        )
    small, large = sorted((best, wanted))
    apart = 0 < small <= 1 < large <= 100 and large >= OTHER_SCALE * small
    if apart and not names.is_loss(log.score_name):
        scale, meant = ("percent", wanted * 100) if wanted <= 1 else ("shares of 1", wanted / 100)
        raise UsageError(
            f'"{log.score_name}" seems to be in {scale}, since its best is {best:g}, but {option} '
            f"has {wanted:g}. Use the log's own units: {meant:g}. If {wanted:g} is meant, add "
            "--any-scale."
        )

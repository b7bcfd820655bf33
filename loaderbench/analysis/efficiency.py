"""How much of one rank's rate each of many ranks keeps."""

from loaderbench.analysis.metrics import counted_trials, rate_of
from loaderbench.records import Result, Trial


def scaling_pairs(result: Result, entry: int) -> dict[int, tuple[Trial, Trial]]:
    """By round, a throughput trial of one rank and one of all."""
    ranks = result.plan.ranks
    if ranks == 1:
        return {}
    one, every = (
        counted_trials([trial for trial in result.scaling if trial.ranks == count], entry)
        for count in (1, ranks)
    )
    if result.plan.measure == "throughput":
        every = counted_trials(result.trials, entry)
    return {round: (one[round], every[round]) for round in one if round in every}


def scaling_metrics(one: Trial, every: Trial, ranks: int) -> dict[str, float]:
    return {
        "one_rank_samples_per_s": rate_of(one),
        "all_ranks_samples_per_s": rate_of(every),
        "scaling_efficiency": rate_of(every) / (ranks * rate_of(one)),
    }

"""A workload whose score falls as it learns."""

from loaderbench.workloads.classify import Classify


class ErrorRate(Classify):
    score_name = "error"
    lower_is_better = True
    score_range = (0, float("inf"))
    size = 16
    epochs = 3

    def score(self, model, batches):
        return 1 - super().score(model, batches)

    def chance(self, validation):
        share, error = super().chance(validation)
        return 1 - share, error

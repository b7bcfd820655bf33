"""The trained model's latency for one item, from its stored bytes to an answer on the host."""

import random
from time import perf_counter

from loaderbench.dataset import Dataset
from loaderbench.images.batches import Batcher, as_tensors
from loaderbench.recipe import Recipe
from loaderbench.trial.steps import ModelStep

WARM_UP_ITEMS = 5
FEWEST_ITEMS, MOST_ITEMS = 30, 10_000
ENOUGH_S = 2.0


def mean_latency_s(step: ModelStep, items: Dataset, recipe: Recipe) -> float:
    batcher, draw = Batcher(items.schema, recipe), random.Random(0)
    step.model.eval()

    def one_s() -> float:
        item = items.columns([draw.randrange(len(items))])  # Reading its file is not timed.
        began = perf_counter()
        step.answer(as_tensors(batcher(item)))
        return perf_counter() - began

    for _ in range(WARM_UP_ITEMS):
        one_s()
    total_s, count = 0.0, 0
    while count < FEWEST_ITEMS or (count < MOST_ITEMS and total_s < ENOUGH_S):
        total_s += one_s()
        count += 1
    return total_s / count

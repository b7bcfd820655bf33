"""Scores a model that is already fine-tuned, to hold our windows and F1 against a published figure.

Usage: python benchmarks/squad_f1.py DATA
"""

import sys

from loaderbench.contracts import Source
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.images.batches import Batcher, as_tensors
from loaderbench.trial.device import Cpu
from loaderbench.trial.steps import ModelStep
from loaderbench.workloads.squad import Squad

MODEL = "distilbert/distilbert-base-cased-distilled-squad"
PUBLISHED = 0.871  # on its model card, for SQuAD 1.1's development set


def main(location):
    workload = Squad(model=MODEL, batch_size=8)
    folder, facts = workload.read(Source(location, None, 0, Cache.at(None), lambda _: None))
    data = Dataset.load(folder / "validation")
    whole = Batcher(data.schema, workload.recipe(False))(data.columns(range(len(data))))
    score = ModelStep(Cpu(), workload, facts, seed=0).score(as_tensors(whole))
    print(f"F1 {score:.4f} on {len(data):,} questions; published: {PUBLISHED}")


if __name__ == "__main__":
    main(sys.argv[1])

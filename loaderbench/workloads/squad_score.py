"""SQuAD's rules: the best span over a question's windows, and its F1 against the gold answers."""

from __future__ import annotations

import math
import re
import string
from collections import Counter
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from loaderbench.contracts import Batch
from loaderbench.dataset import Dataset

if TYPE_CHECKING:
    from torch import Tensor

LONGEST_ANSWER = 30  # tokens, as in BERT's recipe
GUESSED_WORDS = 20
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def best_answers(logits: Tensor, batch: Batch) -> list[str]:
    """An answer a question, cut from its context. `logits` has a row for each of their windows."""
    import torch
    from torch.nn.functional import pad

    present = batch["sizes"] > 0
    offsets = batch["offsets"][present][:, : logits.shape[1]]
    starts, ends = logits.masked_fill(offsets[..., 1:] == 0, -math.inf).unbind(2)
    ends = pad(ends, (0, LONGEST_ANSWER - 1), value=-math.inf).unfold(1, LONGEST_ANSWER, 1)
    scores, best = (starts[..., None] + ends).flatten(1).max(1)
    rows, first = torch.arange(len(best), device=best.device), best // LONGEST_ANSWER
    spans = offsets[rows, first, 0], offsets[rows, first + best % LONGEST_ANSWER, 1]
    no_answer = logits[:, 0].sum(1)
    windows = zip(*(column.tolist() for column in (scores, *spans, no_answer)), strict=True)

    answers = []
    counts, may_abstain = present.sum(1).tolist(), batch["may_abstain"].tolist()
    for context, count, may in zip(_texts(batch, "context"), counts, may_abstain, strict=True):
        own = [next(windows) for _ in range(count)]
        score, start, end, _ = max(own, key=lambda window: window[0])
        # A window that lacks the answer rightly says so: the least sure of them decides.
        abstains = may and min(window[3] for window in own) > score
        answers.append("" if abstains else context[start:end].strip())
    return answers


def f1s(answers: list[str], batch: Batch) -> list[float]:
    golds = map(msgspec.json.decode, _texts(batch, "answers"))
    return list(map(f1, answers, golds, batch["may_abstain"].tolist()))


def f1(answer: str, golds: list[str], may_abstain: bool) -> float:
    """The overlap in words with the nearest gold answer. `may_abstain` picks SQuAD 2.0's rules."""
    given, wanted = _words(answer), [words for words in map(_words, golds) if words]
    if not wanted:
        return float(may_abstain and not given)
    return max(2 * (given & gold).total() / (given.total() + gold.total()) for gold in wanted)


def constant_guess(validation: Dataset) -> tuple[float, float]:
    """The F1, and its standard error, of a passage's first words, or of always abstaining."""
    scores = []
    for sample in validation:
        opening = " ".join(sample["context"].tobytes().decode().split()[:GUESSED_WORDS])
        golds = msgspec.json.decode(sample["answers"].tobytes())
        scores.append([f1(guess, golds, sample["may_abstain"]) for guess in (opening, "")])
    best = max(np.array(scores).T, key=np.mean)
    return float(best.mean()), float(best.std()) / math.sqrt(len(best))


def _words(text: str) -> Counter[str]:
    return Counter(re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split())


def _texts(batch: Batch, name: str) -> list[str]:
    rows = zip(batch[name].cpu().numpy(), batch[f"{name}_length"].tolist(), strict=True)
    return [row[:length].tobytes().decode() for row, length in rows]

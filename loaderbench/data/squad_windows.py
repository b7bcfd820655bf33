"""Questions as tokens, in overlapping windows on their passages."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from loaderbench import units
from loaderbench.contracts import Source
from loaderbench.data.annotations import find_source, sampled, save_splits, state_of_files
from loaderbench.data.squad import Question, read_questions, squad_files
from loaderbench.data.synthetic_questions import SyntheticQuestions
from loaderbench.dataset import Dataset, Ragged
from loaderbench.plugins import code_digest, digest
from loaderbench.records import DataFacts

LONGEST_QUESTION = 64  # tokens, as in BERT's recipe


class Window(NamedTuple):
    """A row a token: its id, its segment, and its characters in the context or else (0, 0)."""

    tokens: NDArray[np.int32]
    segments: NDArray[np.uint8]
    offsets: NDArray[np.int32]

    def place_of(self, span: tuple[int, int] | None) -> tuple[int, int]:
        """The first and last token of an answer. Without the whole answer, the first token."""
        inside = np.flatnonzero(self.offsets[:, 1])
        starts, ends = self.offsets[inside].T
        if span is None or not len(inside) or span[0] < starts[0] or ends[-1] < span[1]:
            return 0, 0
        covered = inside[(starts < span[1]) & (span[0] < ends)]
        return (int(covered[0]), int(covered[-1])) if len(covered) else (0, 0)


class Windows:
    """Cuts with a `tokenizers.Tokenizer`. A passage is tokenised once for all its questions."""

    def __init__(self, tokenizer: Any, length: int, overlap: int) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self._tokenizer, self._length, self._overlap = tokenizer, length, overlap
        self._context = ""
        # The model's own special tokens, as it puts them around a pair of texts.
        pair = tokenizer.encode("a", "a")
        first, second = (np.flatnonzero(np.equal(pair.sequence_ids, part)) for part in (0, 1))
        rows = np.array([[*each, 0, 0] for each in zip(pair.ids, pair.type_ids, strict=True)])
        self._special = rows[: first[0]], rows[first[-1] + 1 : second[0]], rows[second[-1] + 1 :]
        self._segments = pair.type_ids[first[0]], pair.type_ids[second[0]]

    def of(self, question: Question) -> Iterator[Window]:
        if question.context != self._context:
            self._context, self._passage = question.context, self._rows(question.context, 1)
        before, between, after = self._special
        free = self._length - sum(map(len, self._special))
        asked = self._rows(question.text, 0)[: min(LONGEST_QUESTION, (free - self._overlap) // 2)]
        asked[:, 2:] = 0
        room = free - len(asked)
        for start in range(0, max(1, len(self._passage) - self._overlap), room - self._overlap):
            part = self._passage[start : start + room]
            rows = np.concatenate([before, asked, between, part, after], dtype=np.int32)
            yield Window(rows[:, 0].copy(), rows[:, 1].astype(np.uint8), rows[:, 2:])

    def _rows(self, text: str, part: int) -> NDArray[np.int64]:
        found = self._tokenizer.encode(text, add_special_tokens=False)
        segments = np.full(len(found.ids), self._segments[part])
        offsets = np.reshape(found.offsets, (-1, 2))
        return np.column_stack([found.ids, segments, offsets]).astype(np.int64)


def read_squad(
    source: Source, tokenizer: Callable[[list[Question]], Any], key: str, length: int, overlap: int
) -> tuple[Path, DataFacts]:
    """`tokenizer` is given the training questions, and `key` changes whenever it does."""
    name, path, synthetic = find_source(source, SyntheticQuestions, named=("squad",))
    files = squad_files(path)

    def make(folder: Path) -> DataFacts:
        questions = read_questions(files, source.seed)
        windows = Windows(tokenizer(questions.train), length, overlap)
        whole = _training(questions.train, windows, source.progress)
        kept, validated = sampled(len(whole), len(questions.validation), source)
        train = whole.take(kept)
        may_abstain = any(not each.answers for each in (*questions.train, *questions.validation))
        chosen = [questions.validation[index] for index in validated]
        validation = _validation(chosen, windows, length, may_abstain)
        notes = [
            *questions.notes,
            f"The {units.counted(len(questions.train), 'training question')} make "
            f"{units.counted(len(whole), 'sample')}: windows of up to {length} tokens.",
        ]
        if may_abstain:
            notes.append("Some questions have no answer, so F1 follows SQuAD 2.0's rules.")
        return DataFacts(
            name=name,
            synthetic=synthetic,
            fingerprint=save_splits(folder, train, validation),
            train=len(train),
            validation=len(validation),
            classes=[],
            size_bytes=train.size_bytes,
            source_train=len(whole),
            converted=0,
            left_out=questions.left_out,
            notes=notes,
        )

    code = [code_digest(part) for part in (Windows, Question, save_splits, Dataset)]
    options = (key, length, overlap, source.limit, source.seed)
    item = "scan-" + digest(state_of_files(files), name, options, code)
    return source.cache.folder(item), source.cache.get(item, f"tokens of {name}", DataFacts, make)


def _training(
    questions: list[Question], windows: Windows, progress: Callable[[str], None]
) -> Dataset:
    """A sample is a window."""
    tokens, segments, places = [], [], []
    for done, question in enumerate(questions):
        progress(f"{done:,} of {len(questions):,} questions")
        for window in windows.of(question):
            tokens.append(window.tokens)
            segments.append(window.segments)
            places.append(window.place_of(question.span))
    start, end = np.array(places, np.int64).T.copy()
    return Dataset(
        integers={"start": start, "end": end},
        ragged={"tokens": Ragged.from_rows(tokens), "segments": Ragged.from_rows(segments)},
    )


def _validation(
    questions: list[Question], windows: Windows, length: int, may_abstain: bool
) -> Dataset:
    """A sample is a question, with all its windows and the texts that scoring it takes."""

    def filled(rows: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([rows, np.zeros((length - len(rows), *rows.shape[1:]), rows.dtype)])

    samples: list[dict[str, Any]] = []
    for question in questions:
        cut = list(windows.of(question))
        columns = zip(Window._fields, zip(*cut, strict=True), strict=True)
        samples.append(
            {name: np.stack([filled(rows) for rows in column]) for name, column in columns}
            | {
                "sizes": np.array([len(window.tokens) for window in cut]),
                "context": np.frombuffer(question.context.encode(), np.uint8),
                "answers": np.frombuffer(msgspec.json.encode(question.answers), np.uint8),
            }
        )
    samples.sort(key=lambda sample: sample["sizes"].sum())  # Then little of a batch is padding.
    return Dataset(
        integers={"may_abstain": np.full(len(samples), may_abstain, np.int64)},
        ragged={name: Ragged.from_rows(each[name] for each in samples) for name in samples[0]},
    )

"""From SQuAD JSON to questions, split for training and validation."""

import dataclasses
from collections import defaultdict
from pathlib import Path

import msgspec

from loaderbench import units
from loaderbench.data.annotations import (
    held_out,
    json_files,
    read_json,
    train_and_validation,
)
from loaderbench.data.listing import printable
from loaderbench.data.scan import require_most
from loaderbench.errors import UsageError
from loaderbench.records import LeftOut

EXPECTED = """Expected SQuAD JSON: one file, or a folder with a train and a dev file, like

    {"data": [{"title": "…", "paragraphs": [{"context": "…", "qas": [
        {"id": "…", "question": "…", "answers": [{"text": "…", "answer_start": 0}]}]}]}]}"""


class _Answer(msgspec.Struct):
    text: str
    answer_start: int | None = None


class _Asked(msgspec.Struct):
    question: str
    answers: list[_Answer] = []
    id: str | int | None = None
    is_impossible: bool | None = None


class _Paragraph(msgspec.Struct):
    context: str
    qas: list[_Asked]


class _Article(msgspec.Struct):
    paragraphs: list[_Paragraph]
    title: str | None = None


class _File(msgspec.Struct):
    data: list[_Article]


class Question(msgspec.Struct, frozen=True):
    """`answers` is empty if there is none. `span` is the characters of one, if it is known."""

    name: str
    article: str
    context: str
    text: str
    answers: list[str]
    span: tuple[int, int] | None


@dataclasses.dataclass
class Questions:
    train: list[Question]
    validation: list[Question]
    left_out: list[LeftOut]
    notes: list[str]


def squad_files(path: Path) -> list[Path]:
    return train_and_validation(path, json_files(path), EXPECTED) if path.is_dir() else [path]


def read_questions(files: list[Path], seed: int) -> Questions:
    left_out: list[LeftOut] = []
    splits = [_questions(file, left_out) for file in files]
    total = len(left_out) + sum(map(len, splits))
    require_most(left_out, total, "question")
    if len(splits) == 2:
        train, validation = splits
        names = [printable(file.name) for file in files]
        note = f"Training on {names[0]}, and validating on {names[1]}."
    else:
        train, validation, note = _split(splits[0], seed)
    # Scoring needs only an answer's text, but training needs its place.
    reason = "its answer is neither at answer_start nor at one other place in the context"
    left_out += [LeftOut(each.name, reason) for each in train if each.answers and not each.span]
    require_most(left_out, total, "question")
    train = [each for each in train if each.span or not each.answers]
    if not train:
        raise UsageError(f"No training question is left: {left_out[-1].reason}.")
    return Questions(train, validation, left_out, [note])


def _questions(file: Path, left_out: list[LeftOut]) -> list[Question]:
    questions: list[Question] = []
    before = len(left_out)
    for number, article in enumerate(read_json(file, _File, EXPECTED).data):
        for paragraph in article.paragraphs:
            for asked in paragraph.qas:
                place = len(questions) + len(left_out) - before + 1
                name = f"question {place if asked.id is None else asked.id}"
                answers = [] if asked.is_impossible else asked.answers
                answers = [answer for answer in answers if answer.text.strip()]
                if not (asked.question.strip() and paragraph.context.strip()):
                    left_out.append(LeftOut(name, "the question or its context is blank"))
                elif not (answers or asked.is_impossible):
                    left_out.append(LeftOut(name, 'it has no answer, and is not "is_impossible"'))
                else:
                    spans = (_span(answer, paragraph.context) for answer in answers)
                    question = Question(
                        name=name,
                        article=article.title or str(number),
                        context=paragraph.context,
                        text=asked.question.strip(),
                        answers=[answer.text for answer in answers],
                        span=next(filter(None, spans), None),
                    )
                    questions.append(question)
    if not questions:
        cause = f" As for {left_out[-1].name}, {left_out[-1].reason}." if left_out[before:] else ""
        raise UsageError(f"{file} has no usable question.{cause} {EXPECTED}")
    return questions


def _span(answer: _Answer, context: str) -> tuple[int, int] | None:
    """Tools that count bytes, or drop carriage returns, save offsets that are a little off."""
    text, start = answer.text, answer.answer_start
    if start is None or start < 0 or not context.startswith(text, start):
        if context.count(text) != 1:
            return None
        start = context.index(text)
    return start + len(text) - len(text.lstrip()), start + len(text.rstrip())


def _split(questions: list[Question], seed: int) -> tuple[list[Question], list[Question], str]:
    """Whole articles are held out, so that no passage is seen in both splits."""
    by_article = len({question.article for question in questions}) > 1
    groups = defaultdict(list)
    for question in questions:
        groups[question.article if by_article else question.context].append(question)
    if len(groups) < 2:
        raise UsageError("All questions are on one paragraph, so none can be held out. Add others.")
    members = list(groups.values())
    kept, held = held_out(len(groups), seed)
    whole = units.counted(len(groups), "article" if by_article else "paragraph")
    return (
        [question for group in kept for question in members[group]],
        [question for group in held for question in members[group]],
        f"No validation file: held out {len(held):,} of the {whole}, by seed {seed}.",
    )

"""Generated SQuAD JSON: passages of plain facts, each asked about. Needs no network."""

import random
from pathlib import Path
from typing import Annotated, Any

import msgspec

from loaderbench.contracts import Source
from loaderbench.data.generated import Generated
from loaderbench.options import option

PEOPLE = ("Anna", "Ben", "Clara", "David", "Emma", "Frank", "Grace", "Henry", "Iris", "Jack")
PLACES = ("Paris", "New York", "Lima", "Cape Town", "Oslo", "Hong Kong", "Cairo", "Buenos Aires")
THINGS = ("green tea", "old maps", "wool", "silver coins", "rice", "red wine", "paper", "salt")
FACTS = (  # a sentence, the question that it answers, and the answers
    ("{} was born in {}.", "Where was {} born?", PLACES),
    ("{} sells {}.", "What does {} sell?", THINGS),
    ("{} married {}.", "Who did {} marry?", PEOPLE),
    ("{} left home in {}.", "When did {} leave home?", [str(year) for year in range(1950, 2000)]),
)
FILLERS = (
    *("The weather was mild that year.", "Little else is known.", "Prices rose, and then fell."),
    *("The records were kept in a damp cellar.", "Nobody in the town thought it strange."),
)


class SyntheticQuestions(Generated):
    sentences: Annotated[int, option("typical sentences a passage", ge=4, le=1000)] = 16

    def write(self, folder: Path, source: Source) -> None:
        rng = random.Random(self.seed)
        for split, count in (("train", self.samples), ("dev", self.validation_samples)):
            counts = [min(len(FACTS), count - done) for done in range(0, count, len(FACTS))]
            articles = [{"paragraphs": [self._paragraph(asked, rng)]} for asked in counts]
            (folder / f"{split}.json").write_bytes(msgspec.json.encode({"data": articles}))

    def _paragraph(self, asked: int, rng: random.Random) -> dict[str, Any]:
        fillers = rng.randint(0, 2 * (self.sentences - len(FACTS)))
        parts: list[Any] = [*FACTS, *rng.choices(FILLERS, k=fillers)]
        rng.shuffle(parts)
        context, questions = "", []
        for part in parts:
            if isinstance(part, str):
                context += f"{part} "
                continue
            sentence, question, answers = part
            person, answer = rng.choice(PEOPLE), rng.choice(answers)
            context += f"{sentence.format(person, answer)} "
            found = {"text": answer, "answer_start": context.rindex(answer)}
            questions.append({"question": question.format(person), "answers": [found]})
        return {"context": context.rstrip(), "qas": questions[:asked]}

"""The squad workload: its reader, its windows, SQuAD's rules, and that it learns."""

import json
import shutil

import numpy as np
import pytest
import torch
from annotated import forbid_connections, read, require_model, write_json
from driving import require_shared
from hypothesis import given
from hypothesis import strategies as st

from loaderbench import plugins
from loaderbench.data import annotations
from loaderbench.data.squad import Question, read_questions
from loaderbench.data.squad_windows import Windows
from loaderbench.errors import UsageError
from loaderbench.trial.device import Cuda
from loaderbench.workloads.squad import Squad, _small_tokenizer
from loaderbench.workloads.squad_score import best_answers, f1, f1s

transformers = pytest.importorskip("transformers")

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FILLER = "Nothing else happened there. "


def article(number, fillers=0, **changes):
    answer = f"Zoë's Café {number}"
    context = f"{FILLER * fillers}They met at {answer}, in 東京. {FILLER * fillers}"
    answers = [{"text": answer, "answer_start": context.index(answer)}]
    asked = {"id": f"q{number}", "question": "Where did they meet?", "answers": answers} | changes
    return {"title": f"Article {number}", "paragraphs": [{"context": context, "qas": [asked]}]}


def squad_file(file, articles, encoding="utf-8"):
    return write_json(file, {"data": list(articles)}, encoding)


def small(**options):
    return Squad(model="small", **options)


def knowing(batch):
    """The logits of a model that marks the gold answer, or else the first token."""
    logits = []
    for row in range(len(batch["id"])):
        context, golds = (
            bytes(batch[name][row, : batch[f"{name}_length"][row]].tolist()).decode()
            for name in ("context", "answers")
        )
        for offsets in batch["offsets"][row, : batch["offsets_length"][row]]:
            marks = torch.zeros(len(offsets), 2)
            marks[0] = 1
            for gold in json.loads(golds):
                start = context.index(gold)
                found = (offsets == torch.tensor([start, start + len(gold)])) & (offsets[:, 1:] > 0)
                if found.any(0).all():
                    marks = 5.0 * found
            logits.append(marks)
    return torch.stack(logits)


@pytest.mark.parametrize(
    ("answer", "golds", "expected"),
    [
        ("The  Denver Broncos!", ["Denver Broncos"], 1),
        ("Broncos", ["Carolina", "Denver Broncos"], 2 / 3),
        ("new new york", ["New York City"], 2 / 3),
        ("theatre", ["the atre"], 0),
        ("", ["1,000"], 0),
        ("the", ["a"], 0),
    ],
)
def test_f1_is_the_overlap_with_the_nearest_gold_answer(answer, golds, expected):
    assert f1(answer, golds, may_abstain=False) == pytest.approx(expected)


TEXTS = st.lists(st.sampled_from(["a", "The", "an", "cat", "É", "1", ",", "-", "–", " ", "\n"]))


@given(TEXTS.map("".join), TEXTS.map("".join))
def test_f1_ignores_case_punctuation_and_articles_and_is_symmetric(answer, gold):
    score = f1(answer, [gold], may_abstain=True)
    assert score == f1(f"The {gold.upper()}!", [answer], may_abstain=True)
    assert 0 <= score <= f1(answer, [answer, answer], may_abstain=True) == 1


@given(st.integers(1, 150), st.integers(1, 90), st.integers(32, 70), st.data())
def test_windows_overlap_cover_the_passage_and_mark_only_whole_answers(words, asked, length, data):
    context = " ".join(f"w{number:03}" for number in range(words))
    first = data.draw(st.integers(0, words - 1))
    last = data.draw(st.integers(first, min(words - 1, first + length // 3)))
    question = Question("", "", context, "why " * asked, [], None)
    windows = list(Windows(_small_tokenizer([question]), length, length // 3).of(question))
    held = [(w.offsets[w.offsets[:, 1] > 0, 0] // 5).tolist() for w in windows]
    assert sorted({word for each in held for word in each}) == list(range(words))
    assert any(first in each and last in each for each in held)
    for window, each in zip(windows, held, strict=True):
        assert len(window.tokens) <= length
        start, end = window.place_of((5 * first, 5 * last + 4))
        if first in each and last in each:
            assert window.offsets[[start, end], 0].tolist() == [5 * first, 5 * last]
        else:
            assert (start, end) == (0, 0)


def test_the_answer_is_cut_from_the_context_in_whichever_window_holds_it(tmp_path):
    file = squad_file(tmp_path / "all.json", (article(n, fillers=n) for n in range(20)))
    batch = read(small(length=48), file).batch("validation")
    assert batch["sizes_length"].max() > 2
    answers = best_answers(knowing(batch), batch)
    assert all(answer.startswith("Zoë's Café") for answer in answers)
    assert f1s(answers, batch) == [1, 1, 1, 1]


def test_an_answer_lies_in_the_passage_runs_forwards_and_is_not_too_long(tmp_path):
    file = squad_file(tmp_path / "all.json", (article(n, fillers=5) for n in range(2)))
    batch = read(small(), file).batch("validation")
    passage = 7  # after [CLS], the question's five tokens and [SEP]
    logits = torch.zeros(1, 384, 2)
    logits[0, [0, 2, 383]] = 50
    logits[0, passage + 1, 0] = 20
    logits[0, [passage, passage + 31, passage + 2], 1] = torch.tensor([9.0, 9.0, 1.0])
    assert best_answers(logits, batch) == ["else happened"]


def test_squad_2_scores_abstaining_and_trains_it(tmp_path):
    impossible = {"is_impossible": True, "answers": []}
    for split in ("train", "dev"):
        articles = [article(0, 9), article(1, **impossible), article(2, 9, **impossible)]
        squad_file(tmp_path / f"{split}-v2.0.json", articles)
    data = read(small(length=48), tmp_path)
    batch = data.batch("validation")
    answers = best_answers(knowing(batch), batch)
    assert sorted(answers) == ["", "", "Zoë's Café 0"]
    assert f1s(answers, batch) == [1, 1, 1]
    assert sorted(f1s(["Café"] * 3, batch)) == [0, 0, 0.5]
    assert data.workload.chance(data.validation)[0] == pytest.approx(2 / 3)
    assert 0 < np.count_nonzero(data.train.integers["start"]) <= 2 < len(data.train)


def test_one_file_is_split_by_article_and_by_the_seed():
    files = [require_shared("squad") / "xquad.en.json"]
    first, second = (read_questions(files, seed) for seed in (0, 1))
    trained, held = ({q.article for q in split} for split in (first.train, first.validation))
    assert (len(trained), len(held), trained & held) == (38, 10, set())
    assert len(first.train) + len(first.validation) == 1190
    assert held != {question.article for question in second.validation}


def test_a_file_of_one_article_is_split_by_paragraph(tmp_path):
    file = squad_file(tmp_path / "all.json", (article(n) | {"title": "Same"} for n in range(10)))
    assert "held out 2 of the 10 paragraphs" in read(small(), file).facts.notes[0]


def test_a_byte_order_mark_or_a_shifted_offset_changes_nothing(tmp_path):
    articles = [article(number) for number in range(10)]
    clean = read(small(), squad_file(tmp_path / "clean.json", articles))
    for each in articles:
        each["paragraphs"][0]["qas"][0]["answers"][0]["answer_start"] += 2
    untidy = read(small(), squad_file(tmp_path / "untidy.JSON", articles, "utf-8-sig"))
    assert untidy.facts.fingerprint == clean.facts.fingerprint


def test_unusable_questions_are_named_and_too_many_are_refused(tmp_path):
    good = [article(number) for number in range(20)]
    bad = [article(20, question=" "), article(21, answers=[{"text": "Oslo", "answer_start": 0}])]
    squad_file(tmp_path / "dev.json", good[:2])
    squad_file(tmp_path / "train.json", good + bad)
    facts = read(small(), tmp_path).facts
    assert [item.name for item in facts.left_out] == ["question q20", "question q21"]
    assert (facts.train, facts.source_train, facts.validation) == (20, 20, 2)
    squad_file(tmp_path / "train.json", good[:3] + bad)
    with pytest.raises(UsageError, match="Over a tenth of the 7 questions"):
        read(small(), tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no JSON file"),
        ({"a.json": '{"data": []}\n{"data": []}'}, "not one JSON object"),
        ({"a.json": '{"data": [{"context": "x"}]}'}, "missing required field `paragraphs`"),
        ({"a.json": '{"data": []}'}, "no usable question"),
        ({"a.json": json.dumps({"data": [article(0, answers=[])]})}, "it has no answer"),
        ({"a.json": json.dumps({"data": [article(0)]})}, "one paragraph"),
        ({"train-v1.1.json": "", "train-v2.0.json": ""}, "Cannot tell which"),
    ],
)
def test_what_is_not_squad_is_refused_with_its_cause(files, message, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        read(small(), tmp_path)


def test_the_name_squad_is_fetched_and_other_names_are_refused(tmp_path, monkeypatch):
    squad_file(tmp_path / "train-v1.1.json", map(article, range(3)))
    squad_file(tmp_path / "dev-v1.1.json", map(article, range(2)))
    monkeypatch.setattr(annotations, "fetch_named", lambda name, _: {"squad": tmp_path}[name])
    facts = read(small(), "squad").facts
    assert (facts.name, facts.train, facts.validation) == ("squad", 3, 2)
    with pytest.raises(UsageError, match="cifar10 lacks the annotations"):
        read(small(), "cifar10")


def test_a_limit_takes_a_seeded_sample_and_an_edit_is_noticed(tmp_path):
    file = squad_file(tmp_path / "all.json", map(article, range(50)))
    first, again, other = (read(small(), file, limit=9, seed=seed) for seed in (0, 0, 1))
    assert (first.facts.train, first.facts.source_train, again.folder) == (9, 40, first.folder)
    squad_file(file, (article(number, question="Where?") for number in range(50)))
    edited = read(small(), file, limit=9)
    assert len({each.facts.fingerprint for each in (first, other, edited)}) == 3


def test_padding_does_not_change_the_loss():
    data = read(small(), "synthetic[samples=8]")
    model = data.step().model
    together = data.workload.loss(model, data.batch("train"))
    apart = [data.workload.loss(model, data.batch("train", [row])) for row in range(8)]
    torch.testing.assert_close(together, torch.stack(apart).mean())


@pytest.mark.parametrize(
    ("optimizer", "device"),
    [("adam", None), ("sgd", None), pytest.param("adam", Cuda, marks=pytest.mark.cuda)],
)
def test_it_learns_to_answer_unseen_questions(optimizer, device):
    if device and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    data = read(small(epochs=5, optimizer=optimizer), "synthetic[sentences=4]")
    step = data.trained(device and device())
    assert (
        step.score(data.batch("validation")) > 0.6 > 0.2 > data.workload.chance(data.validation)[0]
    )
    question = step.device.put(data.batch("validation", [0]))
    answer = data.workload.answer(step.model.eval(), question)
    assert answer and answer in data.validation[0]["context"].tobytes().decode()


def test_a_hub_model_gets_its_own_tokens_and_a_trial_opens_no_connection(tmp_path, monkeypatch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(require_model(ENCODER))
    for split in ("train", "dev"):
        squad_file(tmp_path / f"{split}.json", [article(0, fillers=30)])
    data = read(Squad(model=ENCODER, layers=1), tmp_path)
    expected = tokenizer("Where did they meet?", article(0, 30)["paragraphs"][0]["context"])
    sample = data.train[0]
    assert sample["tokens"].tolist() == expected["input_ids"]
    assert sample["segments"].tolist() == expected["token_type_ids"]
    answer = sample["tokens"][sample["start"] : sample["end"] + 1]
    assert tokenizer.convert_ids_to_tokens(answer) == ["zoe", "'", "s", "cafe", "0"]

    forbid_connections(monkeypatch)
    step = data.trained()
    assert step.model.training and len(step.model.bert.encoder.layer) == 1
    assert 0 <= step.score(data.batch("validation")) <= 1


def test_a_folder_saved_for_another_task_in_half_precision_is_trained(tmp_path):
    config = transformers.DistilBertConfig(dim=16, hidden_dim=16, n_heads=2, num_labels=5)
    transformers.DistilBertForSequenceClassification(config).half().save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(require_model(ENCODER)).save_pretrained(tmp_path)
    data = read(Squad(model=str(tmp_path), layers=1, epochs=1), "synthetic[samples=8]")
    model = data.trained().model
    assert (model.dtype, len(model.distilbert.transformer.layer)) == (torch.float32, 1)
    assert data.workload.loss(model, data.batch("train")).isfinite()


def test_a_model_that_cannot_work_is_refused_before_any_trial(tmp_path):
    with pytest.raises(UsageError, match="is not a folder"):
        read(Squad(model=str(tmp_path / "absent")), "synthetic[samples=8]")
    with pytest.raises(UsageError, match="Cannot load"):
        read(Squad(model=str(tmp_path)), "synthetic[samples=8]")
    with pytest.raises(UsageError, match="at most 512 tokens"):
        read(Squad(model=str(require_model(ENCODER)), length=600), "synthetic[samples=8]")
    for name in ("config.json", "model.safetensors"):
        shutil.copy(require_model(ENCODER) / name, tmp_path)
    with pytest.raises(UsageError, match="no usable tokenizer"):
        read(Squad(model=str(tmp_path)), "synthetic[samples=8]")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(plugins, "versions", lambda _: {})
    with pytest.raises(UsageError, match=r"needs transformers. Run: pip install transformers"):
        Squad().check()

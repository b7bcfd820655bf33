import pytest
from auditing import Audit
from driving import planted, scanned
from sample_data import SCENES, questions, scenes

from loaderbench import find_loader
from loaderbench.audit import probe
from loaderbench.recipe import (
    Call,
    ColourJitter,
    Cutout,
    PadAndCrop,
    RandAugment,
    RandomResizedCrop,
    Recipe,
    Resize,
)

TINY = "synthetic[samples=60,classes=3,width=40,height=32]"
CIFAR = Recipe(Resize(32), flip=0.5, steps=(PadAndCrop(4), Cutout(8)))
JITTER = Recipe(Resize(32), steps=(ColourJitter(0.4, 0.4, 0.4, 0.1),))
BLUR = Call(planted("unfair", "blur"))


@pytest.fixture(autouse=True)
def short_probe(monkeypatch):
    """These faults show at once, so the epochs that catch late ones are spared."""
    for name, value in {"HOLD_S": 0, "PINNED_EPOCHS": 1, "RANDOM_EPOCHS": 1}.items():
        monkeypatch.setattr(probe, name, value)


def faults(name, data, recipe, folder, **options):
    audit = Audit(find_loader(planted("unfair", name))(**options), data, folder, recipe=recipe)
    checks = audit.probe(seed=1) if data.images else audit.probe(1) + audit.full_size(1)
    return {check.name: check.detail for check in checks if check.outcome in ("note", "fail")}


@pytest.mark.parametrize(
    ("name", "check", "words"),
    [
        ("ChangesOneToken", "arrays", "the wrong tokens"),
        ("CutsTheLongestRows", "fields", "the wrong tokens_length"),
        ("PadsWithOnes", "arrays", "padding other than zeros in tokens"),
        ("PadsToAFixedLength", "batches", "padded to its longest row"),
        ("WidensTokens", "batches", "torch.int64 of shape (32, 8"),
        ("ReadsQuestionsInOrder", "shuffle", "not shuffled: batches mix the parts of the source"),
    ],
)
def test_a_fault_in_data_without_images_or_labels_is_caught(name, check, words, tmp_path):
    assert words in faults(name, questions(), Recipe(), tmp_path)[check]


def test_a_batch_without_lengths_is_refused(tmp_path):
    loader = find_loader(planted("unfair", "GivesNoLengths"))()
    (check,) = Audit(loader, questions(), tmp_path, recipe=Recipe()).probe(1)
    assert (check.outcome, check.detail) == ("fail", 'a batch has no tensor "tokens_length"')


@pytest.mark.parametrize(
    ("name", "check", "words"),
    [
        ("InventsABoxWhereThereIsNone", "fields", "the wrong boxes_length"),
        ("RoundsAnArray", "arrays", "the wrong depth"),
        ("CropsInsteadOfSquashing", "crops", "the crop's area"),
    ],
)
def test_a_fault_in_detection_data_is_caught(name, check, words, tmp_path):
    assert words in faults(name, scenes(SCENES), Recipe(Resize(16)), tmp_path)[check]


@pytest.mark.parametrize(
    ("recipe", "omitted", "named"),
    [
        (CIFAR, "Cutout", "Cutout(side=8)"),
        (CIFAR, "PadAndCrop", "PadAndCrop(padding=4)"),
        (CIFAR, "PadAndCrop Cutout", "PadAndCrop(padding=4) and Cutout(side=8)"),
        (Recipe(RandomResizedCrop(32), 0.5, (BLUR,)), "Call", "Call(unfair.py:blur)"),
        # Beside RandAugment, so small a square shows only when it is run alone.
        (Recipe(Resize(32), steps=(Cutout(2), RandAugment(3, 20))), "Cutout", "Cutout(side=2)"),
    ],
)
def test_a_step_that_is_left_out_is_named(recipe, omitted, named, tmp_path):
    found = faults("Omits", scanned(TINY)[0], recipe, tmp_path, steps=omitted)
    assert found == {"steps": f"the loader leaves out {named}"}


@pytest.mark.parametrize(
    ("name", "recipe", "words"),
    [
        ("KeepsTheHue", JITTER, "the hue is not what ColourJitter"),
        ("RepeatsItsStepsEachEpoch", Recipe(Resize(32), steps=CIFAR.steps), "one epoch to another"),
    ],
)
def test_a_step_that_is_done_wrongly_is_caught(name, recipe, words, tmp_path):
    assert words in faults(name, scanned(TINY)[0], recipe, tmp_path)["steps"]


def test_an_honest_loader_passes_with_random_crops_and_heavy_steps(tmp_path):
    recipe = Recipe(RandomResizedCrop(32), 0.5, (*JITTER.steps, RandAugment()))
    assert faults("AnyFields", scanned(TINY)[0], recipe, tmp_path) == {}

import numpy as np
import pytest
from auditing import Audit
from driving import planted, run, run_json, scanned
from PIL import Image

from loaderbench import find_loader

# Large enough for a resize to need antialiasing.
PHOTOS = "synthetic[samples=100,classes=4,width=240,height=180]"
MANY = "synthetic[samples=2500,classes=10,width=24,height=24]"


def findings(name, data, folder, part, **options):
    loader = find_loader(planted("unfair", name))(**options)
    audit = Audit(loader, scanned(data)[0], folder, size=64 if part == "probe" else 16)
    return {c.name: c for c in getattr(audit, part)(seed=1) if c.outcome in ("note", "fail")}


@pytest.mark.parametrize(
    ("name", "check", "outcome", "words"),
    [
        ("DropsLastBatch", "coverage", "fail", "never came"),
        ("CropsWhateverTheRecipe", "pixels", "fail", "from feed.recipe.crop"),
        ("IgnoresTheSeed", "new seed", "fail", "same batches came again with another seed"),
        ("SwapsChannels", "pixels", "fail", "red and blue swapped"),
        ("SwapsChannelsFromTheSecondEpoch", "pixels", "fail", "red and blue swapped"),
        ("Rotates", "pixels", "fail", "rotated by 90°"),
        (
            "MixesUpOnePercentOfImages",
            "pixels",
            "fail",
            "images are wrong: they have another picture",
        ),
        ("SkipsAntialiasing", "pixels", "fail", "does not antialias"),
        ("EncodesAgain", "fidelity", "note", "lossy copy"),
        ("Shrinks", "pixels", "note", "altered pixels"),
        ("FlipsTooRarely", "flips", "fail", "the recipe asks for 50%"),
        ("CropsTooLittle", "crops", "fail", "the crop's area"),
        ("CropsOnlySquares", "crops", "fail", "the crop's a"),
        ("FreezesEachSamplesCrop", "fresh draws", "fail", "from one epoch to another"),
        ("WorkersShareASeed", "fresh draws", "fail", "within an epoch"),
        ("OverwritesItsBuffer", "buffers", "fail", "image was overwritten"),
        ("DeliversFloats", "batches", "fail", "torch.float32"),
    ],
)
def test_the_probe_catches_a_planted_fault(name, check, outcome, words, tmp_path):
    found = findings(name, PHOTOS, tmp_path, "probe")
    assert found[check].outcome == outcome
    assert words in found[check].detail
    if outcome == "note":
        assert {other.outcome for other in found.values()} == {"note"}


@pytest.mark.parametrize(
    ("name", "check", "words"),
    [
        ("DropsOnePercent", "coverage", "25 never came in epoch 1"),
        ("DropsLastBatch", "coverage", "4 never came in epoch 1"),
        ("DropsOneFromTheSecondEpoch", "coverage", "1 never came in epoch 2"),
        ("DrawsWithReplacement", "coverage", "came more than once"),
        ("NeverEndsAnEpoch", "coverage", "2,500 came more than once"),
        ("MislabelsOnePercent", "fields", "25 samples had the wrong label"),
        ("HalvesBatches", "batch size", "did not hold 32"),
        ("Unshuffled", "shuffle", "not shuffled"),
        ("ShufflesOnce", "new order", "same batches came again with the next epoch"),
        ("ShufflesOnlyWholeBatches", "new order", "same batches came again"),
    ],
)
def test_two_whole_epochs_catch_a_planted_fault(name, check, words, tmp_path):
    found = findings(name, MANY, tmp_path, "full_size")
    assert found[check].outcome == "fail"
    assert words in found[check].detail


@pytest.mark.parametrize(("buffer", "outcome"), [(30, "fail"), (600, "note")])
def test_a_small_shuffle_buffer_is_judged_at_full_size(buffer, outcome, tmp_path):
    found = findings("BufferShuffle", MANY, tmp_path, "full_size", buffer=buffer)
    assert found["shuffle"].outcome == outcome


@pytest.mark.parametrize("name", ["Honest", "Bicubic", "FlipsHalfWhateverTheRecipe"])
def test_an_honest_loader_passes_the_probe(name, tmp_path):
    assert findings(name, PHOTOS, tmp_path, "probe") == {}


def test_images_whose_sides_differ_by_a_pixel_may_be_cropped_either_way(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        (tmp_path / "data" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256, size=(16 + number % 2, 17 - number % 2, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "data" / "ab"[number % 2] / f"{number}.png")
    assert findings("Honest", tmp_path / "data", tmp_path, "probe") == {}


def test_an_honest_order_passes_on_twenty_seeds(tmp_path):
    data = scanned("synthetic[samples=200,classes=10,width=24,height=24]")[0]
    audit = Audit(find_loader(planted("unfair", "Honest"))(), data, tmp_path, size=16)
    assert {check.outcome for seed in range(20) for check in audit.full_size(seed)} == {"pass"}


def test_audit_alone_names_the_unfair_loader_and_exits_1():
    loaders = f"{planted('unfair', 'Honest')},{planted('unfair', 'DropsLastBatch')}"
    printed = run_json("audit", "--loaders", loaders, "--data", PHOTOS, status=1)
    assert [row["status"] for row in printed["loaders"]] == ["ok", "unfair"]
    assert (
        printed["loaders"][1]["reason"]
        == "of 100 samples, 4 never came in epoch 1, as with drop_last=True"
    )
    assert printed["data"]["train"] == 100
    again = run("audit", "--loaders", loaders, "--data", PHOTOS, status=1)
    assert "Auditing" not in again.stderr and "Preparing" not in again.stderr
    assert "FAIL  coverage" in again.stdout


def test_compare_judges_the_timed_trials_and_never_ranks_an_unfair_loader():
    names = ["BufferShuffle[buffer=600]", "DropsOnePercent"]
    loaders = ",".join(planted("unfair", name) for name in names)
    flags = ["--workload", "classify[size=16]", "--step", "none", "--window", 0.2, "--repeats", 2]
    printed = run_json("compare", "--loaders", loaders, "--data", MANY, *flags, status=1)
    weak, unfair = printed["loaders"]
    assert (weak["status"], weak["ranked"]) == ("ok", True)
    assert "weak shuffle" in weak["notes"][0]
    assert (unfair["status"], unfair["ranked"]) == ("unfair", False)
    assert unfair["metrics"]["samples_per_s"]["value"] > 0
    assert printed["verdict"]["best"] == [weak["spec"]]

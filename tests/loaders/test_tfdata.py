"""What the contract suite does not ask of tf.data."""

import pytest
from driving import SMALL, require_loader, scanned
from native_jobs import ReadDamaged, Schemes, Threads, negative, outcomes
from streaming_jobs import Shares

from loaderbench.jobs.launch import JobFailed, launch
from loaderbench.loaders.tfdata import TFData
from loaderbench.recipe import ColourJitter, RandAugment, Recipe, Resize

pytestmark = pytest.mark.extra


def test_the_hue_and_a_users_function_pass_the_audit(tmp_path):
    steps = (negative(tmp_path), ColourJitter(hue=0.2))
    found = outcomes(require_loader("tfdata"), steps, tmp_path)
    assert found["steps"] == found["pixels"] == "pass"


def test_an_epoch_that_a_probe_leaves_early_is_not_read_through_to_begin_the_next():
    train = str(scanned(SMALL)[1] / "train")
    ((begun, rest, whole),) = launch(Shares(require_loader("tfdata"), train, [2, None, None]))
    assert len(begun) == 64 and sorted(begun + rest) == sorted(whole) == list(range(321))


def test_it_declines_rand_augment():
    assert "RandAugment" in TFData().unsupported(Recipe(Resize(32), steps=(RandAugment(),)), 1)


def test_closing_ends_its_own_threads():
    assert len(set(launch(Threads(require_loader("tfdata"))))) == 1


def test_a_shard_that_lost_its_samples_is_an_error():
    with pytest.raises(JobFailed, match="expected to contain 45 elements"):
        launch(ReadDamaged(require_loader("tfdata"), ".tfrecord"))


def test_it_is_given_a_download_only_while_tensorflow_cannot_read_s3():
    require_loader("tfdata")
    assert TFData.streams == ("s3" in launch(Schemes()))

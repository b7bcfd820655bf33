import made_up
import pytest

from loaderbench import UsageError
from loaderbench.run.step import accelerator_named
from loaderbench.store import save_result


@pytest.mark.parametrize(
    ("name", "batch_size", "step"),
    [
        ("v100", 64, "195ms"),
        ("A100", 400, "435ms"),
        ("h100", 400, "224ms"),
        ("h100", 32, "17.92ms"),
    ],
)
def test_a_published_profile_is_scaled_to_the_batch(name, batch_size, step):
    assert accelerator_named(name).step(batch_size) == step


def test_a_result_gives_its_ceilings_step_only_if_that_was_a_model_on_a_gpu(tmp_path):
    loaders = [made_up.Planted("torch")]
    save_result(made_up.result(loaders, noise=0, plan={"device": "cuda"}), tmp_path)
    assert accelerator_named(str(tmp_path)).step(30) == "10ms"
    save_result(made_up.result(loaders), tmp_path)
    with pytest.raises(UsageError, match="did not time a model on a GPU"):
        accelerator_named(str(tmp_path))


@pytest.mark.parametrize(
    ("step", "words"), [("35", "such as 35ms"), ("0ms", "such as 35ms"), ("h1000", 'mean "h100"')]
)
def test_another_step_is_refused(step, words):
    with pytest.raises(UsageError, match=words):
        accelerator_named(step)

"""Every loader under the whole audit, with every kind of field, step and stored form."""

import numpy as np
import pytest
from driving import each, python_of, require_loader
from loader_contract import AuditCases, Case
from sample_data import SCENES, questions, scenes

from loaderbench import find_loader, plugins
from loaderbench.dataset import Dataset
from loaderbench.jobs.launch import launch
from loaderbench.options import options_of, values_of
from loaderbench.recipe import ColourJitter, Cutout, PadAndCrop, RandAugment, Recipe, Resize

LOADERS = list(plugins.registered("loader"))
STEPS = (PadAndCrop(4), ColourJitter(0.4, 0.4, 0.4), Cutout(8))


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    questions().save(folder / "questions")
    scenes(SCENES).save(folder / "scenes")
    scenes("synthetic[samples=20,classes=2,width=16,height=16]").save(folder / "tiny")
    Dataset(integers={"label": np.arange(200) % 3}).save(folder / "labels")
    photos, squash = str(folder / "scenes"), Recipe(Resize(16))
    return {
        "questions": Case({}, str(folder / "questions"), Recipe(), probed=True),
        "labels": Case({}, str(folder / "labels"), Recipe()),
        "scenes": Case({"mode": "raw"}, photos, Recipe(Resize(32), 0.5, STEPS), probed=True),
        "tiny": Case({}, str(folder / "tiny"), squash),
        "jpg": Case({"mode": "jpg", "max_side": 96}, photos, squash),
    }


@pytest.fixture(scope="module")
def core_outcomes(cases):
    # FFCV starts threads, after which the others could not safely fork.
    names = (name for name in plugins.CORE_LOADERS if not plugins.missing(find_loader(name)))
    return launch(AuditCases(sorted(names, key="ffcv".__eq__), cases))


@pytest.fixture(scope="module", params=each(LOADERS))
def found(request, cases):
    require_loader(name := request.param)
    if name in plugins.CORE_LOADERS:
        return request.getfixturevalue("core_outcomes")[name]
    return launch(AuditCases([name], cases), python=python_of(name))[name]


def test_the_audit_finds_nothing_wrong_with_any_kind_of_field_or_step(found):
    for case, outcome in found.items():
        assert [c for c in outcome.checks if c.outcome in ("note", "fail")] == [], case
    assert {"arrays", "shuffle"} <= {check.name for check in found["questions"].checks}
    assert {"arrays", "pixels", "steps"} <= {check.name for check in found["scenes"].checks}


def test_a_copy_is_no_larger_than_expected_nor_far_smaller(found):
    for case, outcome in found.items():
        assert outcome.disk_bytes <= outcome.expected_bytes + 50e3, case
    assert found["scenes"].disk_bytes > 45 * 160 * 120 * 3
    assert found["scenes"].disk_bytes > found["scenes"].expected_bytes / 2


def test_each_stored_form_gives_the_sources_samples(found):
    assert found["labels"].error == found["questions"].error == 0
    assert found["tiny"].error < 2
    assert max(found[case].error for case in ("scenes", "jpg")) < 5


def test_decoding_alone_gives_the_sources_picture(found):
    assert found["jpg"].decoding_error < 5
    assert found["questions"].decoding_error is None


@pytest.mark.parametrize("name", LOADERS)
def test_tuning_starts_from_the_defaults_and_keeps_fidelity_unless_asked(name):
    cls = find_loader(name)
    for fidelity in (False, True):
        space = cls().search_space(fidelity)
        assert all(values_of(cls())[option] in values for option, values in space.items())
        assert all(
            set(space[n]) <= set(o.choices)
            for n, o in options_of(cls).items()
            if o.choices and n in space
        )
        lossy = [cls(**{n: v}).traits().lossy for n, values in space.items() for v in values]
        assert any(lossy) == fidelity


@pytest.mark.parametrize(
    ("name", "options", "form", "tutorial", "converts"),
    [
        ("torch", {}, "original bytes", False, False),
        ("torch", {"decoder": "pil"}, "original bytes", True, False),
        ("torch", {"decoder": "pil", "mode": "raw"}, "raw pixels", False, True),
        ("torch", {"max_side": 64}, "original format, shrunk to 64 pixels", False, True),
        ("datasets", {"decoder": "pil"}, "original bytes", True, True),
        ("ffcv", {}, "original JPEG bytes (a PNG as pixels)", False, True),
        ("ffcv", {"mode": "jpg"}, "JPEG encoded again at quality 90", True, True),
    ],
)
def test_traits_name_the_stored_form(name, options, form, tutorial, converts):
    traits = find_loader(name)(**options).traits()
    assert (traits.stored_form, traits.tutorial, traits.converts) == (form, tutorial, converts)


@pytest.mark.parametrize(
    ("step", "words"), [(RandAugment(), "RandAugment"), (ColourJitter(hue=0.1), "hue")]
)
def test_ffcv_names_the_step_that_it_cannot_run(step, words):
    recipe = Recipe(Resize(32), steps=(Cutout(8), step))
    assert words in find_loader("ffcv")().unsupported(recipe, 1)
    assert find_loader("torch")().unsupported(recipe, 1) is None


def test_ffcv_refuses_to_share_its_quasi_random_order_among_ranks():
    loader = find_loader("ffcv")(order="quasi_random")
    assert loader.unsupported(Recipe(), 1) is None
    assert "order=random" in loader.unsupported(Recipe(), 2)


@pytest.mark.parametrize("name", LOADERS)
def test_images_are_not_shrunk_until_the_audit_would_call_them_other_pictures(name):
    assert "under 64" in find_loader(name)(max_side=32).unsupported(Recipe(Resize(16)), 1)
    assert find_loader(name)(max_side=64).unsupported(Recipe(Resize(16)), 1) is None

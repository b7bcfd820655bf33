"""classify, cifar10 and imagenet: their recipes, options and scores."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made_up import result
from msgspec.structs import replace

from loaderbench import UsageError, specs
from loaderbench.contracts import Source
from loaderbench.data.cache import Cache
from loaderbench.dataset import Dataset
from loaderbench.options import configure, values_of
from loaderbench.recipe import Call, ColourJitter, Cutout, PadAndCrop, RandAugment
from loaderbench.trial.device import device_named
from loaderbench.trial.steps import ModelStep
from loaderbench.workloads.cifar10 import Cifar10
from loaderbench.workloads.classify import Classify
from loaderbench.workloads.imagenet import ImageNet

needs_gpu = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
WORKLOADS = {"classify": Classify, "cifar10": Cifar10, "imagenet": ImageNet}
SHRUNK = [
    "classify[size=16,optimizer=sgd]",
    "cifar10[width=4,size=16,batch_size=64]",
    "cifar10[width=4,size=16,batch_size=64,optimizer=adam,stochastic_depth=0.5]",
    "cifar10[model=resnet20,width=4,size=16,stochastic_depth=0.5]",
    "imagenet[model=resnet18,width=4,size=32,top=1,batch_size=32,stochastic_depth=0.5]",
    "imagenet[model=resnet18,width=4,size=32,top=1,optimizer=adam]",
]


def make(spec):
    parsed = specs.parse(spec)
    return configure(WORKLOADS[parsed.name], parsed.name, parsed.options)


def facts(classes, **changes):
    return replace(result([]).data, classes=[str(n) for n in range(classes)], **changes)


def tinted(size, seed, count=24):
    """Noise, a little redder, greener or bluer by its label."""
    noise = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % 3
    images = torch.randint(160, (count, 3, size, size), dtype=torch.uint8, generator=noise)
    images[torch.arange(count), labels] += 90
    return {"id": torch.arange(count), "label": labels, "image": images}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("spec", SHRUNK)
def test_a_shrunk_recipe_learns_to_tell_unseen_images_apart(spec, device):
    workload = make(f"{spec[:-1]},epochs=1]")
    step = ModelStep(device_named(device), workload, facts(3, train=24 * 60), seed=0)
    for seed in range(60):
        step(tinted(workload.size, seed), 24)
    assert step.score(tinted(workload.size, seed=100, count=90)) > 0.9


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("spec", SHRUNK)
def test_no_step_waits_for_the_gpu(spec, device):
    workload = make(spec)
    model = workload.build_model(facts(3)).to(device)
    optimizer, scaler = workload.build_optimizer(model), torch.amp.GradScaler(device)
    batch = {name: tensor.to(device) for name, tensor in tinted(workload.size, 0).items()}
    try:
        for mode in ("default", "error", "error", "error"):
            torch.cuda.set_sync_debug_mode(mode)
            with torch.autocast(device, torch.float16):
                loss = workload.loss(model, batch)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize(
    ("spec", "classes", "layers", "millions"),
    [
        ("cifar10", 10, 9, 6.57),
        ("cifar10[model=resnet20]", 10, 20, 0.27),
        ("cifar10[model=resnet56]", 10, 56, 0.86),
        ("cifar10[model=resnet164]", 10, 164, 1.70),
        ("cifar10[model=resnet164-simple]", 10, 164, 2.61),
        ("imagenet[model=resnet18]", 1000, 18, 11.69),
        ("imagenet[model=resnet34]", 1000, 34, 21.80),
        ("imagenet", 1000, 50, 25.56),
        ("imagenet[model=resnet101]", 1000, 101, 44.55),
        ("imagenet[model=resnet152]", 1000, 152, 60.19),
    ],
)
def test_a_model_has_its_published_depth_and_size(spec, classes, layers, millions):
    with torch.device("meta"):
        model = make(spec).build_model(facts(classes))
    shapes = {name: parameter.shape for name, parameter in model.named_parameters()}
    assert sum(len(shape) > 1 and "shortcut" not in n for n, shape in shapes.items()) == layers
    assert sum(shape.numel() for shape in shapes.values()) / 1e6 == pytest.approx(
        millions, abs=0.01
    )


@pytest.mark.parametrize(
    ("spec", "epochs", "batch_size", "rates"),
    [
        ("cifar10", 40, 512, {0: 0, 4: 0.2, 8: 0.4, 24: 0.2, 40: 0}),
        ("cifar10[batch_size=128]", 40, 128, {8: 0.1}),
        ("cifar10[batch_size=128,optimizer=adam]", 40, 128, {8: 0.005}),
        ("cifar10[batch_size=128,lr=0.3]", 40, 128, {8: 0.3}),
        ("cifar10[model=resnet164]", 182, 128, {1: 0.1, 90: 0.1, 91: 0.01, 137: 0.001}),
        ("imagenet", 90, 256, {0: 0, 5: 0.256, 47.5: 0.128, 90: 0}),
        ("imagenet[batch_size=2048]", 90, 2048, {5: 2.048}),
        ("classify[batch_size=64]", 8, 64, {2.4: 0.01}),
    ],
)
def test_the_schedule_is_the_recipes_and_follows_the_batch_size(spec, epochs, batch_size, rates):
    workload = make(spec)
    assert values_of(workload).items() >= {"epochs": epochs, "batch_size": batch_size}.items()
    assert {e: workload.learning_rate(e / epochs) for e in rates} == pytest.approx(rates)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_imagenet_decays_no_norm_or_bias(optimizer):
    workload = make(f"imagenet[model=resnet18,width=2,optimizer={optimizer}]")
    model = workload.build_model(facts(3))
    groups = workload.build_optimizer(model).param_groups
    decayed = {p: group["weight_decay"] > 0 for group in groups for p in group["params"]}
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False):
            plain = name == "weight" and not isinstance(module, torch.nn.BatchNorm2d)
            assert decayed[parameter] == plain


@pytest.mark.parametrize(
    ("spec", "name", "target"),
    [
        ("cifar10", "accuracy", 0.94),
        ("cifar10[model=resnet164,batch_size=256,optimizer=adam]", "accuracy", 0.94),
        ("cifar10[model=resnet20]", "accuracy", None),
        ("cifar10[width=8]", "accuracy", None),
        ("cifar10[epochs=4]", "accuracy", None),
        ("imagenet", "top-5 accuracy", 0.93),
        ("imagenet[size=64]", "top-5 accuracy", None),
        ("imagenet[model=resnet18]", "top-5 accuracy", None),
        ("imagenet[top=1]", "accuracy", None),
    ],
)
def test_the_standard_target_holds_only_for_a_recipe_that_can_reach_it(spec, name, target):
    assert (make(spec).score_name, make(spec).target) == (name, target)


def blank(labels):
    images = torch.zeros(len(labels), 3, 1, 1, dtype=torch.uint8)
    return {"image": images, "label": torch.tensor(labels)}


def always(logits):
    return lambda images: torch.tensor(logits, dtype=torch.float).expand(len(images), -1)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(1, 3))
def test_chance_is_the_best_score_of_a_model_that_ignores_the_image(labels, top):
    workload, batches = ImageNet(top=top), [blank(labels[:5]), blank(labels[5:])]
    best = max(workload.score(always(order), batches) for order in itertools.permutations(range(4)))
    assert workload.chance(Dataset(integers={"label": np.array(labels)}))[0] == best


def test_the_answer_is_the_likeliest_labels_in_order():
    model = always([3, 9, 1, 7, 5, 0, 4])
    assert make("imagenet").answer(model, blank([0])) == [1, 3, 4, 6, 0]
    assert make("cifar10").answer(model, blank([0])) == [1]


def test_a_score_that_cannot_be_below_100_percent_is_refused():
    with pytest.raises(UsageError, match="With 5 classes, top-5 accuracy is always 100%"):
        make("imagenet").score(always([0, 1, 2, 3, 4]), [blank([0])])


@pytest.mark.parametrize(("top", "told"), [(5, True), (4, False)])
def test_too_few_classes_for_the_score_are_pointed_out(top, told):
    location = "synthetic[samples=50,classes=5,width=32,height=32]"
    _, read = ImageNet(top=top).read(Source(location, None, 0, Cache.at(None), lambda _: None))
    assert any("always 100%" in note and "top=1" in note for note in read.notes) == told


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("classify", [], []), ("imagenet", [], []), ("cifar10", [PadAndCrop(4)], [Cutout(8)])],
)
def test_heavy_augmentation_joins_the_training_recipe_alone(name, before, after):
    function = f"{__file__}:blank"
    workload = make(f"{name}[jitter=0.4,randaugment=7,augment={function}]")
    heavy = [RandAugment(2, 7), ColourJitter(0.4, 0.4, 0.4, 0.1), Call(function)]
    assert workload.recipe(True).steps == (*before, *heavy, *after)
    assert make(name).recipe(True).steps == (*before, *after)
    assert workload.recipe(False) == make(name).recipe(False)


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        ("blur", "Write file.py:function"),
        ("absent.py:blur", "There is no Python file"),
        (f"{__file__}:blanc", 'Did you mean "blank"'),
        (f"{__file__}:SHRUNK", "is no function"),
    ],
)
def test_a_wrong_augment_is_refused_at_once(augment, message):
    with pytest.raises(UsageError, match=message):
        make(f"cifar10[augment={augment}]")

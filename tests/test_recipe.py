import io
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import ks_2samp
from torchvision.transforms import v2

from loaderbench.images.decoders import decoder_for
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe

sides = st.integers(1, 5000)


@given(sides, sides, st.floats(0.01, 1))
def test_a_crop_lies_within_the_image(width, height, least):
    for crop in (RandomResizedCrop(8, (least, 1.0)), CentreCrop(8)):
        left, top, w, h = crop.box(width, height)
        assert 0 <= left < left + w <= width and 0 <= top < top + h <= height


@pytest.mark.parametrize("shape", [(500, 375), (100, 900)])
def test_crops_are_distributed_as_torchvisions(shape):
    random.seed(0)
    torch.manual_seed(0)
    crop, blank = RandomResizedCrop(8, (0.2, 1.0)), torch.empty(3, shape[1], shape[0])
    ours = np.array([crop.box(*shape) for _ in range(2000)])
    theirs = np.array(
        [v2.RandomResizedCrop.get_params(blank, crop.scale, crop.ratio) for _ in range(2000)]
    )
    for mine, reference in zip(ours.T, theirs[:, [1, 0, 3, 2]].T, strict=True):
        assert ks_2samp(mine, reference).pvalue > 0.001


@pytest.mark.parametrize("size", [16, 200])
def test_opencv_agrees_with_pillow_given_the_same_draws(size):
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(90, 130, 3), dtype=np.uint8)).save(
        buffer, "JPEG"
    )
    recipe = Recipe(RandomResizedCrop(size), flip=0.5)
    outputs = []
    for name in ("pil", "opencv"):
        decode = decoder_for(name, recipe)
        random.seed(1)
        outputs.append(np.array([decode(buffer.getvalue()) for _ in range(10)], int))
    assert np.abs(outputs[0] - outputs[1]).max() <= 2

"""The pixel check on JPEGs large enough to be reduced as they are decoded."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from loaderbench.audit.pixels import check_pixels
from loaderbench.audit.specimens import Specimens
from loaderbench.images.decoders import DEFAULT_DECODER, decoder_for
from loaderbench.recipe import CentreCrop, Recipe, Resize


def page(seed):
    """Fine print, on which averaging boxes of pixels differs most from a smooth filter."""
    image, rng = Image.new("RGB", (530, 600), "white"), np.random.default_rng(seed)
    for y in range(5, 600, 13):
        line = "".join(rng.choice(list("abc defgh ijKLM"), 110))
        ImageDraw.Draw(image).text((5, y), line, "black")
    buffer = io.BytesIO()
    image.save(buffer, "JPEG")
    return buffer.getvalue()


@pytest.fixture(scope="module")
def pages():
    return [page(seed) for seed in range(4)]


def verdict(pages, decode, side, whole=True):
    outputs = {index: [decode(encoded)] for index, encoded in enumerate(pages)}
    return check_pixels(outputs, pages, Specimens(photos=3, patches=1), side, whole)[0]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("side", [16, 64, 128])
def test_the_default_decoder_passes_on_fine_print(pages, side, whole):
    decode = decoder_for(DEFAULT_DECODER, Recipe(Resize(side) if whole else CentreCrop(side, 1.0)))
    assert verdict(pages, decode, side, whole).outcome == "pass"


def test_a_resize_without_antialiasing_still_fails(pages):
    def decode(encoded):
        return cv2.resize(np.asarray(Image.open(io.BytesIO(encoded))), (64, 64))

    assert "does not antialias" in verdict(pages, decode, 64).detail


def test_a_reduction_that_leaves_the_resize_too_little_gets_a_note(pages):
    def decode(encoded):
        image = Image.open(io.BytesIO(encoded))
        box = image.draft(None, (64, 64))[1]
        return np.asarray(image.resize((64, 64), Image.Resampling.BILINEAR, box))

    assert verdict(pages, decode, 64).outcome == "note"


def test_a_shrunk_copy_still_gets_a_note(pages):
    def decode(encoded):
        shrunk = Image.open(io.BytesIO(encoded)).resize((71, 80), Image.Resampling.BOX)
        return np.asarray(shrunk.resize((64, 64), Image.Resampling.BILINEAR))

    assert verdict(pages, decode, 64).outcome == "note"

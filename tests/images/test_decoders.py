"""Every decoder gives the tutorials' picture, however little of the file it decodes."""

import io
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import cv2
import numpy as np
import pytest
from driving import require_shared
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from loaderbench.images import jpeg
from loaderbench.images.decoders import DEFAULT_DECODER, Decoder, decoder_for
from loaderbench.recipe import CentreCrop, RandomResizedCrop, Recipe, Resize

DECODERS = get_args(Decoder)
FASTER = [name for name in DECODERS if name != "pil"]


def noise(width, height):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


def saved(pixels, form="JPEG", mode="RGB", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, form, **options)
    return buffer.getvalue()


def sampled(pixels, sampling):
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling])[1].tobytes()


def raw(pixels):
    return b"P6\n%d %d\n255\n" % pixels.shape[1::-1] + pixels.tobytes()


JPEGS = {
    "4:4:4": lambda pixels: saved(pixels, subsampling=0),
    "4:2:2": lambda pixels: saved(pixels, subsampling=1),
    "4:2:0": lambda pixels: saved(pixels, subsampling=2),
    "4:4:0": lambda pixels: sampled(pixels, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440),
    "4:1:1": lambda pixels: sampled(pixels, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411),
    "grey": lambda pixels: saved(pixels, mode="L"),
    "rgb": lambda pixels: saved(pixels, keep_rgb=True),
    "progressive": lambda pixels: saved(pixels, progressive=True),
    "restarts": lambda pixels: saved(pixels, restart_marker_blocks=3),
    "progressive restarts": lambda pixels: saved(pixels, progressive=True, restart_marker_rows=1),
    "thumbnail": lambda pixels: saved(pixels, exif=b"Exif\0\0" + saved(noise(5, 7))),
    "fill bytes": lambda pixels: saved(pixels).replace(b"\xff\xc0", b"\xff\xff\xff\xc0", 1),
}
FILES = JPEGS | {
    "png": lambda pixels: saved(pixels, "PNG"),
    "grey png": lambda pixels: saved(pixels, "PNG", "L"),
    "raw": raw,
}


def beside_pillow(name, recipe, encoded, draws=4):
    """The differences from Pillow's pixels, given the same crops and flips."""
    outputs = []
    for decoder in (name, "pil"):
        decode = decoder_for(decoder, recipe)
        random.seed(1)
        outputs.append(np.array([decode(encoded) for _ in range(draws)], int))
    return np.abs(outputs[0] - outputs[1])


def rms(differences):
    return np.sqrt(np.square(differences).mean())


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("name", FASTER)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(width=st.integers(1, 95), height=st.integers(1, 95), size=st.integers(32, 70))
def test_at_full_scale_the_pixels_are_pillows_but_for_rounding(name, kind, width, height, size):
    recipe = Recipe(RandomResizedCrop(size), flip=0.5)
    assert beside_pillow(name, recipe, FILES[kind](noise(width, height))).max() <= 2


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("factor", [1, 2, 4, 8])
def test_stopping_early_changes_none_of_the_rows_asked_for(kind, factor, capfd):
    encoded = JPEGS[kind](noise(67, 131))
    frame = jpeg.find_frame(encoded)
    whole = jpeg.decode_top(encoded, frame, 131, factor)
    assert whole.shape == (-(-131 // factor), -(-67 // factor), 3)
    for rows in range(8, 131):
        top, needed = jpeg.decode_top(encoded, frame, rows, factor), -(-rows // factor)
        assert len(top) <= needed + 1
        assert np.array_equal(top[:needed], whole[:needed]), rows
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("size", [9, 18, 36])
def test_a_reduced_decode_does_not_shift_the_picture(kind, size):
    """The stripes are steep enough that a shift of one of the file's pixels would show."""
    y, x = np.mgrid[:301, :403] * size / 150
    grey = (128 + 60 * np.sin(x) + 60 * np.sin(y)).astype(np.uint8)
    encoded = JPEGS[kind](np.dstack([grey] * 3))
    recipe = Recipe(RandomResizedCrop(size, (0.3, 0.5)), flip=0.5)
    assert rms(beside_pillow(DEFAULT_DECODER, recipe, encoded, draws=12)[:, 1:-1, 1:-1]) < 1.2


@pytest.mark.parametrize("name", FASTER)
def test_every_odd_jpeg_gives_pillows_picture(name):
    for file in sorted(require_shared("odd-images").iterdir()):
        with Image.open(file) as image:
            if image.format != "JPEG" or image.mode not in ("RGB", "L"):
                continue  # The scan converts those with four channels.
        recipe = Recipe(RandomResizedCrop(48), flip=0.5)
        assert rms(beside_pillow(name, recipe, file.read_bytes(), draws=1)) < 3, file.name


@pytest.mark.parametrize("kind", ["png", "raw"])
@pytest.mark.parametrize("name", DECODERS)
def test_an_image_of_the_right_size_comes_through_unchanged(name, kind):
    pixels = noise(32, 32)
    pixels[0, 0] = list(b"\n #")  # which a lax reader takes for more of the raw header
    encoded = FILES[kind](pixels)
    assert np.array_equal(decoder_for(name, Recipe(Resize(32)))(encoded), pixels)
    assert np.array_equal(decoder_for(name, Recipe(Resize(32), 1.0))(encoded), pixels[:, ::-1])


@pytest.mark.parametrize("flip", [0.0, 1.0])
@pytest.mark.parametrize("name", DECODERS)
def test_a_decoder_fills_its_place_in_a_batch(name, flip):
    decode, encoded = decoder_for(name, Recipe(CentreCrop(20), flip)), saved(noise(50, 40))
    batch = np.zeros((3, 20, 20, 3), np.uint8)
    decode(encoded, batch[1])
    assert np.array_equal(batch[1], decode(encoded))
    assert not batch[::2].any()


def test_raw_pixels_outside_the_crop_are_never_copied():
    decode = decoder_for(DEFAULT_DECODER, Recipe(CentreCrop(16, 0.05)))
    encoded = raw(noise(1000, 1000))
    tracemalloc.start()
    decode(encoded)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(encoded) / 20


def test_threads_can_share_a_decoder():
    decode = decoder_for(DEFAULT_DECODER, Recipe(CentreCrop(32)))
    files = [make(noise(side, side)) for make in FILES.values() for side in (20, 60, 200)]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(decode, files * 3)), list(map(decode, files)) * 3)


@pytest.mark.parametrize("encoded", [b"", b"not an image", saved(noise(9, 9))[:165]])
def test_bytes_that_are_no_image_are_refused(encoded):
    with pytest.raises(ValueError, match="not an image"):
        decoder_for(DEFAULT_DECODER, Recipe(CentreCrop(8)))(encoded)

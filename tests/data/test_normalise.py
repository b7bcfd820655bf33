"""Every decoder gets the same upright picture, from the file's own bytes where it can."""

import io
import shutil
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from loaderbench.data.normalise import MAX_FILE_BYTES, Unusable, read_picture
from loaderbench.images.decoders import decoder_for
from loaderbench.recipe import CentreCrop, Recipe

ODD_IMAGES = Path(__file__).parents[3] / "shared/data/odd-images"
SIZE = 32

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)).resize(
    (96, 64), Image.Resampling.BICUBIC
)


def saved(form, image=PICTURE, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


JPEG, PNG = saved("JPEG"), saved("PNG")
HALF = len(JPEG) * 3 // 4


def picture_of(encoded, file=Path("image.jpg")):
    file.write_bytes(encoded)
    return read_picture(file)


def difference(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).mean()


def assert_all_decode_to(encoded, expected, within=1.0):
    recipe = Recipe(crop=CentreCrop(size=SIZE, share=1.0), flip=0.0)
    reference = decoder_for("pil", recipe)(saved("BMP", expected))
    for decoder in ("pil", "opencv", "turbo"):
        assert difference(decoder_for(decoder, recipe)(encoded), reference) < within, decoder


def opencv_jpeg(sampling):
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    return cv2.imencode(".jpg", np.asarray(PICTURE), options)[1].tobytes()


KEPT = {
    "jpeg": JPEG,
    "grey": saved("JPEG", PICTURE.convert("L")),
    "progressive": saved("JPEG", progressive=True),
    "restart markers": saved("JPEG", restart_marker_rows=1),
    "4:1:1": opencv_jpeg(cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411),
    "two pictures": saved("MPO", save_all=True, append_images=[PICTURE]),
    "bytes after the end": JPEG + b"\xff\xd8 a video follows",
    "bytes before the end": JPEG[:-2] + b"camera padding" + JPEG[-2:],
    "jpeg with corrupt exif": saved("JPEG", exif=b"Exif\0\0garbage!"),
    "png": PNG,
    "png with bytes after the end": PNG + b"more",
    "png with corrupt exif": saved("PNG", exif=b"Exif\0\0II*\0"),
}


@pytest.mark.parametrize("kind", KEPT)
def test_a_file_that_all_decoders_agree_on_keeps_its_bytes(kind):
    assert picture_of(KEPT[kind]) == (KEPT[kind], 96, 64, False)
    assert_all_decode_to(KEPT[kind], Image.open(io.BytesIO(KEPT[kind])).convert("RGB"))


CONVERTED = {
    "cmyk": (saved("JPEG", PICTURE.convert("CMYK"), quality=95), "JPEG"),
    "alpha": (saved("PNG", PICTURE.convert("RGBA")), "PNG"),
    "animated": (saved("PNG", save_all=True, append_images=[PICTURE.rotate(90)]), "PNG"),
    "bmp": (saved("BMP"), "PNG"),
    "webp with corrupt exif": (saved("WEBP", lossless=True, exif=b"Exif\0\0garbage!"), "PNG"),
}


@pytest.mark.parametrize("kind", CONVERTED)
def test_another_file_becomes_rgb_and_a_jpeg_stays_a_jpeg(kind):
    encoded, form = CONVERTED[kind]
    picture = picture_of(encoded)
    image = Image.open(io.BytesIO(picture.encoded))
    assert (picture.converted, image.format, image.mode) == (True, form, "RGB")
    assert_all_decode_to(picture.encoded, PICTURE, within=2)


@pytest.mark.parametrize("form", ["PNG", "TIFF", "PPM"])
def test_sixteen_bit_grey_is_scaled_not_clipped(form):
    grey = PICTURE.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert_all_decode_to(picture_of(saved(form, deep)).encoded, grey.convert("RGB"))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_an_exif_rotation_is_applied_once(form, orientation):
    tagged = PICTURE.copy()
    tagged.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(tagged)
    picture = picture_of(saved(form, exif=tagged.getexif()))
    assert (picture.width, picture.height) == upright.size
    assert not Image.open(io.BytesIO(picture.encoded)).getexif()
    assert_all_decode_to(picture.encoded, upright, within=6)


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + PNG[24:29]
    return PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]


LEFT_OUT = {
    "empty": (b"", "empty"),
    "web page": (b"<html>Not found</html>", "not an image"),
    "cut jpeg": (JPEG[:HALF], "truncated"),
    "cut jpeg, padded": (JPEG[:HALF] + bytes(50_000), "truncated"),
    "cut jpeg, given an end": (JPEG[:HALF] + b"\xff\xd9", "truncated"),
    "no end marker": (JPEG[:-2] + bytes(200), "no end marker"),
    "marker in the data": (JPEG[:HALF] + b"\xff\x77\0\2" + JPEG[HALF:], "damaged"),
    "marker after the data": (JPEG[:-2] + bytes(70_000) + b"\xff\x77\0\2\xff\xd9", "damaged"),
    "cut png": (PNG[: len(PNG) // 2], "truncated"),
    "png without its last bytes": (PNG[:-2], "truncated"),
    "png with a wrong checksum": (PNG[:-16] + bytes(4) + PNG[-12:], "damaged"),
    "png short of rows": (png_claiming(96, 65), "damaged"),
    "floats": (saved("TIFF", PICTURE.convert("F")), "floating-point"),
    "too many pixels": (png_claiming(10_001, 10_000), "over 100,000,000 pixels"),
    "far too many pixels": (png_claiming(60_000, 60_000), "over 100,000,000 pixels"),
    "too wide": (png_claiming(65_501, 1), "65,500 a side"),
}


@pytest.mark.parametrize("kind", LEFT_OUT)
def test_an_unusable_file_is_refused_with_its_reason(kind):
    encoded, reason = LEFT_OUT[kind]
    with pytest.raises(Unusable, match=reason):
        picture_of(encoded)


def test_a_file_past_the_limit_is_refused_unread():
    with Path("huge.jpg").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(Unusable, match="over 500 MB"):
        read_picture(Path("huge.jpg"))


@settings(max_examples=150)
@given(
    st.sampled_from([JPEG, PNG, KEPT["progressive"], KEPT["restart markers"], saved("GIF")]),
    st.integers(0, len(JPEG)),
    st.integers(0, 40),
    st.binary(max_size=8),
)
def test_a_damaged_file_is_left_out_or_decoded_alike(tmp_path_factory, whole, at, lost, gained):
    damaged = whole[:at] + gained + whole[at + lost :]
    try:
        picture = picture_of(damaged, tmp_path_factory.getbasetemp() / "damaged.jpg")
    except Unusable:
        assert damaged != whole
    else:
        expected = Image.open(io.BytesIO(picture.encoded)).convert("RGB")
        assert_all_decode_to(picture.encoded, expected)


needs_odd_images = pytest.mark.skipif(not ODD_IMAGES.is_dir(), reason="needs ../shared/data")


@needs_odd_images
def test_every_odd_image_gives_one_upright_picture(photos, read):
    root = photos("train/plain/1.jpg", "val/plain/1.jpg")
    shutil.copytree(ODD_IMAGES, root / "train/odd")
    scanned = read(root)
    images = scanned.data("train").images["image"]
    assert (len(images), scanned.facts.converted, scanned.facts.left_out) == (28, 17, [])
    converted_jpegs = []
    for index, file in enumerate(sorted(ODD_IMAGES.iterdir())):
        upright = ImageOps.exif_transpose(Image.open(file))
        if upright.mode == "I;16":
            upright = Image.fromarray((np.asarray(upright) // 257).astype(np.uint8))
        assert tuple(images.sizes[index, 1:]) == upright.size, file.name
        assert_all_decode_to(images[index], upright.convert("RGB"), within=2)
        assert images[index].startswith(b"\xff\xd8") == (file.suffix == ".jpg"), file.name
        if file.suffix == ".jpg" and images[index] != file.read_bytes():
            converted_jpegs.append(file.stem)
    assert converted_jpegs == [
        *("exif-orientation-3", "exif-orientation-6", "image-rs-portrait_2"),
        *("zune-cymk", "zune-four_components"),
    ]


@needs_odd_images
def test_an_arithmetic_jpeg_longer_than_pillows_block_is_converted():
    small = (ODD_IMAGES / "mozjpeg-testimgari.jpg").read_bytes()
    # A comment puts the start of the data just before the end of Pillow's first block.
    large = small[:2] + b"\xff\xfe" + (64_000).to_bytes(2) + bytes(63_998) + small[2:]
    picture = picture_of(large)
    assert picture.converted
    assert_all_decode_to(picture.encoded, Image.open(io.BytesIO(small)), within=2)


@needs_odd_images
def test_ffcv_decodes_every_odd_jpeg_after_the_scan():
    libffcv = pytest.importorskip("ffcv.libffcv")
    for file in ODD_IMAGES.glob("*.jpg"):
        encoded, width, height, _ = read_picture(file)
        pixels = np.zeros((height, width, 3), np.uint8)
        source = np.frombuffer(encoded, np.uint8)
        assert libffcv.imdecode(source, pixels, height, width, height, width) == 0, file.name
        expected = np.asarray(Image.open(io.BytesIO(encoded)).convert("RGB"))
        assert difference(pixels[::4, ::4], expected[::4, ::4]) < 2, file.name

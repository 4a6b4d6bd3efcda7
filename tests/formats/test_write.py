import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import png
import pytest
import tifffile
from PIL import Image

from pcacompress import ImageError, OptionError, ReadSettings, decode_file, encode, psnr
from pcacompress.formats.prepare import from_raw
from pcacompress.formats.read import read_picture
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.write import PictureInfo, default_suffix, loss_notes, named_format
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import DTYPES
from tests.formats.stacks import saved_as
from tests.pictures import assert_same, noise, photo


def written(pixels, suffix):
    """Write pixels whose last channel may be alpha. An array would have alpha only at 8 bits."""
    return saved_as(from_raw(Raw(pixels), ReadSettings()), suffix)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(1, 1), (3, 4), (9, 3), (4, 2)])
def test_png_and_jpeg2000(dtype, channels, size):
    pixels = noise((*size, channels), dtype)
    _, _, rows, info = png.Reader(bytes=written(pixels, ".png")).read()
    assert (info["planes"], info["bitdepth"]) == (channels, 8 * pixels.itemsize)
    assert_same(np.array(list(rows), dtype).reshape(pixels.shape), pixels)
    assert_same(np.atleast_3d(read_picture(written(pixels, ".jp2")).to_array()), pixels)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (3, 4, 2), (3, 1, 3), (4, 4, 4)])
def test_tiff(dtype, shape):
    pixels = noise(shape, dtype)
    data = written(pixels, ".TIF")
    assert_same(tifffile.imread(io.BytesIO(data)), pixels)
    assert_same(read_picture(data).to_array(), pixels)


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [
        (".webp", noise((20, 20, 4)) // 128 * 255),
        (".bmp", noise((5, 7, 3))),
        (".pgm", noise((5, 7))),
        (".ppm", noise((5, 7, 3), np.uint16)),
    ],
)
def test_other_lossless_formats(suffix, pixels):
    assert_same(read_picture(written(pixels, suffix)).to_array(), pixels)


@pytest.mark.parametrize("suffix", [".jpg", ".avif", ".gif"])
def test_lossy_formats_use_high_quality(suffix):
    image = Image.open(io.BytesIO(written(photo(), suffix)))
    assert psnr(photo(), np.asarray(image.convert("RGB"))) > 39


@pytest.mark.parametrize(
    ("pixels", "suffix", "message"),
    [
        (noise((2, 2, 4)), ".jpg", "JPEG cannot hold alpha; decode to .png"),
        (noise((2, 2, 2)), ".bmp", "BMP cannot hold alpha; decode to .png"),
        (noise((2, 2), np.uint16), ".webp", "WebP cannot hold uint16 pixels; decode to .png"),
        (noise((2, 2), np.int16), ".png", "PNG cannot hold int16 pixels; decode to .tif"),
        (noise((1, 20000)), ".webp", "WebP cannot hold a side of over 16383"),
    ],
)
def test_a_format_that_cannot_hold_it_names_one_that_can(folder, pixels, suffix, message):
    Path("a.npz").write_bytes(encode(pixels))
    with pytest.raises(ImageError, match=message):
        decode_file("a.npz", "a" + suffix)


def test_suffixes_and_lost_metadata():
    picture = replace(read_picture(photo()), metadata=Metadata(icc=b"x"))
    deep = read_picture(noise((2, 2), np.float32)).layout
    assert default_suffix(PictureInfo(deep, False, Metadata())) == ".tif"
    assert loss_notes(named_format(".bmp"), picture) == [
        "left out of the BMP file: colour profile; decode to .png to keep everything"
    ]
    assert not loss_notes(named_format(".png"), picture)
    with pytest.raises(OptionError, match=r"\.png"):
        written(photo(), ".doc")

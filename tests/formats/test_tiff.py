import io

import numpy as np
import pytest
import tifffile

from pcacompress import ImageError, ReadSettings, psnr
from pcacompress.formats.read import read_picture
from pcacompress.samples.layout import DTYPES
from pcacompress.samples.stack import Stack
from tests.formats.stacks import tiff
from tests.pictures import assert_same, noise, photo


def read(data, frame=None):
    return read_picture(data, ReadSettings(frame)).to_array()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("byteorder", "<>")
def test_every_type_in_grey_and_planar_colour(dtype, byteorder):
    pixels, options = noise((6, 7, 3), dtype), {"byteorder": byteorder, "compression": "zlib"}
    assert_same(read(tiff(pixels[..., 0], bigtiff=True, **options)), pixels[..., 0])
    planar = tiff(pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)
    assert_same(read(planar), pixels)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_min_is_white(dtype):
    pixels = noise((6, 7), dtype)
    assert_same(read(tiff(pixels, photometric="miniswhite")), ~pixels)


def test_jpeg_compression():
    assert psnr(photo(), read(tiff(photo(), compression="jpeg"))) > 35


def test_premultiplied_alpha_is_divided_out():
    pixels = np.array([[[50, 25, 0, 51], [0, 0, 0, 0]]], np.uint8)
    data = tiff(pixels, photometric="rgb", extrasamples=["assocalpha"])
    assert read(data).tolist() == [[[250, 125, 0, 51], [0, 0, 0, 0]]]


def test_a_spare_channel_is_not_taken_for_alpha():
    picture = read_picture(tiff(noise((5, 5, 4)), photometric="rgb", extrasamples=["unspecified"]))
    assert picture.alpha is None
    assert picture.layout.stack == Stack((5, 5, 4), "YXS")


def test_deep_cmyk_says_what_it_loses():
    picture = read_picture(tiff(noise((5, 5, 4), np.uint16), photometric="separated"))
    assert "16 bits were cut to 8" in picture.notes[-1]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"planarconfig": "separate"},
        {"imagej": True, "truncate": True},
        {"volumetric": True, "tile": (16, 16)},
    ],
    ids=["pages", "bands", "imagej", "volume"],
)
def test_every_kind_of_stack_is_read_whole_or_by_frame(options):
    stack = noise((5, 16, 32), np.uint16)
    data = tiff(stack, photometric="minisblack", **options)
    assert_same(read(data), stack)
    with pytest.raises(ImageError, match="no frame 5"):
        read(data, frame=5)
    assert_same(read(data, frame=3), stack[3])


def test_a_preview_is_no_frame():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(photo()[::4, ::4], subfiletype=1)
        writer.write(photo())
    assert_same(read(stream.getvalue()), photo())


def test_colours_under_another_name_are_still_a_picture():
    picture = read_picture(tiff(photo(), metadata={"axes": "YXC"}))
    assert picture.layout.stack is None
    assert_same(picture.colour, photo())


def test_the_classes_of_a_one_bit_map_are_not_stretched():
    stream, classes = io.BytesIO(), np.eye(9, dtype=bool)
    scale = 33550, "d", 3, (30, 30, 0), True
    tifffile.imwrite(stream, classes, photometric="minisblack", extratags=[scale])
    assert (read_picture(stream.getvalue()).to_array() == classes).all()

"""Reading single TIFF pictures: their types, colour spaces and signs of calibration."""

import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

from pcacompress import ImageError, ReadSettings, decode, encode, psnr
from pcacompress.formats.read import read_picture
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import DTYPES
from tests.formats.restoring import round_trip
from tests.formats.stacks import saved_as, tiff
from tests.pictures import assert_same, noise, photo, saved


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
    assert picture.layout.cube == Cube((5, 5, 4), "YXS")


def test_deep_cmyk_is_read_as_its_four_inks():
    inks = noise((5, 5, 4), np.uint16)
    picture = read_picture(tiff(inks, photometric="separated"))
    assert_same(picture.to_array(), inks)
    with tifffile.TiffFile(io.BytesIO(saved_as(picture))) as back:
        assert (back.pages.first.photometric, back.pages.first.extrasamples) == (5, ())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: saved(Image.fromarray(photo()).convert("CMYK"), "TIFF"), "CMYK"),
        (lambda: saved(Image.fromarray(photo()).convert("LAB"), "TIFF"), "Lab"),
        (lambda: saved(Image.fromarray(photo()).convert("P"), "TIFF"), "palette"),
        (
            lambda: saved(
                Image.fromarray(photo()).convert("YCbCr"), "TIFF", compression="tiff_lzw"
            ),
            "YCbCr",
        ),
        (lambda: tiff(noise((9, 9, 4)), photometric="rgb", extrasamples=[1]), "premultiplied"),
    ],
)
def test_a_conversion_is_named_and_an_exact_archive_holds_the_file(folder, data, words):
    assert any(words.lower() in note.lower() for note in read_picture(data()).notes)
    report, back = round_trip("a.tif", data(), lossless=True)
    assert (report.method, back) == ("stored", data())


@pytest.mark.parametrize("compression", [None, "lzw", "packbits"])
@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_a_segment_that_lacks_pixels_is_refused(compression, tile):
    data = bytearray(tiff(noise((32, 32)), compression=compression, rowsperstrip=8, tile=tile))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        tag, lengths = page.tags[325 if tile else 279], list(page.databytecounts)
    lengths[1] //= 2
    struct.pack_into(f"<4{tag.dataformat[-1]}", data, tag.valueoffset, *lengths)
    with pytest.raises(ImageError, match="1 lacks some of its pixels"):
        read(data)


@pytest.mark.parametrize(
    "options",
    [
        {"extratags": [(34682, "s", 0, "[Scan]\r\nPixelWidth=2.5e-9", True)]},
        {"extratags": [(65123, "d", 1, 0.25, True)]},
        {"extratags": [(42113, "s", 0, "255", True)]},
        {"resolution": (4e4, 4e4), "resolutionunit": "centimeter"},
        {"photometric": "minisblack", "planarconfig": "contig"},
    ],
    ids=["vendor", "unknown vendor", "no-data", "pixel size", "bands"],
)
def test_any_sign_of_calibration_makes_a_photo_exact(options):
    assert not np.array_equal(decode(encode(tiff(photo()))), photo())
    assert_same(decode(encode(tiff(photo(), **options))), photo())


def test_a_band_of_a_cube_is_a_measurement_and_a_colour_page_is_a_photo():
    bands = tiff(photo().transpose(2, 0, 1), photometric="minisblack")
    assert_same(decode(encode(bands, frame=1)), photo()[..., 1])
    assert not read_picture(tiff(np.stack([photo()] * 2)), ReadSettings(1)).is_measurement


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
def test_every_kind_of_cube_is_read_whole_or_by_frame(options):
    cube = noise((5, 16, 32), np.uint16)
    data = tiff(cube, photometric="minisblack", **options)
    assert_same(read(data), cube)
    with pytest.raises(ImageError, match="no frame 5"):
        read(data, frame=5)
    assert_same(read(data, frame=3), cube[3])


def test_a_preview_is_no_frame():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(photo()[::4, ::4], subfiletype=1)
        writer.write(photo())
    assert_same(read(stream.getvalue()), photo())


def test_colours_under_another_name_are_still_a_picture():
    picture = read_picture(tiff(photo(), metadata={"axes": "YXC"}))
    assert picture.layout.cube is None
    assert_same(picture.colour, photo())


def test_the_classes_of_a_one_bit_map_are_not_stretched():
    stream, classes = io.BytesIO(), np.eye(9, dtype=bool)
    scale = 33550, "d", 3, (30, 30, 0), True
    tifffile.imwrite(stream, classes, photometric="minisblack", extratags=[scale])
    assert (read_picture(stream.getvalue()).to_array() == classes).all()

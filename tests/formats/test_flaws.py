"""Flawed and unusual files: read if every pixel is there, and refused if not."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from pcacompress import ImageError, ReadSettings
from pcacompress.formats.png.chunks import png_chunk
from pcacompress.formats.read import read_picture
from tests.formats.test_metadata import PROFILE, round_trip
from tests.pictures import assert_same, noise, photo, saved

each_jpeg = pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}]
)


@each_jpeg
@pytest.mark.parametrize("trailer", [b"", bytes(500), b"x\xff\x12\xff\xc0" * 9 + b"\xff\xd9"])
def test_a_jpeg_needs_no_end_marker(options, trailer):
    data = saved(photo(), "JPEG", **options)
    picture = read_picture(data[:-2] + trailer)
    assert_same(picture.colour, read_picture(data).colour)
    assert "end marker" in picture.notes[0]


@each_jpeg
@pytest.mark.parametrize("trailer", [b"", bytes(5000)], ids=["bare", "zeros"])
def test_a_cut_jpeg_is_refused_wherever_it_ends(options, trailer):
    data = saved(photo(), "JPEG", **options)
    for end in *range(100, len(data) - 4, 41), data.rindex(b"\xff\xc4"), len(data) - 5:
        with pytest.raises(ImageError, match="cut short"):
            read_picture(data[:end] + trailer)


def test_missing_rows_are_refused_despite_an_end_marker_but_a_grey_picture_is_read():
    with pytest.raises(ImageError, match="pixels are missing"):
        read_picture(saved(photo(), "JPEG")[:-300] + b"\xff\xd9")
    assert read_picture(saved(np.full((20, 20), 128, np.uint8), "JPEG")).notes == ()


def flipped(data, kind, back):
    """The PNG with one byte changed, `back` bytes before the end of a chunk's checksum."""
    at = (start := data.index(kind)) + 8 + int.from_bytes(data[start - 4 : start]) - back
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_a_png_is_read_despite_flaws_around_its_pixels():
    data = saved(photo(), "PNG", icc_profile=PROFILE)
    for flawed in flipped(data, b"iCCP", 1), flipped(data, b"IDAT", 1), data[:-12]:
        picture = read_picture(flawed)
        assert_same(picture.colour, photo())
        assert (picture.metadata.icc, len(picture.notes)) == (PROFILE, 1)
    assert read_picture(flipped(data, b"iCCP", 30)).metadata.icc is None


def test_a_png_with_rows_missing_or_changed_is_refused():
    data = saved(photo(), "PNG")
    taller = data[:8] + png_chunk(b"IHDR", data[16:20] + (99).to_bytes(4) + data[24:29]) + data[33:]
    for flawed in taller, flipped(data, b"IDAT", 500), data[:-200]:
        with pytest.raises(ImageError):
            read_picture(flawed)


def test_long_png_text_is_read_and_endless_text_is_left_out():
    info = PngImagePlugin.PngInfo()
    info.add_text("Comment", "x" * 2_000_000, zip=True)
    info.add(b"zTXt", b"Endless\0\0" + zlib.compress(bytes(20_000_000), 1))
    picture = read_picture(saved(photo(), "PNG", pnginfo=info), ReadSettings(metadata="all"))
    assert picture.metadata.text == {"Comment": "x" * 2_000_000}
    assert "huge zTXt" in picture.notes[0]


def test_every_frame_of_a_deep_avif():
    frames = np.stack([np.full((32, 32, 3), level, np.uint16) for level in (100, 500, 900)])
    data = imagecodecs.avif_encode(frames, level=95, bitspersample=10, speed=10)
    for index, frame in enumerate(frames):
        colour = read_picture(data, ReadSettings(frame=index)).colour
        np.testing.assert_allclose(colour / 65535, frame / 1023, atol=0.01)


def test_premultiplied_heic():
    stream = io.BytesIO()
    pillow_heif.from_bytes("RGBa", (64, 64), bytes([100, 100, 100, 128]) * 4096).save(stream)
    assert read_picture(stream.getvalue()).to_array()[9, 9] == pytest.approx(
        [199] * 3 + [128], abs=3
    )


@pytest.mark.parametrize(
    ("bits", "masks", "word", "pixel"),
    [
        (16, (0xF00, 0xF0, 0xF, 0xF000), 0x8F21, [255, 34, 17, 136]),
        (16, (0x7C00, 0x3E0, 0x1F, 0x8000), 0xFC00, [255, 0, 0, 255]),
        (32, (0xFF, 0xFF00, 0xFF0000, 0), 0x030201, [1, 2, 3]),
        (32, (0x3FF00000, 0xFFC00, 0x3FF, 0), 0x3FF00001, [65535, 0, 64]),
    ],
)
def test_bit_field_bmp(bits, masks, word, pixel):
    info = struct.pack("<I2i2HI20x4I52x", 108, 1, 2, 1, bits, 3, *masks)
    data = b"BM" + struct.pack("<I4xI", 0, 122) + info + struct.pack("<2I", 0, word)
    assert read_picture(data).to_array().tolist() == [[pixel], [[0] * len(pixel)]]
    with pytest.raises(ImageError):
        read_picture(data[:-4])


def tiff(array, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, metadata=None, **options)
    return stream.getvalue()


def test_planar_ycbcr_tiff():
    planes = np.moveaxis(np.asarray(Image.fromarray(photo()).convert("YCbCr")), 2, 0)
    options = {"planarconfig": "separate", "compression": "jpeg", "subsampling": (1, 1)}
    colour = read_picture(tiff(planes, photometric="ycbcr", **options)).colour
    assert np.abs(colour - photo().astype(int)).mean() < 3


def test_a_tiff_palette_of_8_bit_values():
    table, indices = noise((3, 256)), noise((5, 7))
    data = tiff(indices, photometric="palette", colormap=table.astype(np.uint16))
    assert_same(read_picture(data).colour, table.T[indices])


def test_floats_with_white_at_zero_stay_so(tmp_path):
    values = noise((5, 7), np.float32)
    data = round_trip(tmp_path, tiff(values, photometric="miniswhite"), ".tif")
    page = tifffile.TiffFile(io.BytesIO(data)).pages.first
    assert page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
    np.testing.assert_allclose(page.asarray(), values, atol=1e-3)


def test_cmyk_tiff_with_alpha():
    alpha, inks = noise((48, 64)), np.asarray(Image.fromarray(photo()).convert("CMYK"))
    data = tiff(
        np.dstack([inks, alpha]), photometric="separated", extrasamples=[2], planarconfig="contig"
    )
    assert_same(read_picture(data).to_array(), np.dstack([photo(), alpha]))

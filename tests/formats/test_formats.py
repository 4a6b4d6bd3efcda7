import io
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import png
import pytest
from PIL import Image

from pcacompress import ImageError, LimitError, ReadSettings, encode, psnr
from pcacompress.formats.read import read_picture
from tests.pictures import assert_same, noise, photo, saved

PILLOW_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"]


def read(source, **settings):
    return read_picture(source, ReadSettings(**settings)).to_array()


def pypng(pixels, **options):
    stream = io.BytesIO()
    png.Writer(*pixels.shape[1::-1], **options).write(
        stream, pixels.reshape(len(pixels), -1).tolist()
    )
    return stream.getvalue()


def heic(pixels, mode, **options):
    stream = io.BytesIO()
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.save(stream, quality=95, chroma=444, **options)
    return stream.getvalue()


@pytest.mark.parametrize("file_format", PILLOW_FORMATS)
def test_ordinary_pictures_are_read_by_content(tmp_path, file_format):
    path = tmp_path / "misnamed.txt"
    path.write_bytes(saved(photo(), file_format, progressive=True))
    with Image.open(path) as image:
        assert_same(read(path), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize("file_format", PILLOW_FORMATS)
def test_cut_short_and_over_the_limit(file_format):
    data = saved(photo(), file_format)
    for length in 40, len(data) * 3 // 4:
        with pytest.raises(ImageError, match="cut short"):
            read(data[:length])
    with pytest.raises(LimitError, match="64x48"):
        read(data, max_pixels=3000)


@pytest.mark.parametrize("file_format", PILLOW_FORMATS)
@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_pillows_own_pixel_limit_is_not_applied(monkeypatch, file_format, mode):
    image = Image.fromarray(photo(300, 300))
    data = saved(image.convert(mode) if file_format == "TIFF" else image, file_format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 20_000)
    assert read(data).shape == (300, 300, 3)
    assert Image.MAX_IMAGE_PIXELS == 20_000


def test_a_huge_header_is_refused_before_any_pixels():
    data = bytearray(saved(photo(), "PNG"))
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(LimitError, match="--max-pixels"):
        read(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"%!PS-Adobe-3.0", "not a picture"), (encode(photo(), 1), "mean `decode`")],
    ids=["empty", "postscript", "archive"],
)
def test_unknown_files_are_refused_with_the_cause(data, cause):
    with pytest.raises(ImageError, match=cause):
        read(data)


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bit_png(channels, interlace):
    pixels = noise((7, 9, channels), np.uint16)
    options = {"greyscale": channels < 3, "alpha": channels % 2 == 0, "interlace": interlace}
    data = pypng(pixels, bitdepth=16, **options)
    assert_same(read(data), pixels.squeeze())
    assert_same(read(Image.open(io.BytesIO(data))), pixels.squeeze())


@pytest.mark.parametrize(("bits", "channels"), [(1, 1), (2, 1), (4, 1), (8, 3), (16, 1), (16, 3)])
def test_png_with_a_transparent_colour(bits, channels):
    levels = noise((6, 8, channels), np.uint16) >> (16 - bits)
    key = tuple(levels[0, 0].tolist())
    data = pypng(levels, bitdepth=bits, greyscale=channels == 1, transparent=key)
    dtype, white = (np.uint16, 65535) if bits == 16 else (np.uint8, 255)
    expected = np.dstack([levels * (white // (2**bits - 1)), (levels != key).any(axis=2) * white])
    assert_same(read(data), expected.astype(dtype))


def test_palette_and_1_bit():
    palette, indices = noise((4, 4)), noise((6, 8)) % 4
    data = pypng(indices, palette=[tuple(entry) for entry in palette.tolist()], bitdepth=2)
    assert_same(read(data), palette[indices])
    for file_format in "PNG", "TIFF", "BMP", "PPM":
        assert_same(read(saved(indices > 1, file_format)), (indices > 1) * np.uint8(255))


def test_deep_pnm():
    pixels = noise((5, 4, 3), np.uint16)
    assert_same(read(b"P6 # note\n4 5\n65535\n" + pixels.astype(">u2").tobytes()), pixels)
    assert read(b"P2\n3 1\n1023\n0 341\n1023\n").tolist() == [[0, 341, 1023]]
    with pytest.raises(ImageError, match="cut short"):
        read(b"P5\n3 1\n1023\n\0\0")


@pytest.mark.parametrize("codec", ["jp2", "j2k"])
@pytest.mark.parametrize(("dtype", "shape"), [(np.uint16, (40, 33, 3)), (np.int16, (40, 33))])
def test_deep_jpeg2000(codec, dtype, shape):
    pixels = noise(shape, dtype)
    assert_same(read(imagecodecs.jpeg2k_encode(pixels, codecformat=codec)), pixels)


@pytest.mark.parametrize(
    ("write", "bits"),
    [
        (imagecodecs.avif_encode, 10),
        (imagecodecs.avif_encode, 12),
        (imagecodecs.jpeg8_encode, 12),
    ],
)
def test_10_and_12_bits_are_scaled_to_16(write, bits):
    wide = photo().astype(np.uint16) * 257
    data = write(wide >> (16 - bits), level=100, bitspersample=bits)
    picture = read_picture(data)
    assert psnr(wide, picture.colour, peak=65535) > 45
    assert "scaled to 16 bits" in picture.notes[0]
    with pytest.raises(ImageError):
        read(data[: len(data) * 3 // 4])


def test_heic():
    assert psnr(photo(), read(heic(photo(), "RGB"))) > 38
    wide = photo().astype(np.uint16) * 257
    assert psnr(wide, read(heic(wide, "RGB;16")), peak=65535) > 38


def test_heic_is_turned_once():
    exif = Image.Exif()
    exif[274] = 6
    assert psnr(np.rot90(photo(), -1), read(heic(photo(), "RGB", exif=exif.tobytes()))) > 38


def test_heic_without_the_extra_gives_the_command(monkeypatch):
    data = heic(photo(), "RGB")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r'pip install "\.\[heic\]"'):
        read(data)


@pytest.mark.parametrize("file_format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_animations_need_a_frame(file_format):
    first, *others = (Image.new("RGB", (16, 16), (grey,) * 3) for grey in (10, 120, 240))
    data = saved(first, file_format, save_all=True, append_images=others)
    for source in data, Image.open(io.BytesIO(data)):
        with pytest.raises(ImageError, match=r"3 frames.*--frame"):
            read(source)
        with pytest.raises(ImageError, match="no frame 3"):
            read(source, frame=3)
        assert read(source, frame=1)[0, 0, 0] == pytest.approx(120, abs=3)


def test_16_bit_animated_png():
    frames = noise((3, 8, 9, 3), np.uint16)
    assert_same(read(imagecodecs.apng_encode(frames), frame=2), frames[2])


def test_a_cameras_second_picture_is_no_animation():
    first, second = Image.fromarray(photo()), Image.new("RGB", (8, 8))
    data = saved(first, "MPO", save_all=True, append_images=[second])
    for source in data, Image.open(io.BytesIO(data)):
        assert_same(read(source), read(saved(first, "JPEG")))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGBa", "RGBX", "YCbCr", "HSV", "LAB"])
def test_pillow_modes(mode):
    base = Image.new("RGBA" if mode == "RGBa" else "RGB", (4, 3), "white")
    pixels = read(base.convert("P").convert(mode) if mode == "PA" else base.convert(mode))
    channels = {"1": 1, "L": 1, "LA": 2, "PA": 4, "RGBa": 4}.get(mode, 3)
    assert np.atleast_3d(pixels).shape == (3, 4, channels)
    assert pixels.min() >= 254


@pytest.mark.parametrize(
    ("file_format", "options", "lossy"),
    [
        ("JPEG", {}, True),
        ("PNG", {}, False),
        ("AVIF", {}, True),
        ("WEBP", {}, True),
        ("WEBP", {"lossless": True, "icc_profile": b"VP8 x"}, False),
        ("JPEG2000", {"irreversible": True}, True),
        ("JPEG2000", {}, False),
        ("TIFF", {"compression": "jpeg"}, True),
        ("TIFF", {"compression": "tiff_lzw"}, False),
    ],
)
def test_lossy_sources_are_known(file_format, options, lossy):
    data = saved(photo(), file_format, **options)
    for source in data, Image.open(io.BytesIO(data)):
        picture = read_picture(source)
        assert (picture.source_lossy, picture.source_indexed) == (lossy, False)


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "BMP", "GIF"])
@pytest.mark.parametrize("mode", ["1", "P"])
def test_indexed_sources_are_known(file_format, mode):
    image = Image.fromarray(photo()).convert(mode)
    for source in image, saved(image, file_format), pypng(noise((4, 4)) % 4, bitdepth=2):
        assert read_picture(source).source_indexed

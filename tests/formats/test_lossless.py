"""`--lossless` on photos and drawings: all comes back, or the archive is not called lossless."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from pcacompress import ImageError, ReadSettings, archive_info, decode, decode_file, encode
from pcacompress.formats.png.chunks import SIGNATURE, chunks, png_chunk
from pcacompress.formats.read import read_picture
from tests.formats.phones import box, motion_photo, packet, segment
from tests.formats.test_metadata import PROFILE, camera_exif
from tests.formats.test_scrub import webp_with
from tests.pictures import assert_same, noise, photo, saved


def restored(folder, data, **options):
    (folder / "a.npz").write_bytes(encode(data, **options))
    return decode_file(folder / "a.npz", format="source").output.read_bytes()


THERMAL = [segment(0xE1, b"FLIR\0" + bytes([piece]) * 300) for piece in (1, 2)]
JPEGS = {
    "camera": saved(photo(), "JPEG", exif=camera_exif(), icc_profile=PROFILE),
    "progressive": saved(photo(), "JPEG", progressive=True),
    "grey": saved(photo()[..., 0], "JPEG"),
    "CMYK": saved(Image.fromarray(photo()).convert("CMYK"), "JPEG"),
    "12 bits": imagecodecs.jpeg8_encode(photo().astype(np.uint16) * 16, bitspersample=12),
    "trailer": saved(photo(), "JPEG") + b"a maker's data",
    "no end marker": saved(photo(), "JPEG")[:-2],
    "motion": motion_photo(photo()),
    "thermal": saved(photo(), "JPEG", extra=b"".join(THERMAL)),
}


@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_comes_back_byte_for_byte(tmp_path, kind):
    assert restored(tmp_path, JPEGS[kind], lossless=True) == JPEGS[kind]
    assert archive_info(tmp_path / "a.npz").guarantee.lossless


@pytest.mark.parametrize("options", [{}, {"quality": 50}], ids=str)
def test_a_makers_segments_come_back_with_all_metadata(tmp_path, options):
    source = saved(photo(96, 128), "JPEG", extra=b"".join(THERMAL), quality=100)
    assert b"".join(THERMAL) in restored(tmp_path, source, metadata="all", **options)
    picture = read_picture(source)
    assert picture.metadata.jpeg_segments is None
    assert "a maker's own segments" in picture.notes[0]


def png_with(name, body, mode="RGB"):
    """Large and not deflated, so that storing the file is never the smaller choice."""
    data = saved(Image.fromarray(photo(96, 128) // 64 * 64).convert(mode), "PNG", compress_level=0)
    at = data.index(b"IDAT") - 4
    return data[:at] + png_chunk(name, body) + data[at:]


CHUNKS = [
    (b"bKGD", b"\0\1\0\2\0\3", "RGB"),
    (b"bKGD", b"\xd0", "P"),
    (b"sBIT", b"\2\2\2", "RGB"),
    (b"sBIT", b"\1", "1"),
    (b"tIME", b"\x07\xe4\1\2\3\4\5", "RGB"),
    (b"pHYs", struct.pack(">2IB", 1, 2, 0), "RGB"),
    (b"PLTE", bytes(range(6)), "RGB"),
    (b"prVt", b"safe to copy", "RGB"),
    (b"prVT", b"depends on the pixels", "RGB"),
]


@pytest.mark.parametrize(("name", "body", "mode"), CHUNKS)
def test_every_png_chunk_comes_back(tmp_path, name, body, mode):
    source = png_with(name, body, mode)
    data = restored(tmp_path, source, lossless=True)
    assert (name, body) in [chunk[:2] for chunk in chunks(data)]
    assert_same(read_picture(data).colour, read_picture(source).colour)
    assert read_picture(source).is_partial  # under the default policy


def gif_with(block):
    return saved(photo(), "GIF")[:-1] + block + b";"


def bmp(bits, pixels, space=b"BGRs"):
    info = struct.pack("<I2i2HI20x16x52s", 108, 2, 1, 1, bits, 0, space)
    return b"BM" + struct.pack("<I4xI", 0, 122) + info + pixels


ONLY_THE_FILE_HOLDS = {
    "language": png_with(b"iTXt", b"Title\0\0\0fi\0Otsikko\0Meri"),
    "XMP pointers": png_with(
        b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + packet('Camera:MicroVideoOffset="9"')
    ),
    "WebP trailer": saved(photo(), "WEBP", lossless=True) + b"more",
    "WebP chunk": webp_with(b"prvt\2\0\0\0ab"),
    "GIF extension": gif_with(b"!\xff\x0bPROGRAM 1.0\2ab\0"),
    "GIF trailer": saved(photo(), "GIF") + b"more",
    "BMP of 5 bits": bmp(16, b"\1\2\3\4"),
    "BMP with a fourth byte": bmp(32, bytes(range(8))),
    "BMP with primaries": bmp(24, bytes(range(8)), bytes(4) + b"\1"),
    "BMP trailer": saved(photo(), "BMP") + b"more",
    "AVIF box": saved(photo(), "AVIF") + box(b"uuid", bytes(range(20))),
}


@pytest.mark.parametrize("kind", ONLY_THE_FILE_HOLDS)
def test_what_no_field_holds_is_named_or_else_the_file_is_kept(tmp_path, kind):
    source = ONLY_THE_FILE_HOLDS[kind]
    assert read_picture(source, ReadSettings(metadata="all")).is_partial
    assert restored(tmp_path, source, lossless=True) == source


@pytest.mark.parametrize("kind", ["GIF", "BMP", "PNG", "WEBP"])
def test_a_plain_file_lacks_nothing(kind):
    picture = read_picture(saved(photo(), kind, lossless=True))
    assert (picture.notes, picture.is_partial) == ((), False)


def test_a_gifs_xmp_profile_and_late_comment_are_read_and_filtered():
    ramp = bytes([1, *range(255, -1, -1), 0])
    pieces = [PROFILE[at : at + 255] for at in range(0, len(PROFILE), 255)]
    profile = b"!\xff\x0bICCRGBG1012" + b"".join(bytes([len(x)]) + x for x in pieces) + b"\0"
    tags = packet('exif:GPSLatitude="SECRET"')
    source = gif_with(b"!\xff\x0bXMP DataXMP" + tags + ramp + profile + b"!\xfe\2hi\0")
    whole = read_picture(source, ReadSettings(metadata="all"))
    assert (whole.metadata.xmp, whole.metadata.icc, whole.notes) == (tags, PROFILE, ())
    assert whole.metadata.text == {"Comment": "hi"}
    assert "GPS position was dropped" in read_picture(source).notes[0]
    assert archive_info(encode(source, lossless=True, metadata="safe")).method != "stored"


@pytest.mark.parametrize("kind", ["GIF", "BMP", "PNG"])
def test_a_palettes_indices_come_back(tmp_path, kind):
    labels = Image.fromarray(np.arange(96 * 128, dtype=np.uint8).reshape(96, 128) % 7 * 3)
    labels.putpalette(noise((32, 3)).tobytes())
    source = saved(labels, kind, optimize=False)
    assert read_picture(source).metadata.palette
    image = Image.open(io.BytesIO(restored(tmp_path, source, lossless=True)))
    assert_same(np.asarray(image), np.asarray(labels))


def test_a_lossless_webp_keeps_the_colour_under_alpha_0():
    pixels = np.dstack([photo(), noise((48, 64)) // 128 * 255])
    source = saved(pixels, "WEBP", lossless=True, exact=True)
    assert_same(decode(encode(source, lossless=True)), pixels)


def cropped_avif(crop, **options):
    """An AVIF whose profile, the fourth property, is replaced by a crop box of equal size."""
    data = saved(photo(), "AVIF", icc_profile=bytes(100), quality=95, **options)
    start = data.index(b"colrprof") - 4
    end = start + int.from_bytes(data[start : start + 4])
    numbers = b"".join(struct.pack(">iI", number, 1) for number in crop)
    data = data[:start] + box(b"clap", numbers.ljust(end - start - 8, b"\0")) + data[end:]
    # The top bit of the property's index marks it as one that a reader must understand.
    at = data.index(b"ipma") + 15
    indices = data[at : at + data[at - 1]].replace(b"\4", b"\x84")
    return data[:at] + indices + data[at + len(indices) :]


@pytest.mark.parametrize("orientation", [1, 6])
def test_an_avif_shows_only_what_its_crop_box_does(orientation):
    source = cropped_avif((32, 20, -10, 4), exif=camera_exif(orientation))
    whole = read_picture(saved(photo(), "AVIF", quality=95)).colour
    expected = np.rot90(whole[18:38, 6:38], -1 if orientation == 6 else 0)
    assert_same(read_picture(source).colour, expected)
    assert_same(decode(encode(source, lossless=True)), expected)


def test_an_avif_over_half_of_pillows_limit_is_read(monkeypatch):
    source = saved(photo(), "AVIF", quality=95)
    usual = read_picture(source).colour
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 48 * 64)
    np.testing.assert_allclose(read_picture(source).colour, usual, atol=2)


def apple_png(pixels, bits=8):
    height, width, _ = pixels.shape
    rows = b"".join(b"\0" + row.tobytes() for row in pixels[..., [2, 1, 0, 3]])
    parts = {
        b"CgBI": b"P\0 \6",
        b"IHDR": struct.pack(">2I5B", width, height, bits, 6, 0, 0, 0),
        b"IDAT": zlib.compress(rows)[2:-4],
        b"IEND": b"",
    }
    return SIGNATURE + b"".join(png_chunk(*part) for part in parts.items())


def test_apples_png_is_read(tmp_path):
    opaque = np.dstack([photo(), np.full((48, 64), 255, np.uint8)])
    assert_same(read_picture(apple_png(opaque)).to_array(), opaque)
    source = apple_png(np.full((4, 4, 4), [100, 50, 0, 128], np.uint8))
    assert read_picture(source).to_array()[0, 0].tolist() == [199, 100, 0, 128]
    assert restored(tmp_path, source, lossless=True) == source
    with pytest.raises(ImageError, match="Apple's variant"):
        read_picture(apple_png(opaque, bits=16))


@pytest.mark.parametrize("compress_level", [0, 9])
def test_png_text_and_xmp_that_disagree_both_come_back(tmp_path, compress_level):
    title = '<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Dusk</rdf:li></rdf:Alt></dc:title>'
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", "Dawn")
    info.add_text("Author", "Only in the text")
    info.add_itxt("XML:com.adobe.xmp", packet(elements=title).decode())
    source = saved(photo(96, 128) // 64 * 64, "PNG", pnginfo=info, compress_level=compress_level)
    before = Image.open(io.BytesIO(source))
    after = Image.open(io.BytesIO(restored(tmp_path, source, lossless=True)))
    assert after.text == before.text
    assert_same(np.asarray(after), np.asarray(before))
    assert archive_info(tmp_path / "a.npz").guarantee.lossless

"""A strip whose own header claims a huge size is refused before that much is allocated."""

import io
import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile

from pcacompress import ImageError
from pcacompress.formats.png.chunks import png_chunk
from pcacompress.formats.read import read_picture
from tests.formats.stacks import tiff
from tests.pictures import photo

PIXELS, SIDE = photo(32, 32), 8000


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


def huge_jpeg(data):
    return patched(data, data.index(b"\xff\xc0") + 5, struct.pack(">2H", SIDE, SIDE))


def huge_jpeg2000(data):
    sides = struct.pack(">6I", SIDE, SIDE, 0, 0, SIDE, SIDE)  # of the picture and of its one tile
    return patched(data, data.index(b"\xff\x4f\xff\x51") + 8, sides)


def huge_png(data):
    return patched(data, 8, png_chunk(b"IHDR", struct.pack(">2I", SIDE, SIDE) + data[24:29]))


def huge_lossless_webp(data):
    return patched(data, 21, struct.pack("<I", (SIDE - 1) << 14 | (SIDE - 1)))


def huge_lossy_webp(data):
    return patched(data, 26, struct.pack("<2H", SIDE, SIDE))


def huge_lerc(data):
    return patched(data, 14, struct.pack("<2I", SIDE, SIDE))


def huge_zstd(_):
    return imagecodecs.zstd_encode(bytes(SIDE * SIDE), level=1)


LERC = imagecodecs.lerc_encode(PIXELS, version=4)
STRIPS = {
    "JPEG": ("jpeg", imagecodecs.jpeg8_encode(PIXELS), huge_jpeg),
    "JPEG 2000": ("jpeg2000", imagecodecs.jpeg2k_encode(PIXELS, codecformat="j2k"), huge_jpeg2000),
    "PNG": ("png", imagecodecs.png_encode(PIXELS), huge_png),
    "lossless WebP": ("webp", imagecodecs.webp_encode(PIXELS, lossless=True), huge_lossless_webp),
    "lossy WebP": ("webp", imagecodecs.webp_encode(PIXELS, 80, lossless=False), huge_lossy_webp),
    "LERC": ("lerc", LERC, huge_lerc),
    "LERC in deflate": ("lerc", zlib.compress(LERC), lambda _: zlib.compress(huge_lerc(LERC))),
    "LERC in Zstandard": ("lerc", imagecodecs.zstd_encode(LERC), huge_zstd),
}


def with_strip(strip, compression):
    options = {"shape": PIXELS.shape, "dtype": np.uint8, "rowsperstrip": len(PIXELS)}
    data = tiff(iter([bytes(strip)]), compression=compression, **options)
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        assert file.pages.first.databytecounts == (len(strip),)
    return data


@pytest.mark.parametrize("kind", STRIPS)
def test_a_strip_that_claims_a_huge_size_is_refused(kind):
    compression, strip, enlarged = STRIPS[kind]
    assert read_picture(with_strip(strip, compression)).colour.shape == PIXELS.shape
    damaged = with_strip(enlarged(bytes(strip)), compression)
    tracemalloc.start()
    try:
        with pytest.raises(ImageError) as refusal:
            read_picture(damaged)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < SIDE * SIDE // 4
    assert "\n" not in str(refusal.value)
    if enlarged is not huge_zstd:  # there, the message is Zstandard's own
        assert "far larger than its tags say" in str(refusal.value)

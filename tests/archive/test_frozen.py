"""Archives of format version 1, which every release must go on reading. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

from pcacompress import decode, decode_picture
from pcacompress.samples.layout import DTYPES
from tests.pictures import assert_same

FROZEN = Path(__file__).with_name("frozen")


def original(dtype):
    """What each archive holds at full rank: RGB with alpha for uint8, grey with alpha otherwise."""
    y, x, channel = np.indices((6, 9, 4 if dtype == np.uint8 else 2))
    levels = (x * x * 3 + y * 11 + x * y * channel) % 101
    if dtype.kind == "f":
        return (levels / 128).astype(dtype)
    return ((levels - 50 * (dtype.kind == "i")) * (1 if dtype.itemsize == 1 else 300)).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_row_archives(dtype):
    assert_same(decode_picture(FROZEN / f"rows-{dtype}.npz").to_array(), original(dtype))


def test_metadata():
    metadata = decode_picture(FROZEN / "rows-uint8.npz").metadata
    assert (metadata.icc, metadata.exif, metadata.xmp) == (b"profile", b"exif", b"xmp")
    assert metadata.dpi == (300, 150)
    assert metadata.png_colour == {"gAMA": b"g", "cHRM": b"h", "sRGB": b"s", "cICP": b"c"}


def test_scientific_metadata():
    metadata = decode_picture(FROZEN / "geotiff.npz").metadata
    assert (metadata.nodata, metadata.science["geotiff"]) == ("0", {"33550": [30, 30, 0]})
    assert metadata.origin.format == "TIFF"


def test_captions():
    metadata = decode_picture(FROZEN / "captions.npz").metadata
    assert metadata.iptc.startswith(b"\x1c\x02\x19\x00\x03dog")
    assert metadata.text == {"Comment": "SECRET"}


def test_a_motion_clip():
    clip = decode_picture(FROZEN / "motion.npz").metadata.clip
    assert (clip.still_at, clip.data[4:8]) == (1234, b"ftyp")


def test_a_numpy_mask():
    array = decode(FROZEN / "masked.npz")
    assert (array.mask.sum(), array.fill_value) == (581, 16959)

"""Archives of format version 1, which every release must go on reading. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

from pcacompress import decode_picture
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

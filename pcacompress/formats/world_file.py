"""A world file: six numbers that put a picture's pixels on a map."""

import re

from pcacompress.errors import ImageError
from pcacompress.formats.frames import Crop

PATTERN = re.compile(r"\{stem\}\.(\w+w|wld)")
AUX_XML = "{name}.aux.xml"
"""GDAL's own sidecar, which may hold the same six numbers."""


def _numbers(data: bytes) -> list[float]:
    """Like GDAL, it takes the first number on each of six lines. There may be fewer."""
    lines = (
        re.match(rb"[-+]?[\d.,]+([eE][-+]?\d+)?", line.strip())
        for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()
    )
    return [float(found[0].replace(b",", b".")) for found in lines if found][:6]


def transform(data: bytes) -> tuple[float, ...] | None:
    """The x of the first corner and its steps by column and by row; then the same for y."""
    try:
        a, d, b, e, x, y = _numbers(data)
    except ValueError:
        return None
    return x - (a + b) / 2, a, b, y - (d + e) / 2, d, e


def cropped(data: bytes, crop: Crop) -> bytes:
    """The world file of a window."""
    try:
        a, d, b, e, x, y = _numbers(data)
    except ValueError:
        raise ImageError("its world file is not six numbers, so it cannot be cropped") from None
    numbers = a, d, b, e, x + a * crop.left + b * crop.top, y + d * crop.left + e * crop.top
    return "".join(f"{number!r}\n" for number in numbers).encode()

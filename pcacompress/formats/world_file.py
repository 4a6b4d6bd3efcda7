"""Reading and cropping a world file, whose six numbers put a picture's pixels on a map.

The numbers are a, d, b, e, x and y. The centre of the first pixel is at (x, y), the next column is
(a, d) further on, and the next row is (b, e) further on.
"""

import re

from pcacompress.errors import ImageError
from pcacompress.formats.frames import Crop

PATTERN = re.compile(r"\{stem\}\.(\w+w|wld)")
"""Matches the sidecar patterns of world files, such as "{stem}.tfw"."""
AUX_XML = "{name}.aux.xml"
"""The pattern of GDAL's own sidecar, which may give the position too."""


def _numbers(data: bytes) -> list[float]:
    """The first number on each of the first six lines that have one, as GDAL reads them."""
    lines = (
        re.match(rb"[-+]?[\d.,]+([eE][-+]?\d+)?", line.strip())
        for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()
    )
    return [float(match[0].replace(b",", b".")) for match in lines if match][:6]


def transform(data: bytes) -> tuple[float, ...] | None:
    """GDAL's geotransform, or None if the file does not have six numbers.

    That is the x of the first pixel's outer corner, its step for a column and its step for a row;
    and then the same three for y.
    """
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

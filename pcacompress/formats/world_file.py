"""A world file: six numbers that put a picture's pixels on a map."""

import re

from pcacompress.errors import ImageError
from pcacompress.formats.frames import Crop

PATTERN = re.compile(r"\{stem\}\.(\w+w|wld)")


def cropped(data: bytes, crop: Crop) -> bytes:
    """The world file of a window. Like GDAL, it takes the first number on each of six lines."""
    lines = (
        re.match(rb"[-+]?[\d.,]+([eE][-+]?\d+)?", line.strip())
        for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()
    )
    try:
        a, d, b, e, x, y = [float(found[0].replace(b",", b".")) for found in lines if found][:6]
    except ValueError:
        raise ImageError("its world file is not six numbers, so it cannot be cropped") from None
    numbers = a, d, b, e, x + a * crop.left + b * crop.top, y + d * crop.left + e * crop.top
    return "".join(f"{number!r}\n" for number in numbers).encode()

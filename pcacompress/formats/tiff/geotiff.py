"""GeoTIFF's tags, which place the pixels on a map.

This is the `geotiff` dialect of `formats/metadata/scientific_headers.py`. Its keys are the tags'
numbers, as text.
"""

from copy import deepcopy
from typing import Any

from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter

Tags = dict[str, Any]

_SCALE, _TIE_POINTS, _COEFFICIENTS = "33550", "33922", "50844"
_MATRICES = ("33920", "34264")


def filtered(tags: Tags, keys: KeyFilter) -> Tags:
    """Nothing is removed, because the pixels' position depends on every tag."""
    return tags


def narrowed(tags: Tags, pick: CubeFrame, samples_per_pixel: int) -> Tags:
    """Nothing changes, because all bands cover the same ground."""
    return tags


def cropped(tags: Tags, crop: Crop) -> Tags:
    """Move the georeferencing to the window's corner."""
    moved = deepcopy(tags)
    points = moved.get(_TIE_POINTS, [])
    # A tie point is (column, row, 0, x, y, z). Many readers expect a single one to be at the
    # corner.
    if _SCALE in moved and len(points) == 6:
        points[3] += crop.left * moved[_SCALE][0]
        points[4] -= crop.top * moved[_SCALE][1]
    else:
        points[0::6] = [column - crop.left for column in points[0::6]]
        points[1::6] = [row - crop.top for row in points[1::6]]
    for matrix in (moved[code] for code in _MATRICES if code in moved):
        for row in 0, 4, 8:  # where the rows for x, y and z start in the 4x4 matrix
            matrix[row + 3] += matrix[row] * crop.left + matrix[row + 1] * crop.top
    if _COEFFICIENTS in moved:
        # The list starts with the bias error, random error, line offset and sample offset.
        moved[_COEFFICIENTS][2] -= crop.top
        moved[_COEFFICIENTS][3] -= crop.left
    return moved

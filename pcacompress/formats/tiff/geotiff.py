"""GeoTIFF's tags, each under its number: the place of the pixels on a map."""

from copy import deepcopy
from typing import Any

from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.keys import KeyFilter

Tags = dict[str, Any]

_SCALE, _TIE_POINTS, _COEFFICIENTS = "33550", "33922", "50844"
_MATRICES = ("33920", "34264")


def filtered(tags: Tags, keys: KeyFilter) -> Tags:
    """The numbers need them all."""
    return tags


def narrowed(tags: Tags, pick: Pick, samples: int) -> Tags:
    """All bands lie in one place."""
    return tags


def cropped(tags: Tags, crop: Crop) -> Tags:
    moved = deepcopy(tags)
    points = moved.get(_TIE_POINTS, [])
    if _SCALE in moved and len(points) == 6:  # many readers expect this one at the corner
        points[3] += crop.left * moved[_SCALE][0]
        points[4] -= crop.top * moved[_SCALE][1]
    else:
        points[0::6] = [column - crop.left for column in points[0::6]]
        points[1::6] = [row - crop.top for row in points[1::6]]
    for matrix in (moved[code] for code in _MATRICES if code in moved):
        for row in 0, 4, 8:
            matrix[row + 3] += matrix[row] * crop.left + matrix[row + 1] * crop.top
    if _COEFFICIENTS in moved:  # the offsets of the line and of the sample follow two errors
        moved[_COEFFICIENTS][2] -= crop.top
        moved[_COEFFICIENTS][3] -= crop.left
    return moved

"""Choosing the quality of a new JPEG, WebP, AVIF or HEIC file, so that it can match its source.

An archive records how its source was coded in the two bytes of `Metadata.coding`. For a JPEG, the
first is the quality. The other formats do not state a quality, so for them it is the size of the
coded pixels, on a logarithmic scale. The second byte is an index into SUBSAMPLINGS.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata

SUBSAMPLINGS = ("4:4:4", "4:2:2", "4:2:0")
_STEPS_PER_DOUBLING = 8  # on the scale of recorded sizes
# The search for a size tries qualities down to this one, in these steps.
_LOWEST_QUALITY, _QUALITY_STEP = 10, 2
# Each quality is tried on a mosaic of at most 8 by 8 tiles, each 64 pixels square.
_TILE, _TILES_ACROSS = 64, 8


@dataclass(frozen=True)
class QualityTarget:
    """The quality and the chroma subsampling that a lossy writer is asked for."""

    quality: int
    subsampling: str = SUBSAMPLINGS[0]
    size: float | None = None
    """If given, the quality is lowered until the coded pixels take about this many bytes."""


def record_quality(quality: int, subsampling: str) -> bytes:
    return bytes([quality, SUBSAMPLINGS.index(subsampling)])


def record_size(size: int, subsampling: str) -> bytes:
    steps = min(round(_STEPS_PER_DOUBLING * math.log2(max(size, 1))), 255)
    return bytes([steps, SUBSAMPLINGS.index(subsampling)])


def recorded_target(record: bytes | None, states_quality: bool, best: int) -> QualityTarget | None:
    """Read what `record_quality` or `record_size` wrote. None if it is missing or damaged.

    If the record gives a size, `best` is the highest quality to try.
    """
    if not record or len(record) < 2 or record[1] >= len(SUBSAMPLINGS):
        return None
    level = record[0]
    subsampling = SUBSAMPLINGS[record[1]]
    if states_quality:
        return QualityTarget(level, subsampling) if 1 <= level <= 100 else None
    return QualityTarget(best, subsampling, size=2 ** (level / _STEPS_PER_DOUBLING))


def coded_to_fit(
    picture: Picture,
    target: QualityTarget,
    coded: Callable[[Picture, int], bytes],
    coded_size: Callable[[bytes], int],
) -> bytes:
    """Code the picture at the highest quality that the target allows.

    `coded` makes a file at a given quality, and `coded_size` counts the bytes of a file's pixels.
    """
    if target.size is None:
        return coded(picture, target.quality)
    mosaic = _mosaic(picture)
    budget = target.size * mosaic.colour.size / picture.colour.size
    qualities = range(target.quality, _LOWEST_QUALITY - 1, -_QUALITY_STEP)[::-1]
    fitting = bisect_right(
        qualities, budget, key=lambda quality: coded_size(coded(mosaic, quality))
    )
    return coded(picture, qualities[max(fitting - 1, 0)])


def _mosaic(picture: Picture) -> Picture:
    """A small picture of tiles from all over this one, which is quick to code. It has no alpha."""

    def tile_indices(length: int) -> NDArray[np.intp]:
        count = length // _TILE
        if count <= _TILES_ACROSS:
            return np.arange(length)
        tiles = (2 * np.arange(_TILES_ACROSS) + 1) * count // (2 * _TILES_ACROSS)
        return (tiles[:, None] * _TILE + np.arange(_TILE)).ravel()

    rows, columns = map(tile_indices, picture.colour.shape[:2])
    colour = picture.colour[np.ix_(rows, columns)]
    layout = picture.layout.resized(len(rows), len(columns))
    return replace(picture, colour=colour, alpha=None, layout=layout, metadata=Metadata())

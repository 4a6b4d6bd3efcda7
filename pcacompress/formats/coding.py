"""How coarsely a lossy file is coded, and how an archive remembers that of its source.

`Metadata.coding` is two bytes. The first is a JPEG's quality. WebP, AVIF and HEIC files do not
state theirs, so for them it gives the size of the coded pixels. The second is the subsampling.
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
_STEPS_PER_DOUBLING = 8
_LOWEST_QUALITY, _QUALITY_STEP = 10, 2
_TILE, _TILES_ACROSS = 64, 8  # of the sample on which qualities are tried


@dataclass(frozen=True)
class Coding:
    """What a writer is asked for."""

    quality: int
    subsampling: str = SUBSAMPLINGS[0]
    size: float | None = None
    """If given, the quality is lowered until the coded pixels take about this many bytes."""


def record_quality(quality: int, subsampling: str) -> bytes:
    return bytes([quality, SUBSAMPLINGS.index(subsampling)])


def record_size(size: int, subsampling: str) -> bytes:
    steps = min(round(_STEPS_PER_DOUBLING * math.log2(max(size, 1))), 255)
    return bytes([steps, SUBSAMPLINGS.index(subsampling)])


def recorded(record: bytes | None, states_quality: bool, best: int) -> Coding | None:
    """Undo either of the two above. None if there is no record, or it makes no sense."""
    if not record or len(record) < 2 or record[1] >= len(SUBSAMPLINGS):
        return None
    if states_quality:
        return Coding(record[0], SUBSAMPLINGS[record[1]]) if 1 <= record[0] <= 100 else None
    return Coding(best, SUBSAMPLINGS[record[1]], 2 ** (record[0] / _STEPS_PER_DOUBLING))


def coded_to_fit(
    picture: Picture,
    coding: Coding,
    coded: Callable[[Picture, int], bytes],
    coded_size: Callable[[bytes], int],
) -> bytes:
    """The file at the highest quality that `coding` allows.

    `coded` makes a file at some quality, and `coded_size` counts the bytes of its pixels.
    """
    if coding.size is None:
        return coded(picture, coding.quality)
    sample = _sample(picture)
    budget = coding.size * sample.colour.size / picture.colour.size
    qualities = range(coding.quality, _LOWEST_QUALITY - 1, -_QUALITY_STEP)[::-1]
    fitting = bisect_right(
        qualities, budget, key=lambda quality: coded_size(coded(sample, quality))
    )
    return coded(picture, qualities[max(fitting - 1, 0)])


def _sample(picture: Picture) -> Picture:
    """Tiles from all over the picture's colour, side by side, which are quick to code."""

    def spread(length: int) -> NDArray[np.intp]:
        count = length // _TILE
        if count <= _TILES_ACROSS:
            return np.arange(length)
        tiles = (2 * np.arange(_TILES_ACROSS) + 1) * count // (2 * _TILES_ACROSS)
        return (tiles[:, None] * _TILE + np.arange(_TILE)).ravel()

    rows, columns = map(spread, picture.colour.shape[:2])
    colour = picture.colour[np.ix_(rows, columns)]
    layout = picture.layout.resized(len(rows), len(columns))
    return replace(picture, colour=colour, alpha=None, layout=layout, metadata=Metadata())

"""Chroma from luma: a later plane's patch often has the shape of the first plane's.

The first plane's decoded patch, scaled to length one, serves as an extra basis vector. Its
coefficient goes in scan position 0, which is free because the pyramid holds the means.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pcacompress.patch.transform.levels import Levels


def luma_shapes(first: Levels) -> Levels:
    """The first plane's units, each scaled to length one."""
    lengths = np.sqrt(np.bincount(first.units, np.square(first.values))).astype(np.float32)
    return replace(first, values=first.values / lengths.take(first.units))


def from_luma(later: Levels, shapes: Levels, units: int) -> Iterator[Levels]:
    """What a later plane's levels in position 0 add to it, a piece at a time."""
    amounts, given = np.zeros(units, np.float32), np.flatnonzero(later.positions == 0)
    amounts[later.units[given]] = later.values[given]
    for piece in shapes.pieces():
        values = amounts.take(piece.units) * piece.values
        some = np.flatnonzero(values != 0)
        yield Levels(piece.units.take(some), piece.positions.take(some), values.take(some))

"""Chroma from luma: a later plane's patch often has the shape of the first plane's.

The first plane's decoded patch, scaled to length one, serves as an extra basis vector. Its
coefficient goes in scan position 0, which is free because the pyramid holds the means.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.shapes import CHAIN, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree


@dataclass(frozen=True)
class LumaShapes:
    """The first plane's units, each scaled to length one. Only the entries other than 0."""

    places: Indices
    """In a flat array."""
    units: Indices
    values: Floats


def luma_shapes(first: Floats, tree: Tree) -> LumaShapes:
    """From the first plane's flat array of levels."""
    places = np.flatnonzero(first != 0)
    units, values = tree.owners.take(places // CHAIN), first.take(places)
    lengths = np.sqrt(np.bincount(units, values * values)).astype(np.float32)
    return LumaShapes(places, units, values / lengths.take(units))


def add_luma(coefficients: Floats, luma: LumaShapes, amounts: Floats) -> None:
    """Add `amounts` (units,) of the shapes to a plane's flat array, in place."""
    coefficients[luma.places] += amounts.take(luma.units) * luma.values

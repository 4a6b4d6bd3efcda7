"""Colour from brightness: a later plane's patch often repeats the shape of the first plane's.

The first plane's decoded patch, scaled to length one, serves as an extra basis vector. Its
coefficient goes in slot 0.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.shapes import CHAIN, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree


@dataclass(frozen=True)
class Echo:
    """The first plane's unit vectors, sparse."""

    slots: Indices
    units: Indices
    values: Floats


def echo_of(first: Floats, tree: Tree) -> Echo:
    """From the first plane's flat array of levels."""
    slots = np.flatnonzero(first != 0)
    units, values = tree.owners.take(slots // CHAIN), first.take(slots)
    lengths = np.sqrt(np.bincount(units, values * values)).astype(np.float32)
    return Echo(slots, units, values / lengths.take(units))


def add_echo(slots: Floats, echo: Echo, amounts: Floats) -> None:
    """Add `amounts` (units,) of the unit vectors to a plane's flat array, in place."""
    slots[echo.slots] += amounts.take(echo.units) * echo.values

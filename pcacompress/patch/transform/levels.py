"""A plane's levels as a sparse list, and the prediction of colour from brightness on such lists.

In *chroma from luma*, the first plane's decoded patch, scaled to length one, serves as an extra
basis vector for the later planes, whose patches often have the same shape. Its coefficient goes in
scan position 0, which is free because the means are stored apart (see means.py).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.shapes import Floats, Indices, Mask
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.system.threads import strips


@dataclass(frozen=True)
class Levels:
    """Some levels of one plane, as three (n,) arrays. No place occurs twice, and the rest are 0."""

    units: NDArray[np.int32]
    positions: NDArray[np.int16]
    values: Floats

    @classmethod
    def joined(cls, parts: list["Levels"]) -> "Levels":
        return cls(
            np.concatenate([part.units for part in parts]),
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    def pieces(self) -> Iterator["Levels"]:
        """Split the list into pieces that fit in the processor's cache."""
        for part in strips(len(self.values), 1, 1 << 16):
            yield Levels(self.units[part], self.positions[part], self.values[part])

    def of_units(self, is_wanted: Mask) -> "Levels":
        """Keep only the entries of the units that a (units,) mask selects."""
        kept = np.flatnonzero(is_wanted.take(self.units))
        return Levels(self.units.take(kept), self.positions.take(kept), self.values.take(kept))

    def places(self, tree: Tree) -> Indices:
        """Each entry's index in the plane's flat array."""
        return np.asarray(tree.starts.take(self.units) + self.positions)


def luma_shapes(first: Levels) -> Levels:
    """Scale each unit of the first plane to length one."""
    lengths = np.sqrt(np.bincount(first.units, np.square(first.values))).astype(np.float32)
    return replace(first, values=first.values / lengths.take(first.units))


def from_luma(later: Levels, shapes: Levels, units: int) -> Iterator[Levels]:
    """Yield, in pieces, the multiples of the luma `shapes` that a later plane's position 0 adds."""
    amounts = np.zeros(units, np.float32)
    at_position_0 = np.flatnonzero(later.positions == 0)
    amounts[later.units[at_position_0]] = later.values[at_position_0]
    for piece in shapes.pieces():
        values = amounts.take(piece.units) * piece.values
        nonzero = np.flatnonzero(values != 0)
        yield Levels(piece.units.take(nonzero), piece.positions.take(nonzero), values.take(nonzero))

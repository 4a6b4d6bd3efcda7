"""A plane's levels as a list, since most of them are 0."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.shapes import Floats, Indices, Mask
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.system.threads import strips


@dataclass(frozen=True)
class Levels:
    """(n,) entries of one plane, no two in the same place. All else in it is 0."""

    units: NDArray[np.int32]
    positions: NDArray[np.int16]
    values: Floats

    @classmethod
    def joined(cls, parts: list["Levels"]) -> "Levels":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def pieces(self) -> Iterator["Levels"]:
        """Runs that fit in the cache."""
        for part in strips(len(self.values), 1, 1 << 16):
            yield Levels(self.units[part], self.positions[part], self.values[part])

    def of_units(self, is_wanted: Mask) -> "Levels":
        """The entries of the units that a (units,) mask marks."""
        kept = np.flatnonzero(is_wanted.take(self.units))
        return Levels(self.units.take(kept), self.positions.take(kept), self.values.take(kept))

    def places(self, tree: Tree) -> Indices:
        """In a flat array."""
        return np.asarray(tree.starts.take(self.units) + self.positions)

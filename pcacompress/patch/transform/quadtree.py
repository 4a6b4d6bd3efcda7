"""The quadtree of one strip, and the list of units to code that follows from it.

A *unit* is a run of coefficients that share their contexts. It is either a patch (a leaf of the
tree) or the three *details* of a cut square, which say how its quarters' means differ.

A plane's coefficients lie in one *flat array*, unit after unit, each padded to whole chains.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, CELL, CHAIN, SIZES, Floats, Indices

Labels = NDArray[np.int16]
"""The grid of squares of one size. Each holds its basis's number, or CUT or COVERED."""

CUT = -1
"""The square is cut into four quarters."""
COVERED = -2
"""The square lies inside a larger patch."""


@dataclass(frozen=True)
class Depth:
    """The squares of one size that the tree reaches."""

    size: int
    shape: tuple[int, int]
    """The rows and columns of the grid of such squares."""
    squares: Indices
    """Flat positions in the grid.
    Inside a block, the four quarters of a cut square are adjacent."""
    leaves: Indices
    """Which of `squares` are patches, ordered by basis."""
    bases: Indices
    """The basis of each leaf."""
    cuts: Indices
    """Which of `squares` are cut."""


@dataclass(frozen=True)
class Tree:
    """A strip's depths, from the root down, and its units: the patches first, then the details."""

    labels: tuple[Labels, ...]
    """One grid for each patch size."""
    depths: tuple[Depth, ...]
    kinds: Indices
    """(units,) each unit's kind, which is its row in `Model.kinds`."""
    starts: Indices
    """(units + 1,) where each unit's coefficients begin in a plane's flat array."""
    neighbours: NDArray[np.int32]
    """(units, 7) the numbers of the unit itself, its parent, the units above, left, below and
    right, and the strip. The number `units` means that there is none, and `units + 1` is the
    strip."""
    blocks: Indices
    """(units,) the block that holds each unit's top left pixel."""
    cover: NDArray[np.int32]
    """For each 4x4 cell of the strip, the number of the patch that holds it."""
    leaf_units: dict[int, slice]
    cut_units: dict[int, slice]
    """The numbers of the patches, and of the cut squares, of each size."""

    @cached_property
    def owners(self) -> Indices:
        """The unit of each chain in a plane's flat array."""
        return np.arange(len(self.kinds)).repeat(np.diff(self.starts) // CHAIN)

    def patches(self, plane: Floats, depth: Depth) -> Floats:
        """An (n, size^2) view of the coefficients of a depth's leaves, in a plane's flat array."""
        length = depth.size**2
        return self._rows(plane, self.leaf_units[depth.size], max(length, CHAIN))[:, :length]

    def details(self, plane: Floats, depth: Depth) -> Floats:
        """An (n, 3) view of the details of a depth's cut squares."""
        return self._rows(plane, self.cut_units[depth.size], CHAIN)[:, 1:4]

    def _rows(self, plane: Floats, units: slice, room: int) -> Floats:
        return plane[self.starts[units.start] : self.starts[units.stop]].reshape(-1, room)


def quarters(squares: Indices, columns: int) -> Indices:
    """Flat positions, in the next finer grid, of each square's four quarters."""
    first = 4 * squares - 2 * (squares % columns)
    return np.asarray((first[:, None] + np.array([0, 1, 2 * columns, 2 * columns + 1])).ravel())


def doubled(grid: NDArray[Any]) -> NDArray[Any]:
    """The next finer grid, each square repeated in its quarters."""
    return grid.repeat(2, 1).repeat(2, 0)


def _depths(labels: tuple[Labels, ...]) -> list[Depth]:
    """List the depths from the root down. Squares larger than a block are always cut."""
    depths: list[Depth] = []
    size = BLOCK
    rows, columns = labels[0].shape
    none = np.arange(0)
    while rows * columns > 1:
        size = 2 * size
        rows = (rows + 1) // 2
        columns = (columns + 1) // 2
        squares = np.arange(rows * columns)
        depths.insert(0, Depth(size, (rows, columns), squares, none, none, squares))
    squares = np.arange(labels[0].size)
    for size, grid in zip(SIZES, labels, strict=True):
        square_labels = grid.ravel()[squares]
        order = np.argsort(square_labels, kind="stable")
        cuts, leaves = np.split(order, [np.count_nonzero(square_labels == CUT)])
        depths.append(
            Depth(size, grid.shape, squares, leaves, square_labels[leaves].astype(np.intp), cuts)
        )
        squares = quarters(squares[cuts], grid.shape[1])
    return depths


def _runs(counts: dict[int, int], first: int) -> dict[int, slice]:
    """Give each size a run of consecutive unit numbers, starting from `first`."""
    edges = pairwise(accumulate(counts.values(), initial=first))
    return {size: slice(*run) for size, run in zip(counts, edges, strict=True)}


def _around(grid: NDArray[np.int32], squares: Indices, depth: Depth, none: int) -> Indices:
    """(squares, 4) what `grid` holds just outside the middle of each side of each square.

    `grid` is at the depth's scale or finer. Places outside it give `none`.
    """
    span = grid.shape[1] // depth.shape[1]
    width = grid.shape[1] + 2
    rows, columns = np.divmod(squares, depth.shape[1])
    corners = (rows * span + 1) * width + columns * span + 1
    half = span // 2
    offsets = np.array([half - width, half * width - 1, half + span * width, half * width + span])
    bordered = np.full((len(grid) + 2, width), none, np.int32)
    bordered[1:-1, 1:-1] = grid
    return np.asarray(bordered.take(corners[:, None] + offsets))


def grow(labels: tuple[Labels, ...], model: Model) -> Tree:
    """Build a strip's tree and number its units, from its label grids."""
    depths = _depths(labels)
    leaf_units = _runs({depth.size: len(depth.leaves) for depth in depths}, 0)
    cut_units = _runs({depth.size: len(depth.cuts) for depth in depths}, leaf_units[CELL].stop)
    count = cut_units[CELL].stop
    kinds, blocks = np.empty(count, np.intp), np.empty(count, np.intp)
    neighbours = np.full((count, 7), count + 1, np.int32)
    neighbours[:, 0] = np.arange(count)
    owners = np.full((1, 1), count, np.int32)
    for depth in depths:
        leaves, cuts = leaf_units[depth.size], cut_units[depth.size]
        owners = doubled(owners)[: depth.shape[0], : depth.shape[1]].copy()
        for units, chosen in ((leaves, depth.leaves), (cuts, depth.cuts)):
            squares = depth.squares[chosen]
            rows, columns = np.divmod(squares, depth.shape[1])
            blocks[units] = (
                rows * depth.size // BLOCK * labels[0].shape[1] + columns * depth.size // BLOCK
            )
            neighbours[units, 1] = owners.take(squares)
            owners.put(squares, neighbours[units, 0])
        neighbours[cuts, 2:6] = _around(owners, depth.squares[depth.cuts], depth, count)
        kinds[cuts] = model.detail_kind(depth.size)
    for depth in depths[-len(SIZES) :]:
        leaves = leaf_units[depth.size]
        neighbours[leaves, 2:6] = _around(owners, depth.squares[depth.leaves], depth, count)
        kinds[leaves] = model.first_kind(depth.size) + depth.bases
    starts = np.concatenate([[0], np.cumsum(model.kinds.room[kinds])])
    return Tree(
        labels, tuple(depths), kinds, starts, neighbours, blocks, owners, leaf_units, cut_units
    )

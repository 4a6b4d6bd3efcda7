"""The quadtree of one strip, and the list of things to code that follows from it.

A *unit* is a run of slots with one set of contexts. It is either a patch (a leaf of the tree)
or the three *details* that share a cut square's mean among its quarters.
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
"""One level's grid. Each square holds the number of its basis, or one of the values below."""

CUT = -1
COVERED = -2
"""The square lies inside a larger patch."""


@dataclass(frozen=True)
class Level:
    """The squares of one size that the tree reaches."""

    size: int
    shape: tuple[int, int]
    squares: Indices
    """Flat grid positions. Below a block, the four quarters of a cut square are adjacent."""
    leaves: Indices
    """Which of `squares` are patches, ordered by basis."""
    bases: Indices
    """The basis of each leaf."""
    cuts: Indices
    """Which of `squares` are cut."""


@dataclass(frozen=True)
class Tree:
    """All levels from the root down, and the units: patches first, then details."""

    labels: tuple[Labels, ...]
    levels: tuple[Level, ...]
    kinds: Indices
    """(units,) rows of the model's tables."""
    starts: Indices
    """(units + 1,) where each unit's slots begin in a plane's flat array."""
    neighbours: NDArray[np.int32]
    """(units, 7): itself, its parent, the units above, left, below and right, and the strip.
    `units` stands for none and `units + 1` for the strip."""
    blocks: Indices
    """(units,) the block that holds each unit's top left pixel."""
    cover: NDArray[np.int32]
    """The patch that holds each cell of the finest grid."""
    leaf_units: dict[int, slice]
    cut_units: dict[int, slice]
    """By the size of their squares."""

    @cached_property
    def owners(self) -> Indices:
        """The unit of each chain in a plane's flat array."""
        return np.arange(len(self.kinds)).repeat(np.diff(self.starts) // CHAIN)

    def patches(self, plane: Floats, level: Level) -> Floats:
        """An (n, size^2) view of the slots of a level's leaves, in a plane's flat array."""
        slots = level.size**2
        return self._rows(plane, self.leaf_units[level.size], max(slots, CHAIN))[:, :slots]

    def details(self, plane: Floats, level: Level) -> Floats:
        """An (n, 3) view of the details of a level's cut squares."""
        return self._rows(plane, self.cut_units[level.size], CHAIN)[:, 1:4]

    def _rows(self, plane: Floats, units: slice, room: int) -> Floats:
        return plane[self.starts[units.start] : self.starts[units.stop]].reshape(-1, room)


def quarters(squares: Indices, columns: int) -> Indices:
    """Flat positions, in the next finer grid, of each square's four quarters."""
    first = 4 * squares - 2 * (squares % columns)
    return np.asarray((first[:, None] + np.array([0, 1, 2 * columns, 2 * columns + 1])).ravel())


def doubled(grid: NDArray[Any]) -> NDArray[Any]:
    """The next finer grid, each square repeated in its quarters."""
    return grid.repeat(2, 1).repeat(2, 0)


def _levels(labels: tuple[Labels, ...]) -> list[Level]:
    """Squares larger than a block are always cut."""
    levels: list[Level] = []
    size, (rows, columns), none = BLOCK, labels[0].shape, np.arange(0)
    while rows * columns > 1:
        size, rows, columns = 2 * size, -(-rows // 2), -(-columns // 2)
        squares = np.arange(rows * columns)
        levels.insert(0, Level(size, (rows, columns), squares, none, none, squares))
    squares = np.arange(labels[0].size)
    for size, grid in zip(SIZES, labels, strict=True):
        found = grid.ravel()[squares]
        order = np.argsort(found, kind="stable")
        cuts, leaves = np.split(order, [np.count_nonzero(found == CUT)])
        levels.append(Level(size, grid.shape, squares, leaves, found[leaves].astype(np.intp), cuts))
        squares = quarters(squares[cuts], grid.shape[1])
    return levels


def _runs(counts: dict[int, int], first: int) -> dict[int, slice]:
    edges = pairwise(accumulate(counts.values(), initial=first))
    return {size: slice(*run) for size, run in zip(counts, edges, strict=True)}


def _around(grid: NDArray[np.int32], squares: Indices, level: Level, none: int) -> Indices:
    """What `grid`, at the level's scale or finer, holds across the middle of each side."""
    span, width = grid.shape[1] // level.shape[1], grid.shape[1] + 2
    rows, columns = np.divmod(squares, level.shape[1])
    corners = (rows * span + 1) * width + columns * span + 1
    half = span // 2
    offsets = np.array([half - width, half * width - 1, half + span * width, half * width + span])
    bordered = np.full((len(grid) + 2, width), none, np.int32)
    bordered[1:-1, 1:-1] = grid
    return np.asarray(bordered.take(corners[:, None] + offsets))


def grow(labels: tuple[Labels, ...], model: Model) -> Tree:
    """Work out the units from the label grids, one per patch size."""
    levels = _levels(labels)
    leaf_units = _runs({level.size: len(level.leaves) for level in levels}, 0)
    cut_units = _runs({level.size: len(level.cuts) for level in levels}, leaf_units[CELL].stop)
    count = cut_units[CELL].stop
    kinds, blocks = np.empty(count, np.intp), np.empty(count, np.intp)
    neighbours = np.full((count, 7), count + 1, np.int32)
    neighbours[:, 0] = np.arange(count)
    owners = np.full((1, 1), count, np.int32)
    for level in levels:
        leaves, cuts = leaf_units[level.size], cut_units[level.size]
        owners = doubled(owners)[: level.shape[0], : level.shape[1]].copy()
        for units, chosen in ((leaves, level.leaves), (cuts, level.cuts)):
            squares = level.squares[chosen]
            rows, columns = np.divmod(squares, level.shape[1])
            blocks[units] = (
                rows * level.size // BLOCK * labels[0].shape[1] + columns * level.size // BLOCK
            )
            neighbours[units, 1] = owners.take(squares)
            owners.put(squares, neighbours[units, 0])
        neighbours[cuts, 2:6] = _around(owners, level.squares[level.cuts], level, count)
        kinds[cuts] = model.detail_kind(level.size)
    for level in levels[-len(SIZES) :]:
        leaves = leaf_units[level.size]
        neighbours[leaves, 2:6] = _around(owners, level.squares[level.leaves], level, count)
        kinds[leaves] = model.first_kind(level.size) + level.bases
    starts = np.concatenate([[0], np.cumsum(model.kinds.room[kinds])])
    return Tree(
        labels, tuple(levels), kinds, starts, neighbours, blocks, owners, leaf_units, cut_units
    )

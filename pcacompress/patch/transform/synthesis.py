"""Transform one plane's coefficients back into pixels. analysis.py is the inverse.

To save time and memory, only units that have coefficients get a *row* of working space. A row
starts with a *head*, which holds the scan positions that the basis rotates, and goes on with the
spectrum. The pixels of the other units follow from the means alone.

With a `scale` of 4 or 8 the plane comes out reduced, with one pixel for each scale x scale. A
spectrum then holds only its lowest frequencies, and a square of side `scale` is just its mean.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, SIZES, WIDEST_MEAN, Floats, Indices, Mask
from pcacompress.patch.transform import means, squares
from pcacompress.patch.transform.bases import basis_runs
from pcacompress.patch.transform.levels import Levels
from pcacompress.patch.transform.quadtree import Depth, Tree
from pcacompress.patch.transform.steps import frequency_steps


@dataclass(frozen=True)
class _Columns:
    """Where each scan position goes in its unit's row."""

    orders: dict[int, Indices]
    """For each size, the place in the spectrum of each basis's scan positions. Frequencies that a
    reduced spectrum lacks go to place 0, which is cleared before the mean is put there."""
    lengths: Indices
    """(kinds,) the length of each kind's row."""
    columns: Indices
    """The column of each scan position, for all the kinds one after another."""

    @staticmethod
    @lru_cache(8)
    def of(model: Model, scale: int) -> "_Columns":
        orders = {}
        lengths = []
        columns = []
        for size, bases in model.bases.items():
            side = size // scale
            head = bases.rotated.stop
            down, across = np.divmod(np.arange(size * size), size)
            places = np.where(np.maximum(down, across) < side, down * side + across, 0)
            orders[size] = places.take(bases.order)
            positions = np.arange(size * size)
            columns.append(np.where(positions < head, positions, head + orders[size]))
            lengths += [head + side * side] * len(bases)
        details = len(model.kinds.sizes) - len(lengths)
        columns.append(np.tile(np.arange(4), (details, 1)))
        return _Columns(orders, np.array(lengths + [4] * details), np.concatenate(columns, None))


class _Rows:
    """The working rows of all units that have coefficients, in one array in the units' order."""

    def __init__(
        self, parts: Iterable[Levels], is_coded: Mask, tree: Tree, model: Model, scale: int
    ) -> None:
        self.scale = scale
        self.layout = _Columns.of(model, scale)
        kinds = model.kinds
        self.is_coded = is_coded | model.kinds.is_detail[tree.kinds]
        self._starts = np.r_[0, np.cumsum(self.layout.lengths[tree.kinds] * self.is_coded)]
        self._flat = np.zeros(self._starts[-1], np.float32)
        tables = kinds.starts[tree.kinds]
        for part in parts:
            units = part.units.astype(np.intp)
            columns = self.layout.columns.take(tables.take(units) + part.positions)
            np.add.at(self._flat, self._starts.take(units) + columns, part.values)

    def of(self, units: slice, length: int) -> Floats:
        """A view of the rows of a run of units, each of which has this length."""
        return self._flat[self._starts[units.start] : self._starts[units.stop]].reshape(-1, length)


def synthesise(
    parts: Iterable[Levels],
    is_coded: Mask,
    root: float,
    plane: int,
    tilt: int,
    tree: Tree,
    model: Model,
    scale: int = 1,
) -> Floats:
    """Make (H / scale, W / scale) pixels, in which the edges between blocks are still lapped.

    The coefficients are the sum of `parts`. `is_coded` says which units they lie in.
    """
    rows = _Rows(parts, is_coded, tree, model, scale)
    depths = _depths(tree, scale)
    corners = dict(_corners(rows, root, depths, tree, model))
    cut = np.empty((0, 0), np.float32)
    # Work from the cells up. Each depth's squares are written straight into their parents.
    for depth in reversed(depths[len(tree.depths) - len(SIZES) :]):
        size = depth.size
        side = depth.size // scale
        count = len(depth.squares)
        across = depth.shape[1] if size == BLOCK else 2
        out = np.empty((count // across * side, across * side), np.float32)
        if count:
            squares.unlap_middles(cut, size, model.lapped and side > 1, scale)
            squares.place(cut, depth.cuts, side, out)
            del cut
            steps = frequency_steps(size, plane, tilt, model)
            for chosen, pixels in _patches(rows, corners[size], steps, depth, tree, model):
                squares.place(pixels, depth.leaves[chosen], side, out)
        cut = out.reshape(-1, 4 * side * side) if size < BLOCK else out
    return cut


def _depths(tree: Tree, scale: int) -> list[Depth]:
    """The depths down to squares of one reduced pixel, all of which are treated as patches."""
    *depths, last = (depth for depth in tree.depths if depth.size >= scale)
    if last.size == scale:
        last = replace(last, leaves=np.arange(len(last.squares)), cuts=last.cuts[:0])
    return [*depths, last]


def _corners(
    rows: _Rows, root: float, depths: list[Depth], tree: Tree, model: Model
) -> Iterator[tuple[int, Floats]]:
    """Decode the means from the root down. Yield each size with its patches' lowest frequencies, as
    far as the means give them: an array of shape (patches, CORNER, CORNER)."""
    grid = np.full((1, 1), root * tree.depths[0].size / WIDEST_MEAN, np.float32)
    for depth, finer in zip(depths, [*depths[1:], None], strict=True):
        size = depth.size
        places = depth.squares[depth.leaves]
        side = min(means.CORNER, size // rows.scale)
        corners = np.zeros((len(places), side, side), np.float32)
        if finer:
            around = means.surroundings(grid)
            if len(places):
                slopes = means.expected_slopes(around.take(places, 1), size, model)
                corners = slopes[:, :side, :side]
        corners[:, 0, 0] += grid.take(places)
        yield size, corners
        if not (finer and len(depth.cuts)):
            return
        details = means.expected_details(around, size, model)
        details[:, depth.squares[depth.cuts]] += rows.of(tree.cut_units[size], 4)[:, 1:].T
        grid = means.refine(grid, details, finer.shape)


def _patches(
    rows: _Rows, corners: Floats, steps: Floats, depth: Depth, tree: Tree, model: Model
) -> Iterator[tuple[Indices, Floats]]:
    """Yield a depth's patches in batches, as (their numbers among its leaves, their pixels)."""
    size = depth.size
    units = tree.leaf_units[depth.size]
    bases = model.bases[depth.size]
    scale = rows.scale
    side = size // rows.scale
    order = rows.layout.orders[size]
    if side == 1:
        yield np.arange(len(corners)), squares.from_corners(corners, size, scale)
        return
    steps = steps.reshape(size, size)[:side, :side].ravel()
    coded, bare = np.flatnonzero(rows.is_coded[units]), np.flatnonzero(~rows.is_coded[units])
    for part in squares.pieces(len(bare), side):
        yield bare[part], squares.from_corners(corners.take(bare[part], 0), size, scale)
    coded_rows = rows.of(units, bases.rotated.stop + side * side)
    chosen = depth.bases[coded]
    heads = coded_rows[:, bases.rotated]
    turned = np.empty((len(coded_rows), bases.rotated.stop - 1), np.float32)
    for basis, run in basis_runs(chosen):
        np.matmul(heads[run], bases.rotations[basis].T, out=turned[run])
    for part in squares.pieces(len(coded_rows), side):
        piece = coded_rows[part]
        firsts = np.arange(bases.rotated.stop, piece.size, piece.shape[1])
        piece.ravel()[order[chosen[part], bases.rotated] + firsts[:, None]] = turned[part]
        spectra = piece[:, bases.rotated.stop :] * steps
        spectra[:, 0] = 0
        means.corner(spectra, side)[...] += corners.take(coded[part], 0)
        yield coded[part], squares.from_spectra(spectra, size, scale)

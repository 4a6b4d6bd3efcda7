"""From one plane's coefficients back to its pixels.

Only the units that have any coefficients get a row to work in: a *head* of the scan positions that
their basis rotates, and then their spectrum. The others follow from the means alone.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, SIZES, WIDEST_MEAN, Floats, Indices, Mask
from pcacompress.patch.transform import means, squares
from pcacompress.patch.transform.bases import basis_runs
from pcacompress.patch.transform.levels import Levels
from pcacompress.patch.transform.quadtree import Depth, Tree
from pcacompress.patch.transform.steps import frequency_steps


class _Rows:
    """The rows of the units that are coded, in the units' order."""

    def __init__(self, parts: Iterable[Levels], is_coded: Mask, tree: Tree, model: Model) -> None:
        kinds, self.is_coded = model.kinds, is_coded | model.kinds.is_detail[tree.kinds]
        self._starts = np.r_[0, np.cumsum(kinds.row_lengths[tree.kinds] * self.is_coded)]
        self._flat, tables = np.zeros(self._starts[-1], np.float32), kinds.starts[tree.kinds]
        for part in parts:
            units = part.units.astype(np.intp)
            columns = kinds.row_columns.take(tables.take(units) + part.positions)
            np.add.at(self._flat, self._starts.take(units) + columns, part.values)

    def of(self, units: slice, length: int) -> Floats:
        return self._flat[self._starts[units.start] : self._starts[units.stop]].reshape(-1, length)


def synthesise(
    parts: Iterable[Levels],
    is_coded: Mask,
    root: float,
    plane: int,
    tilt: int,
    tree: Tree,
    model: Model,
) -> Floats:
    """(H, W) pixels, with the edges between blocks still lapped.

    The coefficients are the sum of `parts`, which lie in the units that `is_coded` marks.
    """
    rows = _Rows(parts, is_coded, tree, model)
    corners = dict(_corners(rows, root, tree, model))
    depths, cut = tree.depths[-len(SIZES) :], np.empty((0, 0), np.float32)
    # From the cells up. Each depth's squares go straight to their places in their parents.
    for depth in reversed(depths):
        size, count = depth.size, len(depth.squares)
        across = depth.shape[1] if size == BLOCK else 2
        out = np.empty((count // across * size, across * size), np.float32)
        if count:
            squares.unlap_middles(cut, size, model.lapped)
            squares.place(cut, depth.cuts, size, out)
            del cut
            steps = frequency_steps(size, plane, tilt, model)
            for chosen, pixels in _patches(rows, corners[size], steps, depth, tree, model):
                squares.place(pixels, depth.leaves[chosen], size, out)
        cut = out.reshape(-1, 4 * size * size) if size < BLOCK else out
    return cut


def _corners(rows: _Rows, root: float, tree: Tree, model: Model) -> Iterator[tuple[int, Floats]]:
    """From the root down: each size, and (patches, CORNER, CORNER) that the means give them."""
    grid = np.full((1, 1), root * tree.depths[0].size / WIDEST_MEAN, np.float32)
    for depth, finer in zip(tree.depths, [*tree.depths[1:], None], strict=True):
        size, places = depth.size, depth.squares[depth.leaves]
        corners = np.zeros((len(places), means.CORNER, means.CORNER), np.float32)
        if finer:
            around = means.surroundings(grid)
            if len(places):
                corners = means.expected_slopes(around.take(places, 1), size, model)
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
    """Some of a depth's leaves at a time, with their (n, size^2) pixels."""
    size, units, bases = depth.size, tree.leaf_units[depth.size], model.bases[depth.size]
    coded, bare = np.flatnonzero(rows.is_coded[units]), np.flatnonzero(~rows.is_coded[units])
    for part in squares.pieces(len(bare), size):
        yield bare[part], squares.from_corners(corners.take(bare[part], 0), size)
    own, chosen = rows.of(units, bases.rotated.stop + size * size), depth.bases[coded]
    heads, turned = own[:, bases.rotated], np.empty((len(own), bases.rotated.stop - 1), np.float32)
    for basis, run in basis_runs(chosen):
        np.matmul(heads[run], bases.rotations[basis].T, out=turned[run])
    for part in squares.pieces(len(own), size):
        piece = own[part]
        firsts = np.arange(bases.rotated.stop, piece.size, piece.shape[1])
        piece.ravel()[bases.order[chosen[part], bases.rotated] + firsts[:, None]] = turned[part]
        spectra = piece[:, bases.rotated.stop :] * steps
        means.corner(spectra, size)[...] += corners.take(coded[part], 0)
        yield coded[part], squares.from_spectra(spectra, size)

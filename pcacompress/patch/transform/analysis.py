"""From one plane's blocks of pixels to its slots: the inverse of `synthesis`."""

import numpy as np

from pcacompress.patch.models.model import Bases, Model
from pcacompress.patch.shapes import CELL, SIZES, WIDEST_MEAN, Floats
from pcacompress.patch.transform import means, squares
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.patch.transform.synthesis import basis_runs


def project(spectra: Floats, bases: Bases, basis: int) -> None:
    """Turn (n, size^2) cosine coordinates into the coefficients of one basis, in place."""
    spectra[...] = spectra.take(bases.order[basis], 1)
    spectra[:, bases.rotated] = spectra[:, bases.rotated] @ bases.rotations[basis]


def analyse(blocks: Floats, tree: Tree, model: Model) -> tuple[Floats, float]:
    """The flat array of unquantised slots, and the plane's mean times WIDEST_MEAN."""
    slots = leaf_spectra(blocks, tree, model.lapped)
    grid, details = _pyramid(slots, tree)
    root = float(grid[0, 0]) * WIDEST_MEAN / tree.levels[0].size
    for level, finer in zip(tree.levels, [*tree.levels[1:], None], strict=True):
        size, places, spectra = level.size, level.squares[level.leaves], tree.patches(slots, level)
        if finer:
            around = means.surroundings(grid)
            if len(places):
                slopes = means.expected_slopes(around.take(places, 1), size, model)
                means.corner(spectra, size)[...] -= slopes
            expected, cuts = means.expected_details(around, size, model), level.squares[level.cuts]
            tree.details(slots, level)[...] = (details[size][:, cuts] - expected[:, cuts]).T
            expected[:, cuts] = details[size][:, cuts]
            grid = means.refine(grid, expected, finer.shape)
        spectra[:, 0] = 0
        for basis, run in basis_runs(level.bases):
            project(spectra[run], model.bases[size], basis)
    return slots, root


def leaf_spectra(pixels: Floats, tree: Tree, lapped: bool) -> Floats:
    """A flat array with each patch's cosine coordinates in its slots."""
    slots = np.zeros(tree.starts[-1], np.float32)
    for level in tree.levels[-len(SIZES) :]:
        spectra = tree.patches(slots, level)
        for part in squares.pieces(len(spectra), level.size):
            spectra[part] = squares.to_spectra(pixels.take(level.leaves[part], 0), level.size)
        if level.size > CELL:
            pixels = squares.quarter(pixels, level.cuts, level.size, lapped)
    return slots


def _pyramid(slots: Floats, tree: Tree) -> tuple[Floats, dict[int, Floats]]:
    """The root's grid, and each level's details. Only those of cut squares mean anything."""
    details = {}
    grid = np.zeros(tree.levels[-1].shape, np.float32)
    for level in reversed(tree.levels):
        if level.size > CELL:
            grid, details[level.size] = means.coarsen(grid)
        grid.put(level.squares[level.leaves], tree.patches(slots, level)[:, 0])
    return grid, details

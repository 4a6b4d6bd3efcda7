"""From one plane's blocks of pixels to its slots: the inverse of `synthesis`."""

import numpy as np

from pcacompress.patch import means, squares
from pcacompress.patch.model import Bases, Model
from pcacompress.patch.shapes import CELL, CHAIN, SIZES, WIDEST_MEAN, Floats
from pcacompress.patch.synthesis import basis_runs
from pcacompress.patch.tree import Tree


def project(spectra: Floats, bases: Bases, basis: int) -> Floats:
    """Coefficients in one basis from (n, size^2) cosine coordinates, which it overwrites."""
    support = bases.support[basis]
    spectra[:, support] = spectra.take(support, 1) @ bases.rotations[basis]
    return spectra.take(bases.order[basis], 1)


def analyse(blocks: Floats, tree: Tree, model: Model) -> tuple[Floats, float]:
    """The flat array of unquantised slots, and the plane's mean times WIDEST_MEAN."""
    spectra = leaf_spectra(blocks, tree, model.lapped)
    root, details = _pyramid(spectra, tree)
    slots = np.zeros(tree.starts[-1], np.float32)
    grid = np.full((1, 1), root, np.float32)
    for depth, level in enumerate(tree.levels):
        size, places = level.size, level.squares[level.leaves]
        if size > CELL:
            around = means.surroundings(grid)
            if len(places):
                slopes = means.expected_slopes(around[:, places], size, model)
                means.corner(spectra[size], size)[...] -= slopes
            expected = means.expected_details(around, size, model)
            cuts = level.squares[level.cuts]
            coded = slots[tree.slots(tree.cut_units[depth])].reshape(-1, CHAIN)
            coded[:, 1:4] = (details[size][:, cuts] - expected[:, cuts]).T
            expected[:, cuts] = details[size][:, cuts]
            grid = means.refine(grid, expected, tree.levels[depth + 1].shape)
        own = slots[tree.slots(tree.leaf_units[depth])].reshape(-1, max(size * size, CHAIN))
        for basis, run in basis_runs(level.bases):
            own[run, : size * size] = project(spectra[size][run], model.bases[size], basis)
        own[:, 0] = 0
    return slots, root * WIDEST_MEAN / tree.levels[0].size


def leaf_spectra(pixels: Floats, tree: Tree, lapped: bool) -> dict[int, Floats]:
    spectra = {}
    for level in tree.levels[-len(SIZES) :]:
        spectra[level.size] = squares.to_spectra(pixels[level.leaves], level.size)
        if level.size > CELL:
            pixels = squares.quarter(pixels[level.cuts], level.size, lapped)
    return spectra


def _pyramid(spectra: dict[int, Floats], tree: Tree) -> tuple[float, dict[int, Floats]]:
    """The root's mean, and each level's details. Only those of cut squares mean anything."""
    details = {}
    grid = np.zeros(tree.levels[-1].shape, np.float32)
    for level in reversed(tree.levels):
        if level.size > CELL:
            grid, details[level.size] = means.coarsen(grid)
        if len(level.leaves):
            grid.put(level.squares[level.leaves], spectra[level.size][:, 0])
    return float(grid[0, 0]), details

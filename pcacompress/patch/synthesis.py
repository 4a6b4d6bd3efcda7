"""From one plane's slots back to its blocks of pixels."""

from collections.abc import Iterator

import numpy as np

from pcacompress.patch import means, squares
from pcacompress.patch.model import Bases, Model
from pcacompress.patch.shapes import CELL, CHAIN, SIZES, WIDEST_MEAN, Floats, Indices
from pcacompress.patch.tree import Tree


def basis_runs(chosen: Indices) -> Iterator[tuple[int, slice]]:
    """Each basis that occurs in a sorted array, with the run that it takes."""
    stop = 0
    for basis, count in enumerate(np.bincount(chosen).tolist()):
        if count:
            yield basis, slice(stop, stop + count)
            stop += count


def expand(slots: Floats, bases: Bases, basis: int) -> Floats:
    """Cosine coordinates from (n, size^2) coefficients of one basis."""
    spectra = slots.take(bases.slot_of[basis], 1)
    support = bases.support[basis]
    spectra[:, support] = spectra.take(support, 1) @ bases.rotations[basis].T
    return spectra


def synthesise(slots: Floats, root: float, tree: Tree, model: Model) -> Floats:
    """(blocks, BLOCK^2) pixels. The edges between blocks are still lapped."""
    grid = np.full((1, 1), root * tree.levels[0].size / WIDEST_MEAN, np.float32)
    patches = []
    for depth, level in enumerate(tree.levels):
        size, places = level.size, level.squares[level.leaves]
        spectra = np.empty((len(places), size * size), np.float32)
        own = slots[tree.slots(tree.leaf_units[depth])].reshape(-1, max(size * size, CHAIN))
        for basis, run in basis_runs(level.bases):
            spectra[run] = expand(own[run], model.bases[size], basis)
        spectra[:, 0] = grid.take(places)
        if size > CELL:
            around = means.surroundings(grid)
            if len(places):
                slopes = means.expected_slopes(around[:, places], size, model)
                means.corner(spectra, size)[...] += slopes
            details = means.expected_details(around, size, model)
            coded = slots[tree.slots(tree.cut_units[depth])].reshape(-1, CHAIN)[:, 1:4]
            details[:, level.squares[level.cuts]] += coded.T
            grid = means.refine(grid, details, tree.levels[depth + 1].shape)
        if size in SIZES:
            patches.append((level, squares.from_spectra(spectra, size)))
    finer = np.empty((0, 0), np.float32)
    for level, leaves in reversed(patches):
        pixels = np.empty((len(level.squares), level.size**2), np.float32)
        pixels[level.leaves] = leaves
        if len(level.cuts):
            pixels[level.cuts] = squares.join(finer, level.size, model.lapped)
        finer = pixels
    return finer

"""From one plane's slots back to its blocks of pixels."""

from collections.abc import Iterator

import numpy as np

from pcacompress.patch.models.model import Bases, Model
from pcacompress.patch.shapes import SIZES, WIDEST_MEAN, Floats, Indices
from pcacompress.patch.transform import means, squares
from pcacompress.patch.transform.quadtree import Tree


def basis_runs(chosen: Indices) -> Iterator[tuple[int, slice]]:
    """Each basis that occurs in a sorted array, with the run that it takes."""
    stop = 0
    for basis, count in enumerate(np.bincount(chosen).tolist()):
        if count:
            yield basis, slice(stop, stop + count)
            stop += count


def expand(slots: Floats, bases: Bases, basis: int) -> None:
    """Turn (n, size^2) coefficients of one basis into cosine coordinates, in place."""
    slots[:, bases.rotated] = slots[:, bases.rotated] @ bases.rotations[basis].T
    slots[...] = slots.take(bases.slot_of[basis], 1)


def synthesise(slots: Floats, root: float, tree: Tree, model: Model) -> Floats:
    """(blocks, BLOCK^2) pixels, with the edges between blocks still lapped. Overwrites `slots`."""
    grid = np.full((1, 1), root * tree.levels[0].size / WIDEST_MEAN, np.float32)
    for level, finer in zip(tree.levels, [*tree.levels[1:], None], strict=True):
        size, places, spectra = level.size, level.squares[level.leaves], tree.patches(slots, level)
        for basis, run in basis_runs(level.bases):
            expand(spectra[run], model.bases[size], basis)
        spectra[:, 0] = grid.take(places)
        if finer:
            around = means.surroundings(grid)
            if len(places):
                slopes = means.expected_slopes(around.take(places, 1), size, model)
                means.corner(spectra, size)[...] += slopes
            details = means.expected_details(around, size, model)
            details[:, level.squares[level.cuts]] += tree.details(slots, level).T
            grid = means.refine(grid, details, finer.shape)
    quarters = np.empty((0, 0), np.float32)
    for level in tree.levels[: -len(SIZES) - 1 : -1]:
        size, spectra = level.size, tree.patches(slots, level)
        pixels = np.empty((len(level.squares), size * size), np.float32)
        for part in squares.pieces(len(spectra), size):
            pixels[level.leaves[part]] = squares.from_spectra(spectra[part], size)
        for part in squares.pieces(len(level.cuts), size):
            four = quarters[4 * part.start : 4 * part.stop]
            pixels[level.cuts[part]] = squares.join(four, size, model.lapped)
        quarters = pixels
    return quarters

"""From one plane's coefficients back to its blocks of pixels."""

import numpy as np

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import SIZES, WIDEST_MEAN, Floats
from pcacompress.patch.transform import means, squares
from pcacompress.patch.transform.bases import basis_runs, expand
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.patch.transform.steps import frequency_steps


def synthesise(coefficients: Floats, root: float, plane: int, tree: Tree, model: Model) -> Floats:
    """(blocks, BLOCK^2) pixels from a flat array, which is overwritten. The edges between blocks
    are still lapped."""
    _to_spectra(coefficients, root, plane, tree, model)
    return _to_pixels(coefficients, tree, model.lapped)


def _to_spectra(coefficients: Floats, root: float, plane: int, tree: Tree, model: Model) -> None:
    """From the root down, give each patch its cosine coordinates, its mean and its slopes."""
    grid = np.full((1, 1), root * tree.depths[0].size / WIDEST_MEAN, np.float32)
    for depth, finer in zip(tree.depths, [*tree.depths[1:], None], strict=True):
        size, places = depth.size, depth.squares[depth.leaves]
        spectra = tree.patches(coefficients, depth)
        for basis, run in basis_runs(depth.bases):
            expand(spectra[run], model.bases[size], basis)
        if len(places) and model.perceptual:
            spectra *= frequency_steps(size, plane, model)
        spectra[:, 0] = grid.take(places)
        if finer:
            around = means.surroundings(grid)
            if len(places):
                slopes = means.expected_slopes(around.take(places, 1), size, model)
                means.corner(spectra, size)[...] += slopes
            details = means.expected_details(around, size, model)
            details[:, depth.squares[depth.cuts]] += tree.details(coefficients, depth).T
            grid = means.refine(grid, details, finer.shape)


def _to_pixels(coefficients: Floats, tree: Tree, lapped: bool) -> Floats:
    """From the cells up, turn each patch into pixels and join the quarters of each cut square."""
    quarters = np.empty((0, 0), np.float32)
    for depth in tree.depths[: -len(SIZES) - 1 : -1]:
        size, spectra = depth.size, tree.patches(coefficients, depth)
        pixels = np.empty((len(depth.squares), size * size), np.float32)
        for part in squares.pieces(len(spectra), size):
            pixels[depth.leaves[part]] = squares.from_spectra(spectra[part], size)
        for part in squares.pieces(len(depth.cuts), size):
            four = quarters[4 * part.start : 4 * part.stop]
            pixels[depth.cuts[part]] = squares.join(four, size, lapped)
        quarters = pixels
    return quarters

"""Transform one plane's pixels into coefficients. synthesis.py is the inverse."""

import numpy as np

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, CELL, SIZES, WIDEST_MEAN, Floats
from pcacompress.patch.transform import means, squares
from pcacompress.patch.transform.bases import project
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.patch.transform.steps import frequency_steps


def analyse(
    blocks: Floats, plane: int, tilt: int, tree: Tree, model: Model
) -> tuple[Floats, float]:
    """Transform (..., BLOCK^2) blocks of pixels into a flat array of unquantised coefficients.

    Also returns the *root* of the pyramid of means, which is the plane's mean times WIDEST_MEAN.
    """
    coefficients = leaf_spectra(blocks.reshape(-1, BLOCK**2), tree, model.lapped)
    grid, details = _pyramid(coefficients, tree)
    root = float(grid[0, 0]) * WIDEST_MEAN / tree.depths[0].size
    # From the root down, subtract from each square what its neighbours' means predict for it.
    for depth, finer in zip(tree.depths, [*tree.depths[1:], None], strict=True):
        size = depth.size
        places = depth.squares[depth.leaves]
        spectra = tree.patches(coefficients, depth)
        if finer and len(depth.squares):
            around = means.surroundings(grid)
            if len(places):
                slopes = means.expected_slopes(around.take(places, 1), size, model)
                means.corner(spectra, size)[...] -= slopes
        if finer and len(depth.cuts):
            expected = means.expected_details(around, size, model)
            cuts = depth.squares[depth.cuts]
            tree.details(coefficients, depth)[...] = (details[size][:, cuts] - expected[:, cuts]).T
            expected[:, cuts] = details[size][:, cuts]
            grid = means.refine(grid, expected, finer.shape)
        spectra[:, 0] = 0  # The pyramid holds the means.
        steps = frequency_steps(min(size, BLOCK), plane, tilt, model)
        for part in squares.pieces(len(places), size):
            spectra[part] = project(spectra[part] / steps, model.bases[size], depth.bases[part])
    return coefficients, root


def leaf_spectra(pixels: Floats, tree: Tree, lapped: bool) -> Floats:
    """A flat array that holds each patch's cosine coordinates where its coefficients will go."""
    coefficients = np.zeros(tree.starts[-1], np.float32)
    for depth in tree.depths[-len(SIZES) :]:
        spectra = tree.patches(coefficients, depth)
        for part in squares.pieces(len(spectra), depth.size):
            spectra[part] = squares.to_spectra(pixels.take(depth.leaves[part], 0), depth.size)
        if depth.size > CELL:
            pixels = squares.quarter(pixels, depth.cuts, depth.size, lapped)
    return coefficients


def _pyramid(coefficients: Floats, tree: Tree) -> tuple[Floats, dict[int, Floats]]:
    """Build the pyramid of means. Returns the root's grid, and the details for each size.

    Only the details of cut squares are meaningful.
    """
    details = {}
    grid = np.zeros(tree.depths[-1].shape, np.float32)
    for depth in reversed(tree.depths):
        if depth.size > CELL:
            grid, details[depth.size] = means.coarsen(grid)
        grid.put(depth.squares[depth.leaves], tree.patches(coefficients, depth)[:, 0])
    return grid, details

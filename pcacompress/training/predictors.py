"""Fit the linear predictors of a square's details and slopes from its neighbours' means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.encoder.partitioning import mean_grids
from pcacompress.patch.models.model import FINE_UNIT
from pcacompress.patch.shapes import BLOCK, SIZES, Floats
from pcacompress.patch.transform import means
from pcacompress.patch.transform.analysis import leaf_spectra
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.training.fixed_point import Arrays, fixed

Pairs = dict[str, tuple[Floats, Floats]]
"""For each of the model's arrays: (n, 8) surroundings, and the values that they should predict."""
_KEYS = {f"details_{size}": 3 for size in (2 * BLOCK, *SIZES[:-1])}
_KEYS |= {f"slopes_{size}": means.CORNER**2 for size in SIZES[:-1]}


def untrained() -> Arrays:
    return {key: np.zeros((outputs, 8), np.int16) for key, outputs in _KEYS.items()}


def examples(blocks: Floats, tree: Tree, lapped: bool) -> Pairs:
    """Gather examples for each predictor from one plane's blocks."""
    grids = mean_grids(blocks, tree.labels[0].shape[1], lapped)
    spectra = leaf_spectra(blocks, tree, lapped)
    grid, details = means.coarsen(grids[BLOCK][0])
    pairs = {f"details_{2 * BLOCK}": (means.surroundings(grid).T, details.T)}
    for depth in tree.depths[-len(SIZES) : -1]:
        grid, details = grids[depth.size]
        around = means.surroundings(grid).T
        cuts, leaves = depth.squares[depth.cuts], depth.squares[depth.leaves]
        slopes = (
            means.corner(tree.patches(spectra, depth), depth.size)
            .reshape(-1, means.CORNER**2)
            .copy()
        )
        slopes[:, 0] = 0
        pairs[f"details_{depth.size}"] = around[cuts], details.T[cuts]
        pairs[f"slopes_{depth.size}"] = around[leaves], slopes
    return pairs


def fit(found: list[Pairs]) -> Arrays:
    arrays = {}
    for key in _KEYS:
        sides = zip(*(pairs[key] for pairs in found), strict=True)
        arrays[key] = fixed(_robust(*(np.vstack(side) for side in sides)), FINE_UNIT)
    return arrays


def _robust(around: Floats, targets: Floats) -> Floats:
    """Least squares, reweighted to minimise the sum of log(1 + error^2),
    which is close to the bits."""
    solution: NDArray[Any] = np.zeros((targets.shape[1], around.shape[1]), np.float32)
    for _ in range(8):
        errors = targets - around @ solution.T
        weighted = around.T / (2 + np.square(errors).mean(1))
        solution = np.linalg.solve(weighted @ around + np.eye(8), weighted @ targets).T
    return solution

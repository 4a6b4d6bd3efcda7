"""The pyramid in which the patches' means are stored, and predicted from coarse to fine.

A *grid* holds the mean of each square of one size, times that size, which keeps the transform
orthonormal. A Haar transform turns four quarters into their parent and three *details*. The means
of a square's eight neighbours predict its details if it is cut. If it is a patch, they predict its
lowest frequencies, which are called its *slopes*.
"""

import numpy as np

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, Floats

CORNER = 4
"""The means predict this many of a patch's lowest frequencies, each way."""

_HAAR = np.array(np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) / 2, np.float32)


def coarsen(grid: Floats) -> tuple[Floats, Floats]:
    """The next coarser grid and its (3, squares) details.

    An odd side has its last line repeated.
    """
    if grid.shape[0] % 2 or grid.shape[1] % 2:
        grid = np.pad(grid, ((0, grid.shape[0] % 2), (0, grid.shape[1] % 2)), "edge")
    corners = np.stack([grid[::2, ::2], grid[::2, 1::2], grid[1::2, ::2], grid[1::2, 1::2]])
    mixed = _HAAR @ corners.reshape(4, -1)
    return mixed[0].reshape(corners.shape[1:]), mixed[1:]


def refine(grid: Floats, details: Floats, shape: tuple[int, int]) -> Floats:
    """Undo `coarsen`."""
    corners = (_HAAR @ np.vstack([grid.reshape(1, -1), details])).reshape(4, *grid.shape)
    finer = np.empty((2 * grid.shape[0], 2 * grid.shape[1]), np.float32)
    finer[::2, ::2], finer[::2, 1::2], finer[1::2, ::2], finer[1::2, 1::2] = corners
    return finer[: shape[0], : shape[1]]


def surroundings(grid: Floats) -> Floats:
    """(8, squares) each neighbour's value minus the square's own. Edges are repeated outwards."""
    rows, columns = grid.shape
    padded = grid.take(np.arange(-1, rows + 1), 0, mode="clip")
    padded = padded.take(np.arange(-1, columns + 1), 1, mode="clip")
    around = np.empty((8, rows, columns), np.float32)
    for out, place in zip(around, (0, 1, 2, 3, 5, 6, 7, 8), strict=True):  # a 3x3 less its centre
        top, left = divmod(place, 3)
        np.subtract(padded[top : top + rows, left : left + columns], grid, out=out)
    return around.reshape(8, -1)


def expected_details(around: Floats, size: int, model: Model) -> Floats:
    """Predict (3, n) details from (8, n) `surroundings`."""
    return model.floats(f"details_{min(size, 2 * BLOCK)}") @ around


def expected_slopes(around: Floats, size: int, model: Model) -> Floats:
    """Predict the (n, CORNER, CORNER) lowest cosine coordinates from (8, n) `surroundings`."""
    return (around.T @ model.floats(f"slopes_{size}").T).reshape(-1, CORNER, CORNER)


def corner(spectra: Floats, size: int) -> Floats:
    """A view of the coordinates that `expected_slopes` predicts."""
    return spectra.reshape(-1, size, size)[:, :CORNER, :CORNER]

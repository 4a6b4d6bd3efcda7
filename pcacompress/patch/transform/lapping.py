"""The lapping filter, which prevents blocking by spreading each patch into its neighbours.

The encoder mixes the eight pixels across each patch edge. The decoder's inverse then turns the
jumps that quantisation leaves at those edges into ramps.

A `scale` above 1 means a reduced plane, each pixel of which is the mean of scale x scale pixels.
"""

from functools import cache

import numpy as np

from pcacompress.patch.shapes import BLOCK, Floats

REACH = 4
"""How many pixels the filter reaches on each side of an edge, but never over half a patch."""
STRENGTH = 1.35
"""The filter's gain on the lowest frequency of the difference across an edge."""


@cache
def cosines(size: int) -> Floats:
    """The orthonormal DCT-II, one frequency per row."""
    frequency, position = np.ogrid[:size, :size]
    rows = np.cos(np.pi * frequency * (position + 0.5) / size) * np.sqrt(2 / size)
    rows[0] /= np.sqrt(2)
    return np.asarray(rows, np.float32)


@cache
def edge_filter(size: int, inverse: bool, scale: int = 1) -> Floats:
    """The matrix that filters a line of pixels across an edge between patches of side `size`."""
    if scale > 1:
        return _reduced_filter(size, inverse, scale)
    reach = min(REACH, size // 2)
    centres = np.arange(reach) + 0.5
    dct4 = np.cos(np.pi * np.outer(centres, centres) / reach) * np.sqrt(2 / reach)
    same = np.eye(reach)
    reverse = np.eye(reach)[::-1]
    none = np.zeros((reach, reach))
    gains = np.diag([STRENGTH] + [1.0] * (reach - 1))
    differences = reverse @ cosines(reach).T @ gains @ dct4 @ reverse
    butterfly = np.block([[same, reverse], [reverse, -same]]) / np.sqrt(2)
    matrix = butterfly @ np.block([[same, none], [none, differences]]) @ butterfly
    return np.asarray(np.linalg.inv(matrix) if inverse else matrix, np.float32)


def _reduced_filter(size: int, inverse: bool, scale: int) -> Floats:
    """The 2x2 filter for one reduced pixel on each side of an edge.

    It is exact for a linear ramp.
    """
    forward = edge_filter(size, False)
    slope = np.arange(-scale, scale) + 0.5
    lapped = slope.copy()
    middle = slice(scale - len(forward) // 2, scale + len(forward) // 2)
    lapped[middle] = forward @ slope[middle]
    gain = (lapped[scale:].sum() / slope[scale:].sum()) ** (-1 if inverse else 1)
    return np.asarray(np.array([[1 + gain, 1 - gain], [1 - gain, 1 + gain]]) / 2, np.float32)


def lap_rows(plane: Floats, first: int, *, inverse: bool, scale: int = 1) -> None:
    """Filter, in place, the horizontal block edges of (H, W) from row `first` down."""
    matrix = edge_filter(BLOCK, inverse, scale)
    reach = len(matrix) // 2
    for edge in range(first, len(plane) - reach + 1, BLOCK // scale):
        plane[edge - reach : edge + reach] = matrix @ plane[edge - reach : edge + reach]


def lap_columns(plane: Floats, *, inverse: bool, scale: int = 1) -> None:
    """Filter, in place, every inner vertical block edge of (H, W)."""
    matrix = edge_filter(BLOCK, inverse, scale)
    block = BLOCK // scale
    reach = len(matrix) // 2
    across = plane[:, block - reach : -reach].reshape(len(plane), -1, block)[..., : 2 * reach]
    across[...] = across @ matrix.T


@cache
def middle_filter(size: int, lapped: bool, inverse: bool, scale: int = 1) -> Floats:
    """The square matrix that laps the edge made by cutting a patch in half."""
    matrix = np.eye(size // scale, dtype=np.float32)
    if lapped:
        inner = edge_filter(size // 2, inverse, scale)
        middle = slice((len(matrix) - len(inner)) // 2, (len(matrix) + len(inner)) // 2)
        matrix[middle, middle] = inner
    return matrix

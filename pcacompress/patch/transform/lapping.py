"""The lapping filter, which spreads each patch four pixels into its neighbours.

It mixes the eight pixels across a patch edge. The decoder's inverse turns the steps that
quantisation leaves at those edges into ramps.
"""

from functools import cache

import numpy as np

from pcacompress.patch.shapes import BLOCK, Floats

REACH = 4
"""How far the filter reaches to each side of an edge; half a patch if that is less."""
STRENGTH = 1.35


@cache
def cosines(size: int) -> Floats:
    """The orthonormal DCT-II, one frequency per row."""
    frequency, position = np.ogrid[:size, :size]
    rows = np.cos(np.pi * frequency * (position + 0.5) / size) * np.sqrt(2 / size)
    rows[0] /= np.sqrt(2)
    return np.asarray(rows, np.float32)


@cache
def edge_filter(size: int, inverse: bool) -> Floats:
    """The matrix for the pixels across an edge between patches of side `size`."""
    reach = min(REACH, size // 2)
    centres = np.arange(reach) + 0.5
    dct4 = np.cos(np.pi * np.outer(centres, centres) / reach) * np.sqrt(2 / reach)
    same, reverse, none = np.eye(reach), np.eye(reach)[::-1], np.zeros((reach, reach))
    scale = np.diag([STRENGTH] + [1.0] * (reach - 1))
    differences = reverse @ cosines(reach).T @ scale @ dct4 @ reverse
    butterfly = np.block([[same, reverse], [reverse, -same]]) / np.sqrt(2)
    matrix = butterfly @ np.block([[same, none], [none, differences]]) @ butterfly
    return np.asarray(np.linalg.inv(matrix) if inverse else matrix, np.float32)


def lap_rows(plane: Floats, first: int, *, inverse: bool) -> None:
    """Filter, in place, the horizontal block edges of (H, W) from row `first` down."""
    matrix = edge_filter(BLOCK, inverse)
    for edge in range(first, len(plane) - REACH + 1, BLOCK):
        plane[edge - REACH : edge + REACH] = matrix @ plane[edge - REACH : edge + REACH]


def lap_columns(plane: Floats, *, inverse: bool) -> None:
    """Filter, in place, every inner vertical block edge of (H, W)."""
    across = plane[:, BLOCK - REACH : -REACH].reshape(len(plane), -1, BLOCK)[..., : 2 * REACH]
    across[...] = across @ edge_filter(BLOCK, inverse).T


@cache
def middle_filter(size: int, lapped: bool, inverse: bool) -> Floats:
    """The (size, size) matrix that laps the edge made by cutting a patch in half."""
    matrix = np.eye(size, dtype=np.float32)
    if lapped:
        inner = edge_filter(size // 2, inverse)
        middle = slice((size - len(inner)) // 2, (size + len(inner)) // 2)
        matrix[middle, middle] = inner
    return matrix

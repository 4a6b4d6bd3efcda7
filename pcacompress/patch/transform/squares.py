"""Operations on batches of square patches: the cosine transform, cutting and placing.

A batch is an (n, size^2) array with one patch in each row. A patch's *spectrum* is its cosine (DCT)
coordinates. With a `scale`, a patch is reduced to size / scale pixels each way, and keeps only that
many of its lowest frequencies.
"""

from functools import cache

import numpy as np

from pcacompress.patch.shapes import Floats, Indices
from pcacompress.patch.transform.lapping import REACH, cosines, edge_filter, middle_filter
from pcacompress.system.threads import strips


def pieces(count: int, size: int) -> list[slice]:
    """Split `count` patches into slices that fit in the processor's cache."""
    return strips(count, size * size, 1 << 17)


def _both_ways(matrix: Floats, patches: Floats) -> Floats:
    """`matrix @ patch @ matrix.T` for each patch."""
    size = len(matrix)
    if size <= 8:  # Use one large product, which is quicker than a great many tiny ones.
        pairs = matrix.T[:, None, :, None] * matrix.T[None, :, None, :]
        product = patches.reshape(-1, size * size) @ pairs.reshape(size * size, -1)
        return product.reshape(patches.shape)
    rows = patches.reshape(-1, size) @ np.ascontiguousarray(matrix.T)
    return (matrix @ rows.reshape(-1, size, size)).reshape(patches.shape)


def swap_runs(array: Floats, outer: int, inner: int, run: int) -> Floats:
    """Reorder an array of shape (-1, outer, inner, run) as (-1, inner, outer, run), flattened.

    Moving each run as one opaque item is several times as quick as transposing the floats.
    """
    runs = np.ascontiguousarray(array).reshape(-1).view(f"V{4 * run}")
    return runs.reshape(-1, outer, inner).swapaxes(1, 2).ravel().view(np.float32)


def to_spectra(patches: Floats, size: int) -> Floats:
    """The cosine coordinates of each patch. The bases are stored in those coordinates."""
    return _both_ways(cosines(size), patches)


@cache
def _reduced_cosines(size: int, scale: int) -> Floats:
    """The lowest frequencies, one per row, averaged over runs of `scale` pixels."""
    side = size // scale
    return np.asarray(cosines(size)[:side].reshape(side, side, scale).mean(2), np.float32)


def from_spectra(spectra: Floats, size: int, scale: int = 1) -> Floats:
    """Undo `to_spectra`."""
    return _both_ways(np.ascontiguousarray(_reduced_cosines(size, scale).T), spectra)


@cache
def _corner_shapes(size: int, side: int, scale: int) -> Floats:
    lowest = _reduced_cosines(size, scale)[:side]
    return np.asarray(np.kron(lowest, lowest), np.float32)


def from_corners(corners: Floats, size: int, scale: int = 1) -> Floats:
    """`from_spectra` where all but the (n, side, side) lowest frequencies are 0."""
    return corners.reshape(len(corners), -1) @ _corner_shapes(size, corners.shape[1], scale)


def _lap_middles(patches: Floats, size: int, inverse: bool, scale: int = 1) -> None:
    """Filter, in place, the two edges that cut each patch into quarters."""
    if size // scale <= 8:
        patches[...] = _both_ways(middle_filter(size, True, inverse, scale), patches)
        return
    matrix = edge_filter(size // 2, inverse)
    middle = slice(size // 2 - REACH, size // 2 + REACH)
    rows, columns = patches.reshape(-1, size, size)[:, middle], patches.reshape(-1, size)[:, middle]
    rows[...] = matrix @ rows
    columns[...] = columns @ matrix.T


def quarter(patches: Floats, chosen: Indices, size: int, lapped: bool) -> Floats:
    """Cut the chosen rows of (n, size^2) into (4 * chosen, size^2 / 4), lapping the new edges."""
    half = size // 2
    out = np.empty((len(chosen), size * size), np.float32)
    for part in pieces(len(chosen), size):
        taken = patches.take(chosen[part], 0)
        if lapped:
            _lap_middles(taken, size, False)
        out[part] = swap_runs(taken, half, 2, half).reshape(taken.shape)
    return out.reshape(-1, half * half)


def unlap_middles(patches: Floats, size: int, lapped: bool, scale: int = 1) -> None:
    """Undo the lapping of `quarter`, in place, once the quarters are together again."""
    if not lapped:
        return
    for part in pieces(len(patches), size // scale):
        _lap_middles(patches[part], size, True, scale)


def place(patches: Floats, chosen: Indices, size: int, plane: Floats) -> None:
    """Copy (n, size^2) patches into an (H, W) plane.

    `chosen` numbers its squares in reading order.
    """
    line = f"V{4 * size}"  # one row of a patch as a single item, which is quicker to move
    across = plane.shape[1] // size
    firsts = chosen + chosen // across * (across * (size - 1))
    plane.view(line).put(firsts[:, None] + across * np.arange(size), patches.ravel().view(line))

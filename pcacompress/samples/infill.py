"""Fill in samples that a method need not keep, with smooth values that cost few bits to code.

The known samples are averaged over ever coarser grids, and the gaps are filled from the finest grid
that covers them.
"""

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.layout import Mask, Pixels
from pcacompress.system.threads import map_threads, strips

Planes = NDArray[np.floating]


def filled(colour: Pixels, unknown: Mask | None, otherwise: float = 0) -> Pixels:
    """(H, W, C) planes with their `unknown` samples filled in. It is a copy unless that is None."""
    if unknown is None:
        return colour
    out = colour.copy("K")

    def fill_bands(bands: slice) -> None:
        fill(out[..., bands].transpose(2, 0, 1), unknown[..., bands].transpose(2, 0, 1), otherwise)

    map_threads(fill_bands, strips(colour.shape[2], colour[..., 0].size, 1 << 20))
    return out


def fill(planes: Pixels, unknown: Mask, otherwise: float = 0) -> None:
    """Replace, in place, the `unknown` samples of (P, H, W) planes from those around them.

    A plane of which nothing is known takes the value `otherwise`.
    """
    if not unknown.any():
        return
    wide = np.float32 if planes.itemsize <= 2 else np.float64
    known = ~unknown
    with np.errstate(invalid="ignore"):  # a signalling NaN
        sums = _halved(np.where(known, planes, planes.dtype.type(0)), wide)
    coarse = _means(sums, _halved(known, wide), otherwise)
    values = _doubled(coarse, planes.shape)[unknown]
    planes[unknown] = values if planes.dtype.kind == "f" else np.rint(values)


def _means(sums: Planes, counts: Planes, otherwise: float) -> Planes:
    """The (P, H, W) means of a grid's cells. Cells with a count of 0 are filled from a coarser
    grid."""
    if sums[0].size == 1:
        around = np.full_like(sums, otherwise)
    elif counts.all():
        return sums / counts
    else:
        coarse = _means(_halved(sums, sums.dtype.type), _halved(counts, sums.dtype.type), otherwise)
        around = _doubled(coarse, sums.shape)
    return np.divide(sums, counts, out=np.array(around), where=counts > 0)


def _halved(planes: Pixels, dtype: type[np.floating]) -> Planes:
    """Halve (P, H, W) planes by summing each square of 2x2 samples."""
    sums = planes[:, ::2, ::2].astype(dtype)
    for part in planes[:, ::2, 1::2], planes[:, 1::2, ::2], planes[:, 1::2, 1::2]:
        sums[:, : part.shape[1], : part.shape[2]] += part
    return sums


def _doubled(planes: Planes, shape: tuple[int, ...]) -> Planes:
    """Double (P, H, W) planes by bilinear interpolation, and cut the result to `shape`."""
    count, height, width = planes.shape
    padded = np.pad(planes / 4, ((0, 0), (0, 0), (1, 1)), "edge")
    wide = np.empty((count, height + 2, 2 * width), planes.dtype)
    wide[:, 1:-1, ::2] = 3 * padded[..., 1:-1] + padded[..., :-2]
    wide[:, 1:-1, 1::2] = 3 * padded[..., 1:-1] + padded[..., 2:]
    wide[:, 0], wide[:, -1] = wide[:, 1], wide[:, -2]
    wide /= 4
    middle, out = 3 * wide[:, 1:-1], np.empty((count, 2 * height, 2 * width), planes.dtype)
    np.add(middle, wide[:, :-2], out=out[:, ::2])
    np.add(middle, wide[:, 2:], out=out[:, 1::2])
    return out[:, : shape[1], : shape[2]]

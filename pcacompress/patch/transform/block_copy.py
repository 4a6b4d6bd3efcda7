"""Paste block copies: cells of screen content that repeat earlier pixels exactly, as letters do.

A copied cell has a *block vector*: how many pixels back, in reading order, its source lies. A
strip's vectors form a (rows, columns) grid of its whole cells, with 0 where nothing is copied. The
planes hold a plain background under a copy, and the decoder pastes the source over it at the end.
"""

import numpy as np

from pcacompress.patch.shapes import CELL, Indices
from pcacompress.samples.layout import Pixels


def no_vectors(height: int, width: int) -> Indices:
    """A grid of vectors in which no cell is copied, for a strip of this many pixels."""
    return np.zeros((height // CELL, width // CELL), np.intp)


def origins(vectors: Indices, height: int, width: int) -> tuple[Indices, Indices]:
    """The flat positions of all copied pixels, and of the pixels that they finally come from.

    A source may itself be a copy, so sources are followed back until they reach a coded pixel.
    """
    rows, columns = np.nonzero(vectors)
    inside = (width * np.arange(CELL)[:, None] + np.arange(CELL)).ravel()
    places = ((CELL * (rows * width + columns))[:, None] + inside).ravel()
    source = np.arange(height * width)
    source[places] -= vectors[rows, columns].repeat(CELL * CELL)
    # Every source lies before its copy, so this ends. Each round doubles the links followed.
    moving = places
    while len(moving):
        before = source.take(moving)
        source[moving] = after = source.take(before)
        moving = moving[after != before]
    return places, source.take(places)


def paste(pixels: Pixels, vectors: Indices) -> None:
    """Fill in the copied cells of one strip's (H, W, C) pixels."""
    height, width = pixels.shape[:2]
    if vectors.any():
        places, sources = origins(vectors, height, width)
        pixels[np.divmod(places, width)] = pixels[np.divmod(sources, width)]


def paste_means(means: Pixels, vectors: Indices, height: int, width: int) -> None:
    """Like `paste`, for a reduced strip with one pixel for each cell.

    `height` and `width` are the strip's full size. A copied cell takes the mean of the cells that
    its pixels come from.
    """
    if vectors.any():
        rows, columns = np.divmod(origins(vectors, height, width)[1], width)
        sources = means[rows // CELL, columns // CELL].reshape(-1, CELL * CELL, means.shape[2])
        pasted = sources.mean(1, np.float64)
        means[np.nonzero(vectors)] = pasted if means.dtype.kind == "f" else np.rint(pasted)

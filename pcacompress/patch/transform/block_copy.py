"""Block copy: cells of screen content that repeat earlier pixels exactly, as letters and rules do.

Such a cell has a *block vector*: how many pixels back, in reading order, its source lies. A strip's
vectors are a (rows, columns) grid of its whole cells, 0 where nothing is copied. The planes hold a
plain background under a copy, and the decoder pastes the source over it last of all.
"""

import numpy as np

from pcacompress.patch.shapes import CELL, Indices
from pcacompress.samples.layout import Pixels


def no_vectors(height: int, width: int) -> Indices:
    """One zero for each whole cell."""
    return np.zeros((height // CELL, width // CELL), np.intp)


def origins(vectors: Indices, height: int, width: int) -> tuple[Indices, Indices]:
    """The flat places of all pasted pixels, and of the unpasted pixels that they lead back to."""
    rows, columns = np.nonzero(vectors)
    inside = (width * np.arange(CELL)[:, None] + np.arange(CELL)).ravel()
    places = ((CELL * (rows * width + columns))[:, None] + inside).ravel()
    source = np.arange(height * width)
    source[places] -= vectors[rows, columns].repeat(CELL * CELL)
    # Every source lies earlier, so following them ends; each round doubles the distance.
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
    """`paste` for one pixel a cell, in a strip of this full size.

    A copied cell takes the mean of the cells that its pixels come from.
    """
    if vectors.any():
        rows, columns = np.divmod(origins(vectors, height, width)[1], width)
        sources = means[rows // CELL, columns // CELL].reshape(-1, CELL * CELL, means.shape[2])
        found = sources.mean(1, np.float64)
        means[np.nonzero(vectors)] = found if means.dtype.kind == "f" else np.rint(found)

"""The sizes that the format fixes, and the array types that the stages pass around.

A picture is coded as one or three *planes*, in *strips* of whole *blocks*. A quadtree cuts each
block into *patches*, the smallest of which is one *cell*. A patch's coefficients lie in *scan
positions*, from the strongest to the weakest, and runs of those make *bands*. A quantised
coefficient is a *level*. A patch codes its bands up to its *end of block*; the rest are 0.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

BLOCK = 32
"""The side of the largest patch. Pictures are padded to whole blocks."""

SIZES = (32, 16, 8, 4)
"""Patch sides, one per depth of the quadtree."""

CELL = SIZES[-1]

WIDEST_MEAN = 128
"""The mean of a larger square is kept no more precisely, which bounds every level."""

EDGES = (0, 1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
"""Band b holds the scan positions from EDGES[b] up to EDGES[b + 1] of a patch."""

BANDS = len(EDGES) - 1
BAND_OF_POSITION = np.searchsorted(EDGES, np.arange(EDGES[-1]), "right") - 1

CHAIN = 64
"""Scan positions per trellis chain. A band lies inside one chain or is made of whole chains."""


def whole_blocks(length: int) -> int:
    """Round a length in pixels up to whole blocks."""
    return -(-length // BLOCK) * BLOCK

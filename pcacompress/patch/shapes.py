"""The patch codec's terms, the sizes that its format fixes, and its array types.

A picture is coded as one or three *planes*, which are mixtures of its colour channels. It is cut
into horizontal *strips*, each made of whole 32x32 *blocks*. A quadtree cuts each block into square
*patches*. The smallest patch, 4x4, is one *cell*.

A patch's coefficients are listed in *scan positions*, from the usually strongest to the weakest,
and consecutive positions are grouped into *subbands*. A quantised coefficient is a *level*. A patch
codes its subbands up to its *end of block*, and all later levels are 0.

The *step* is the quantiser's spacing. Coefficients and planes are measured in steps.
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
"""The means of squares larger than this are stored no more precisely, which bounds the levels."""

SUBBAND_EDGES = (0, 1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
"""Subband b holds a patch's scan positions from entry b up to, but not including, entry b + 1."""

SUBBANDS = len(SUBBAND_EDGES) - 1
SUBBAND_OF_POSITION = np.searchsorted(SUBBAND_EDGES, np.arange(SUBBAND_EDGES[-1]), "right") - 1

CHAIN = 64
"""The trellis quantiser works on *chains* of this many scan positions. A subband either lies inside
one chain or is made of whole chains."""


def whole_blocks(length: int) -> int:
    """Round a length in pixels up to whole blocks."""
    return (length + BLOCK - 1) // BLOCK * BLOCK

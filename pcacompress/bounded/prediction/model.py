"""The model that predicts a block's samples: its steps, its mixing weights and its stencils.

A plane's *base* is a weighted sum of the planes before it, and the plane less its base is its
*residuals*. A *stencil* predicts each residual as a weighted sum of 44 neighbours, its *taps*.
"""

from typing import NamedTuple

import numpy as np

from pcacompress.bounded.prediction import Numbers

OWN, BASE, BEFORE = range(3)
"""A tap reads the plane's own residuals, its base, or the residuals of the plane before."""


def _taps(source: int, *offsets: tuple[int, int]) -> list[tuple[int, int, int]]:
    return [(source, down, across) for down, across in offsets]


_CROSS = (0, 0), (0, -1), (-1, 0), (0, 1), (1, 0)
_CORNERS = (-1, -1), (-1, 1), (1, -1), (1, 1)
TAPS = np.array(
    [
        *_taps(OWN, (0, -1), (0, -2), (0, -3), (-1, 0), (-1, -1), (-1, 1), (-2, 0), (-1, -2)),
        *_taps(OWN, (-1, 2), (-2, -1), (-2, 1)),
        *_taps(BASE, *_CROSS),
        *_taps(BEFORE, *_CROSS, *_CORNERS),
        *_taps(BASE, *_CORNERS, (0, -2), (-2, 0), (0, 2), (2, 0)),
        *_taps(OWN, (-2, -2), (-2, 2), (-3, 0), (-1, -3), (-1, 3), (-3, -1), (-3, 1), (-2, -3)),
        *_taps(OWN, (-2, 3), (-3, -2), (-3, 2)),
    ]
)
"""Each tap's plane, and how many rows down and columns to the right it lies."""
TAP_COUNT = len(TAPS)
LEFT_TAPS = 3
"""The first taps lie in the sample's own row, so they cannot be summed for a whole row at once."""
NEAR_TAPS = 16
"""This many taps also have an *activity weight*, which counts where the residuals above are
uneven."""
REACH_OF_TAPS = 3

# A stencil starts with the taps' weights. These are the places of the rest.
BIAS = TAP_COUNT
ACTIVE = BIAS + 1  # the near taps' activity weights
ACTIVE_BIAS = ACTIVE + NEAR_TAPS
KNEE = ACTIVE_BIAS + 1  # the activity at which half of those is added
STENCIL_SIZE = TOP = KNEE + 1
"""A stencil stores this many numbers. In memory, one more follows at TOP: the weight of the nearest
left tap in the top row, where it stands in for all the taps above."""
MEAN_PLANES = 32
"""The running mean of a chain's planes forgets at the rate of one in this many."""


class Model(NamedTuple):
    """What the scan needs to predict a block. All arrays but `stencil_of` have the float type of
    the planes."""

    steps: Numbers
    """(planes,) odd whole numbers."""
    mixing: Numbers
    """(planes, 1 + reach) the weights of the running mean and of the planes before, nearest first.
    Their rounded sum is the plane's base."""
    stencil_of: Numbers
    """(planes,) int64: each plane's row in `stencils`."""
    stencils: Numbers
    """(stencils, STENCIL_SIZE + 1)"""
    largest_base: float
    dithered: bool

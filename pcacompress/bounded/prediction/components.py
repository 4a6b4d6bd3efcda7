"""Add the low-rank part of a block, its scores times its spectra, to the bands that the scan
codes."""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.compiler import compiled
from pcacompress.system.instructions import prefetch
from pcacompress.system.lanes import LANES, broadcast, load, maximum, minimum, rint, store, where

_STRETCH = 8 * LANES
"""This many pixels are done at a time, so that all their scores stay in the nearest cache."""


@compiled
def add_components(
    numbers: Numbers,
    scores: Numbers,
    area: int,
    spectra: Numbers,
    first: int,
    stop: int,
    sign: int,
    largest: float,
) -> None:
    """Add the rounded product of the (bands, components) `spectra` and the scores to bands `first`
    to `stop`.

    A `sign` of -1 subtracts it. `numbers` and `scores` are flat planes of `area` samples, with
    spare lanes.
    """
    for start in range(0, area, _STRETCH):
        for band in range(first, stop):
            for x in range(start, min(start + _STRETCH, area), LANES):
                low_rank = broadcast(0, scores)
                for component in range(spectra.shape[1]):
                    score = load(scores, component * area + x)
                    low_rank += score * spectra[np.uint64(band), component]
                low_rank = minimum(maximum(rint(low_rank), -largest), largest) * sign
                at = band * area + x
                prefetch(numbers, at + _STRETCH)
                store(numbers, at, load(numbers, at) + where(area - x, low_rank, 0))

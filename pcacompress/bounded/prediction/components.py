"""A block's principal components: a low-rank likeness of its bands, which the scan corrects."""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.compiler import compiled
from pcacompress.system.instructions import prefetch
from pcacompress.system.lanes import LANES, load, maximum, minimum, rint, spread, store, where

_STRETCH = 8 * LANES
"""So many pixels of all the scores stay in the nearest cache."""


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
    """Add to bands `first` to `stop` the rounded sum of scores times (bands, components) `spectra`,
    or take it away. `numbers` and `scores` are flat planes of `area`, with spare lanes."""
    for start in range(0, area, _STRETCH):
        for band in range(first, stop):
            for x in range(start, min(start + _STRETCH, area), LANES):
                likeness = spread(0, scores)
                for component in range(spectra.shape[1]):
                    score = load(scores, component * area + x)
                    likeness += score * spectra[np.uint64(band), component]
                likeness = minimum(maximum(rint(likeness), -largest), largest) * sign
                at = band * area + x
                prefetch(numbers, at + _STRETCH)
                store(numbers, at, load(numbers, at) + where(area - x, likeness, 0))

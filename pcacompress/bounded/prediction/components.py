"""Add the low-rank part of a block, its scores times its spectra, to the bands that the scan
codes."""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.compiler import compiled, inlined
from pcacompress.system.instructions import prefetch
from pcacompress.system.lanes import (
    LANES,
    Lanes,
    broadcast,
    load,
    maximum,
    minimum,
    rint,
    store,
    where,
)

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
        for top in range(first, stop, 4):
            for x in range(start, min(start + _STRETCH, area), LANES):
                sums = _four_bands(scores, area, x, spectra, top)
                for band in range(top, min(top + 4, stop)):
                    low_rank = minimum(maximum(rint(sums[band - top]), -largest), largest) * sign
                    at = band * area + x
                    prefetch(numbers, at + _STRETCH)
                    store(numbers, at, load(numbers, at) + where(area - x, low_rank, 0))


@inlined
def _four_bands(
    scores: Numbers, area: int, x: int, spectra: Numbers, top: int
) -> tuple[Lanes, ...]:
    """The low-rank part of the four bands from `top` on, which share each load of the scores.

    The last band stands in for any beyond it.
    """
    a = b = c = d = broadcast(0, scores)
    last = len(spectra) - 1
    for component in range(spectra.shape[1]):
        score = load(scores, component * area + x)
        a += score * spectra[np.uint64(top), component]
        b += score * spectra[np.uint64(min(top + 1, last)), component]
        c += score * spectra[np.uint64(min(top + 2, last)), component]
        d += score * spectra[np.uint64(min(top + 3, last)), component]
    return a, b, c, d

"""Fit the weights by which a block's bands are predicted, from a sample of its pixels.

A quick first look measures how smooth and how noisy each band is. Then mixing.py fits the weights
between bands, and stencils.py those between neighbours, for each class of similar bands.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.syntax import Weights
from pcacompress.bounded.encoder.mixing import fit_mixing
from pcacompress.bounded.encoder.planes import Planes, entropy
from pcacompress.bounded.encoder.stencils import fit_stencil
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import KNEE, STENCIL_SIZE

_FIRST_LOOK, _FIRST_LOOK_PIXELS = 8192, 384
"""The first look takes at least so many samples in all, and at least so many of each band."""
_PIXELS_PER_WEIGHT, _DRAWN_PER_WEIGHT = 200, 170
"""A band gets one mixing weight for so many of its pixels, and each weight is fitted to so many."""
_LEAN_CLASSES = 0.12, 0.4, 0.8
"""The leans that divide the classes of bands. A class shares a stencil, and the lowest needs
none."""
_LEAST_LEAN = 0.6
"""Below this lean, the mixing weights are fitted to the samples themselves."""
_SMOOTH_LEAN = 0.9
"""From this lean on, a block counts as a smooth field."""
_FEW_BANDS, _SMALL_CLASS = 4, 50_000
"""Up to so many bands each have their own stencil. With more, a class of fewer than so many samples
joins another."""
_QUIET = 0.015
"""A band whose errors have less than this power, in squared steps, needs no stencil."""


@dataclass(frozen=True)
class BandStatistics:
    """How smooth and how noisy each band is, from a quick prediction by two bands and two
    neighbours."""

    chain: int
    leans: Numbers
    """(bands,) from 0 for noise to 1 for a smooth field. It is the best weight for the mean of a
    sample's left and upper neighbours, once the bands before are taken away."""
    noise: Numbers
    """(bands,) the mean squared error of that prediction, in squared steps."""
    is_quiet: Numbers
    """(bands,) whether nearly all its symbols will be 0 even without a stencil."""
    rate: float
    """The bits a sample that the quick prediction would need."""

    @classmethod
    def of(cls, planes: Planes, chain: int) -> "BandStatistics":
        pixels = max(
            _FIRST_LOOK_PIXELS,
            min(planes.area // 5, 6 * _FIRST_LOOK_PIXELS),
            _FIRST_LOOK // planes.shape[0],
        )
        plain, leaning = (fit_mixing(planes, pixels, lean, chain, 2) for lean in (0.0, 1.0))
        # The correlation of neighbours that would give this ratio of powers.
        alike = (2 - np.sqrt(1 + 2 * leaning.powers / (plain.powers + 1e-30))).clip(0, 1)
        noise, sizes = (
            np.minimum(plain.powers, leaning.powers),
            np.minimum(plain.sizes, leaning.sizes),
        )
        return cls(
            chain,
            2 * alike / (1 + alike**2),
            noise,
            plain.powers < _QUIET,
            float(entropy(sizes).mean()),
        )

    @property
    def lean(self) -> float:
        """The median lean. The first band has no band before it, so it counts only if it is
        alone."""
        leans = np.sort(self.leans[min(1, len(self.leans) - 1) :])
        return float(leans[len(leans) // 2])

    @property
    def is_smooth(self) -> bool:
        return self.lean >= _SMOOTH_LEAN


def fit_weights(planes: Planes, statistics: BandStatistics, reach: int) -> tuple[Weights, float]:
    """The weights, with up to `reach` earlier bands for each band, and the bits a sample that they
    should need."""
    reach = min(reach, statistics.chain - 1, max(planes.area // _PIXELS_PER_WEIGHT, 2))
    pixels = max(_DRAWN_PER_WEIGHT * reach, _FIRST_LOOK_PIXELS, 4 * _FIRST_LOOK // planes.shape[0])
    lean = statistics.lean if statistics.lean > _LEAST_LEAN else 0.0
    fit = fit_mixing(planes, pixels, lean, statistics.chain, reach)
    classes = _classes(planes, statistics)
    weights, stencils = fit.weights, []
    mixing, sizes = weights.real_mixing(), fit.sizes
    for number in sorted(set(classes.tolist()) - {0}):
        bands = np.flatnonzero(classes == number)
        rate = float(entropy(sizes[bands]).mean())
        stencil, sizes[bands] = fit_stencil(planes, mixing, weights.chain, bands, rate)
        if stencil[:KNEE].any():
            stencils.append(stencil)
            weights.stencil_of[bands] = len(stencils)
    weights.stencils = np.array(stencils, np.int64).reshape(-1, STENCIL_SIZE)
    return weights, float(entropy(sizes).mean())


def _classes(planes: Planes, statistics: BandStatistics) -> Numbers:
    """(bands,) a number for each set of bands that share a stencil, and 0 for those without one."""
    bands = planes.shape[0]
    if bands <= _FEW_BANDS:
        return np.where(statistics.is_quiet, 0, 1 + np.arange(bands))
    classes = np.where(statistics.is_quiet, 0, np.searchsorted(_LEAN_CLASSES, statistics.leans))
    for number, other in (1, 2), (3, 2), (2, 3):
        members = classes == number
        if np.count_nonzero(members) * planes.area < _SMALL_CLASS:
            classes[members] = other
    if statistics.chain == bands and classes[0]:  # It has no base, and so is unlike all others.
        classes[0] = len(_LEAN_CLASSES) + 1
    return np.asarray(classes)

"""Choosing how each band is predicted, from a sample of a block."""

from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.syntax import Weights
from pcacompress.bounded.encoder.mixing import fit_mixing
from pcacompress.bounded.encoder.planes import Planes, entropy
from pcacompress.bounded.encoder.stencils import fit_stencil
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import KNEE, STENCIL_SIZE

_GLANCED, _GLANCED_PIXELS = 8192, 384
"""A first look takes so many samples, but at least so many of each band."""
_PIXELS_PER_WEIGHT, _DRAWN_PER_WEIGHT = 200, 170
_LEAN_CLASSES = 0.12, 0.4, 0.8
"""Bands share a stencil with those of a similar lean. The lowest class needs none."""
_LEAST_LEAN = 0.6
_SMOOTH_LEAN = 0.9
_FEW_BANDS, _SMALL_CLASS = 4, 50_000
"""Up to so many bands each have a stencil. Otherwise a class of fewer samples joins another."""
_QUIET = 0.015
"""A band whose errors have less than this power, in squared steps, needs no stencil."""


@dataclass(frozen=True)
class Outlook:
    """What a first look at a block shows, which predicts from two bands and two neighbours."""

    chain: int
    leans: Numbers
    """(bands,) from 0 for noise to 1 for a smooth field: the share of its neighbours' mean that
    predicts what the bands before leave of a sample."""
    noise: Numbers
    """(bands,) the power that is left, in squared steps."""
    is_quiet: Numbers
    rate: float
    """In bits a sample."""

    @classmethod
    def of(cls, planes: Planes, chain: int) -> "Outlook":
        pixels = max(
            _GLANCED_PIXELS, min(planes.area // 5, 6 * _GLANCED_PIXELS), _GLANCED // planes.shape[0]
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
        """The median, without the first band if there are others."""
        leans = np.sort(self.leans[min(1, len(self.leans) - 1) :])
        return float(leans[len(leans) // 2])

    @property
    def is_smooth(self) -> bool:
        return self.lean >= _SMOOTH_LEAN


def fit_weights(planes: Planes, outlook: Outlook, reach: int) -> tuple[Weights, float]:
    """With up to `reach` bands before each. Also the bits a sample to expect."""
    reach = min(reach, outlook.chain - 1, max(planes.area // _PIXELS_PER_WEIGHT, 2))
    pixels = max(_DRAWN_PER_WEIGHT * reach, _GLANCED_PIXELS, 4 * _GLANCED // planes.shape[0])
    lean = outlook.lean if outlook.lean > _LEAST_LEAN else 0.0
    found, classes = (
        fit_mixing(planes, pixels, lean, outlook.chain, reach),
        _classes(planes, outlook),
    )
    weights, stencils = found.weights, []
    mixing, sizes = weights.real_mixing(), found.sizes
    for number in sorted(set(classes.tolist()) - {0}):
        bands = np.flatnonzero(classes == number)
        stencil, sizes[bands] = fit_stencil(planes, mixing, weights.chain, bands)
        if stencil[:KNEE].any():
            stencils.append(stencil)
            weights.stencil_of[bands] = len(stencils)
    weights.stencils = np.array(stencils, np.int64).reshape(-1, STENCIL_SIZE)
    return weights, float(entropy(sizes).mean())


def _classes(planes: Planes, outlook: Outlook) -> Numbers:
    """(bands,) a number for each set of bands that share a stencil, and 0 for those without one."""
    bands = planes.shape[0]
    if bands <= _FEW_BANDS:
        return np.where(outlook.is_quiet, 0, 1 + np.arange(bands))
    classes = np.where(outlook.is_quiet, 0, np.searchsorted(_LEAN_CLASSES, outlook.leans))
    for number, other in (1, 2), (3, 2), (2, 3):
        own = classes == number
        if np.count_nonzero(own) * planes.area < _SMALL_CLASS:
            classes[own] = other
    if outlook.chain == bands and classes[0]:  # It has no base, and so is unlike all others.
        classes[0] = len(_LEAN_CLASSES) + 1
    return np.asarray(classes)

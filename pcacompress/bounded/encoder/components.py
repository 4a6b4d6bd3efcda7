"""Choose how many principal components a block gets, and code their scores through the wavelet."""

import math
from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.syntax import NO_MASK, Basis, Weights, folded
from pcacompress.bounded.encoder.least_squares import sum_products
from pcacompress.bounded.encoder.mixing import fit_mixing
from pcacompress.bounded.encoder.planes import Planes, entropy
from pcacompress.bounded.encoder.weights import BandStatistics
from pcacompress.bounded.prediction import Numbers, wavelet
from pcacompress.bounded.prediction.scan import list_events
from pcacompress.bounded.prediction.workspace import aligned_empty, with_spare_lanes
from pcacompress.entropy.ans import Words
from pcacompress.samples.places import odd_stride
from pcacompress.system.lanes import LANES

_COVARIANCE_PIXELS, _TESTED_PIXELS = 5000, 700
"""From at most how many pixels the covariance is found, and on at least how many each count is
tested."""
_TESTED_SAMPLES = 50_000
"""With few bands, the test takes more pixels, to reach this many samples."""
_COUNTS = 0, 2, 4, 8, 13, 20, 32
"""The numbers of components that are tested."""
_NOISY_SHARE = 0.3
"""The error that the components may leave in a noisy band, beyond its noise, in steps."""
_SMOOTH_RATES, _SMOOTH_SHARES = (0.1, 0.6), (0.55, 0.3)
"""The same for a smooth block, at two rates in bits a sample. At a low rate most wavelet
coefficients are 0 and add no rounding error, so the others can be coarser."""
_SPACING = 3.1
"""The step by which scores are quantised, in units of that tolerated error."""
_FAINTEST = 0.02
"""A component with less variance than this, in the same units, is not tried."""
_DEAD_ZONE = 0.3
"""How far, in steps, a wavelet coefficient is pulled towards zero before it is rounded."""
_SCORE_COST = 1.7
"""A score's bits count this many times, because the test ignores what stencils would save without
it."""


@dataclass(frozen=True)
class Components:
    """The chosen components, ready to be subtracted from the block and to be written."""

    basis: Basis
    scores: Numbers
    """The score images as a decoder will have them: flat planes with spare lanes."""
    events: Words
    left: float
    """About how many bits a sample the bands will still need."""


def choose_components(
    planes: Planes, statistics: BandStatistics, chain: int, rate: float
) -> Components | None:
    """The components that give the smallest block, or None if it is smallest without any.

    `rate` is the bits a sample that prediction alone would need, or 0 if that was not measured.
    """
    # The first band has none before it, so its neighbour says more about its noise.
    noise = np.minimum(statistics.noise, 4 * np.r_[statistics.noise[1:], statistics.noise[-1]])
    share = np.interp(rate, _SMOOTH_RATES, _SMOOTH_SHARES) if statistics.is_smooth else _NOISY_SHARE
    tolerated = planes.steps * np.sqrt(noise + share**2)
    basis = _basis(planes, tolerated)
    count, dtype = len(basis), planes.flat.dtype
    shape, spectra = (count, *planes.shape[1:]), basis.spectra(np.dtype(np.float64))
    weighted = spectra.T / np.square(tolerated)
    gram = weighted @ spectra
    projection = np.linalg.solve(gram + 1e-9 * np.eye(count), weighted)
    scores, images = with_spare_lanes(shape, dtype)
    np.matmul(projection.astype(dtype), planes.rows, out=images.reshape(count, -1))
    wavelet.transform(scores, shape, inverse=False)
    model = Weights.zeros(count, count).model(np.ones(count), dtype)
    events, ends = list_events(model, folded(shape), scores, NO_MASK, [range(count)], _DEAD_ZONE)
    rows = images.reshape(count, -1)
    sizes = np.minimum(np.abs(rows[:, :: odd_stride(planes.area, _COVARIANCE_PIXELS)]), 4).mean(1)
    basis_bits = 0.8 * (np.log2(1 + 2 * np.abs(basis.whole)) + 1).sum(1)
    bits = _SCORE_COST * entropy(sizes) * planes.area + basis_bits
    wavelet.transform(scores, shape, inverse=True)
    count, left = _best_count(planes, spectra.astype(dtype), rows, bits, chain)
    kept = Basis(basis.whole[:count], basis.exponents[:count])
    return Components(kept, scores, events[: ends[count]], left) if count else None


def _basis(planes: Planes, tolerated: Numbers) -> Basis:
    """All the components that could be of use, scaled so that a score's quantiser step is 1.

    Each band is first divided by its `tolerated` error, so noisy bands count for less.
    """
    covariance = _covariance(planes) / np.outer(tolerated, tolerated)
    variances, axes = _leading_axes(covariance, _COUNTS[-1])
    count = max(np.count_nonzero(variances > _FAINTEST), 1)
    variances, axes = np.maximum(variances[:count], 1e-9), axes[:count]
    # A spectrum's precision is paid for once, and pays back at every pixel.
    units = np.sqrt(12 / planes.area / variances)
    units = np.minimum(units, 0.5 / len(covariance) ** 0.5) * _SPACING * np.median(tolerated)
    exponents = np.rint(np.log2(units)).astype(np.int32)
    whole = np.rint(np.ldexp(axes * tolerated * _SPACING, -exponents[:, None]))
    return Basis(whole.astype(np.int64), exponents.astype(np.int64))


def _covariance(planes: Planes) -> Numbers:
    """(bands, bands), from some of the pixels."""
    sample, pixels = _some_pixels(planes.rows, _COVARIANCE_PIXELS)
    products = np.empty((len(sample), len(sample)))
    sum_products(sample, len(sample), products)
    return products / pixels


def _some_pixels(rows: Numbers, most: int) -> tuple[Numbers, int]:
    """Evenly spread columns of (planes, area), zero-padded to whole lanes, and their count."""
    columns = rows[:, :: math.ceil(rows.shape[1] / most) | 1]  # odd, to reach all the columns
    count = columns.shape[1]
    sample = aligned_empty((len(rows), math.ceil(count / LANES) * LANES), rows.dtype)
    sample[:, :count], sample[:, count:] = columns, 0
    return sample, count


def _leading_axes(covariance: Numbers, most: int) -> tuple[Numbers, Numbers]:
    """The `most` largest variances, in falling order, and their (count, bands) axes.

    With many bands, two rounds of subspace iteration are good enough, and far quicker than a full
    decomposition.
    """
    bands = len(covariance)
    space = np.eye(bands)
    if bands > 2 * most:
        space = covariance[:, np.linspace(0, bands - 1, most + 4).astype(np.intp)]
        space = np.linalg.qr(covariance @ np.linalg.qr(space).Q).Q
    variances, axes = np.linalg.eigh(space.T @ covariance @ space)
    return variances[::-1][:most], (space @ axes).T[::-1][:most]


def _best_count(
    planes: Planes, spectra: Numbers, scores: Numbers, bits: Numbers, chain: int
) -> tuple[int, float]:
    """Test more and more components on some of the pixels, until the total size starts to rise.

    Return the best number, and the bits a sample that the bands still need with it.
    """
    bands = planes.shape[0]
    pixels = max(_TESTED_PIXELS, _TESTED_SAMPLES // bands)
    stride = math.ceil(planes.area / pixels) | 1  # odd, to reach all the columns
    scores = np.ascontiguousarray(scores[:, ::stride])
    flat, left = with_spare_lanes((bands, scores.shape[1]), scores.dtype)
    left[...] = planes.rows[:, ::stride]
    sample = Planes((bands, 1, scores.shape[1]), flat, planes.steps, NO_MASK)
    best, least, done = (0, np.inf), np.inf, 0
    for count in sorted({min(count, len(scores)) for count in _COUNTS}):
        left -= spectra[:, done:count] @ scores[done:count]
        fit, done = fit_mixing(sample, left.shape[1], 0.0, chain, 2, planes.area), count
        rate = float(entropy(fit.sizes).mean())
        total = bits[:count].sum() + rate * bands * planes.area
        if total < least:
            best, least = (count, rate), total
        elif total > 1.02 * least and count > 2:
            break
    return best

"""Choosing a block's principal components, and coding their scores through the wavelet."""

import math
from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.syntax import NO_MASK, Basis, Weights, folded
from pcacompress.bounded.encoder.least_squares import sum_products
from pcacompress.bounded.encoder.mixing import fit_mixing
from pcacompress.bounded.encoder.planes import Planes, entropy
from pcacompress.bounded.encoder.planning import Outlook
from pcacompress.bounded.prediction import Numbers, wavelet
from pcacompress.bounded.prediction.scan import list_events
from pcacompress.bounded.prediction.workspace import aligned_empty, with_spare_lanes
from pcacompress.entropy.ans import Words
from pcacompress.system.lanes import LANES

_STUDIED_PIXELS, _TRIAL_PIXELS = 5000, 700
_COUNTS = 0, 2, 4, 8, 13, 20, 32
_SMOOTH_SHARE, _NOISY_SHARE = 0.55, 0.3
"""A band's error need not fall much below this share of its step, nor below its own noise."""
_SPACING = 3.1
"""A score's step, in units of that error."""
_FAINTEST = 0.02
"""The least variance, in the same units, at which a component is tried."""
_DEAD_ZONE = 0.3
_CAUTION = 1.7
"""A score's bits count this many times, as the trial does not see what stencils would save."""


@dataclass(frozen=True)
class Components:
    basis: Basis
    scores: Numbers
    """As a decoder will have them: flat planes with spare lanes."""
    events: Words
    left: float
    """About how many bits a sample they leave."""


def choose_components(planes: Planes, outlook: Outlook, chain: int) -> Components | None:
    """Those that leave the fewest bits in all, unless none do."""
    # The first band has none before it, so its neighbour says more about its noise.
    noise = np.minimum(outlook.noise, 4 * np.r_[outlook.noise[1:], outlook.noise[-1]])
    share = _SMOOTH_SHARE if outlook.is_smooth else _NOISY_SHARE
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
    sizes = np.minimum(np.abs(rows[:, :: planes.area // _STUDIED_PIXELS | 1]), 4).mean(1)
    bits = (
        _CAUTION * entropy(sizes) * planes.area
        + (np.log2(1 + 2 * np.abs(basis.whole)) + 1).sum(1) * 0.8
    )
    wavelet.transform(scores, shape, inverse=True)
    count, left = _best_count(planes, spectra.astype(dtype), rows, bits, chain)
    kept = Basis(basis.whole[:count], basis.exponents[:count])
    return Components(kept, scores, events[: ends[count]], left) if count else None


def _basis(planes: Planes, tolerated: Numbers) -> Basis:
    """As many components as could be of use, in whole numbers. A score of 1 is a step."""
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
    sample, pixels = _some_pixels(planes.rows, _STUDIED_PIXELS)
    products = np.empty((len(sample), len(sample)))
    sum_products(sample, len(sample), products)
    return products / pixels


def _some_pixels(rows: Numbers, most: int) -> tuple[Numbers, int]:
    """Evenly spread columns of (planes, area), padded with zeros to whole lanes, and their count."""
    some = rows[:, :: math.ceil(rows.shape[1] / most) | 1]
    count = some.shape[1]
    sample = aligned_empty((len(rows), math.ceil(count / LANES) * LANES), rows.dtype)
    sample[:, :count], sample[:, count:] = some, 0
    return sample, count


def _leading_axes(covariance: Numbers, most: int) -> tuple[Numbers, Numbers]:
    """Falling variances and their (count, bands) axes. With many bands, two rounds of subspace
    iteration are good enough, and far quicker than a full decomposition."""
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
    """Try rising numbers of components on some of the pixels, until the bits have turned.

    Return the best number, and the bits a sample that it leaves.
    """
    bands = planes.shape[0]
    stride = -(-planes.area // max(_TRIAL_PIXELS, 50_000 // bands)) | 1
    scores = np.ascontiguousarray(scores[:, ::stride])
    flat, left = with_spare_lanes((bands, scores.shape[1]), scores.dtype)
    left[...] = planes.rows[:, ::stride]
    trial = Planes((bands, 1, scores.shape[1]), flat, planes.steps, NO_MASK)
    best, least, done = (0, np.inf), np.inf, 0
    for count in sorted({min(count, len(scores)) for count in _COUNTS}):
        left -= spectra[:, done:count] @ scores[done:count]
        found, done = fit_mixing(trial, left.shape[1], 0.0, chain, 2, planes.area), count
        rate = float(entropy(found.sizes).mean())
        total = bits[:count].sum() + rate * bands * planes.area
        if total < least:
            best, least = (count, rate), total
        elif total > 1.02 * least and count > 2:
            break
    return best

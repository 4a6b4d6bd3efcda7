"""Fitting the weights by which bands are predicted from earlier planes."""

import numpy as np

from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.bounded.prediction.stages import Indices
from pcacompress.samples.ranges import draw_places

_STUDIED_BANDS = 32
_LEAST_LEAN = 0.3
_COARSENESS = 0.8
"""Of a weight's step, beside the one at which a bit of weight buys a bit of symbols."""


class Probe:
    """Seeded places in a block's planes, at which to see what their pyramids will not predict."""

    def __init__(self, bands: Numbers, count: int) -> None:
        _, height, width = bands.shape
        rows, columns = draw_places((height, width), count)
        self._places, self._trust = rows * width + columns, np.ones(1)
        either = rows | columns | 1 << 5
        stride = either & -either  # that of the level which the place is coded in
        self._around = [
            _mirrored(rows + down * stride, height) * width
            + _mirrored(columns + across * stride, width)
            for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0))
        ]
        self._lean = 0.0
        some = bands[:: max(len(bands) // _STUDIED_BANDS, 1)]
        here, around = self.innovations(some), self._means(some.reshape(len(some), -1))
        covariance = here @ here.T / here.shape[1]
        inverse = np.linalg.inv(covariance + np.diag(1e-9 * covariance.diagonal() + 0.1))
        # What the other bands leave of a sample, and how much of that its neighbours have too.
        own, theirs = inverse @ here, inverse @ around
        lean = np.median(np.vecdot(own, theirs) / (np.vecdot(theirs, theirs) + 1e-30))
        self._lean = min(lean, 1) if lean > _LEAST_LEAN else 0
        if len(bands) >= _STUDIED_BANDS:
            self._trust = _trust(np.vecdot(here.T, own.T))

    def _means(self, flat: Numbers) -> Numbers:
        return np.asarray(sum(flat.take(places, 1) for places in self._around) / 4)

    def innovations(self, planes: Numbers) -> Numbers:
        """(planes, places) in float64."""
        flat = planes.reshape(len(planes), -1)
        found = flat.take(self._places, 1)
        if self._lean:
            found -= self._means(flat) * float(self._lean)
        return np.asarray(np.multiply(found, self._trust, dtype=np.float64))


def _mirrored(places: Numbers, size: int) -> Numbers:
    return np.asarray(np.abs(size - 1 - np.abs(size - 1 - places)) % size)


def _trust(oddness: Numbers) -> Numbers:
    """(places,) less for those whose spectra are odd, by their squared Mahalanobis distances. Bits
    grow only as the logarithm of an error, so least squares would serve them too well."""
    oddness = (oddness + 1e-9) / (oddness.mean() + 1e-9)
    trust = (oddness + 0.3) ** -0.6
    return np.asarray(trust / np.sqrt(np.mean(trust**2 * oddness)))


def strength_exponents(innovations: Numbers) -> Numbers:
    """(planes,) the power of two nearest to each one's root mean square."""
    power = np.vecdot(innovations, innovations) / innovations.shape[1]
    return np.asarray(np.rint(np.log2(power + 1) / 2), np.int64)


def regress(
    wanted: Numbers,
    known: Numbers,
    references: Indices,
    strengths: Numbers,
    steps: Numbers,
    area: int,
) -> tuple[Numbers, Numbers]:
    """Whole-number weights (n, references) and an exponent (n,) for each of n wanted planes.

    `wanted` and `known` are innovations, and `strengths` the exponents of the known planes. A
    weight's precision is paid for once, and pays back on each of the plane's `area` samples.
    """
    used, columns = np.unique(references, return_inverse=True)
    columns, count = columns.reshape(references.shape), wanted.shape[1]
    sources = np.ldexp(known[used], -strengths[used, None].astype(np.int32))
    gram = (sources @ sources.T)[columns[:, :, None], columns[:, None]]
    overlap = np.take_along_axis(wanted @ sources.T, columns, 1)
    gram += np.eye(references.shape[1]) * 1e-10 * (count + gram)
    weights = np.linalg.solve(gram, overlap[..., None])[..., 0]
    total = np.vecdot(wanted, wanted)
    left = np.maximum(total - np.vecdot(weights, overlap), 0)
    noise = left / count + np.square(steps / 4)
    exponents = np.rint(np.log2(weight_step(noise, area))).astype(np.int32)
    whole = np.rint(np.ldexp(weights, -exponents[:, None])).clip(-(2**40), 2**40)
    by_chance = left * (1 + 3 * references.shape[1] / count) >= total
    return np.where(by_chance[:, None], 0, whole).astype(np.int64), exponents


def weight_step(noise: Numbers, area: int) -> Numbers:
    """For the weight of a plane of unit strength, in a prediction that leaves this variance."""
    return np.asarray(_COARSENESS * np.sqrt(12 * noise / area))


def weight_bits(weights: Numbers) -> float:
    """About what whole-number weights take."""
    return float(np.log2(1 + 2 * np.abs(weights)).sum() + 1.5 * np.count_nonzero(weights))

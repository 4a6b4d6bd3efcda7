"""Fitting one phase's predictor to a sample of it, by weighted least squares."""

import math
from functools import lru_cache

import numpy as np

from pcacompress.bounded.prediction.lattice import MARGIN, Numbers
from pcacompress.bounded.prediction.predictor import (
    BIAS_UNIT,
    CUES,
    PAIRS,
    PLANE_CUE,
    WEIGHT_UNIT,
    Known,
    Predictor,
    busyness,
    expected_error,
    to_codes,
)
from pcacompress.samples.layout import Mask
from pcacompress.samples.ranges import draw_places

SAMPLES = 300, 5000
"""A phase is fitted to one sample in SHARE, within these limits."""
SHARE = 24
_BUSY_FROM, _BUSY_WEIGHT = 1000, 0.3
"""A second set of weights pays only with this many samples to fit it to, and where the nearest
pairs have this weight: noise has little."""
_CHANCE = 3
"""Weights must explain this many times what they would by chance."""
_LEAST_ERROR = 0.05
"""In steps. No sample counts for more than one with this expected error does."""
_LEAST_SHARE = 0.03
_LARGEST_WEIGHT = 4 * WEIGHT_UNIT


class _Sample:
    """Some of a phase's real samples, as `Places`."""

    def __init__(self, shape: tuple[int, ...], padded: tuple[int, ...]) -> None:
        count = min(max(math.prod(shape) // SHARE, SAMPLES[0]), SAMPLES[1])
        self.indices = self._planes, rows, columns = draw_places(shape, count)
        self._in_plane = (rows + MARGIN) * padded[2] + columns + MARGIN
        self._flat = self._planes * (padded[1] * padded[2]) + self._in_plane

    def __call__(self, numbers: Numbers) -> Numbers:
        if numbers.shape[1] == 1:
            return numbers.take(self._planes)
        return numbers.take(self._in_plane if len(numbers) == 1 else self._flat)


_sample = lru_cache(64)(_Sample)


def fit_predictor(known: Known, targets: Numbers, free: Mask | None, like: Predictor) -> Predictor:
    """For a phase's true values, of which the `free` ones may come back as anything.

    The predictor of the phase before, `like`, says how far to trust each sample.
    """
    at = _sample(targets.shape, known.values.padded)
    steps, cues = at(known.steps), np.zeros((CUES, len(at.indices[0])), np.float32)
    for index in range(CUES - (known.guide is None)):
        if index != PLANE_CUE or len(targets) > 1:  # one plane's mean is the constant again
            cues[index] = known.cue(index, at)
    terms = np.empty((1 + 2 * PAIRS, len(steps)))
    terms[0] = steps
    for tap in range(PAIRS):
        terms[1 + tap] = known.pair(tap, at)
    # Differences from the first pair are less alike than the pairs, so they round with less harm.
    terms[2 : 1 + PAIRS] -= terms[1]
    calm = terms[: 1 + PAIRS]
    calm /= steps
    wanted = np.divide(targets[at.indices], steps, dtype=np.float64)
    counted = 1 if free is None else ~free[at.indices]
    spread = expected_error(like.cues, cues.__getitem__, wanted.shape) + cues[3] / 32 + 0.2
    weights = _regress(calm, wanted, counted / np.square(spread, dtype=np.float64))
    missed = np.abs(wanted - weights @ calm) * counted
    codes, knee = to_codes(_fit_cues(cues, np.rint(missed), spread - 0.2 + _LEAST_ERROR)), 0
    if len(wanted) >= _BUSY_FROM and weights[1] > _BUSY_WEIGHT:
        expected = expected_error(codes, cues.__getitem__, wanted.shape)
        (knee,) = to_codes(expected.mean(keepdims=True))
        np.multiply(calm[1:], busyness(expected, knee), out=terms[1 + PAIRS :])
        # Bits grow as the logarithm of an error, so a sample that is far out counts for less.
        spread = expected.astype(np.float64) + _LEAST_ERROR
        weights = _regress(terms, wanted, counted / (spread * (spread + 0.5 * missed)))
    whole = np.zeros((2, PAIRS), int)
    whole.flat[: len(weights) - 1] = np.rint(weights[1:] * WEIGHT_UNIT)
    whole[:, 0] -= whole[:, 1:].sum(1)
    usual, extra = map(tuple, whole.tolist())
    return Predictor(usual, extra, round(weights[0] * BIAS_UNIT), tuple(codes), knee * any(extra))


def _normal_equations(terms: Numbers, wanted: Numbers, trust: Numbers) -> tuple[Numbers, Numbers]:
    trusted = terms * trust
    gram = trusted @ terms.T
    gram.flat[:: len(gram) + 1] += 1e-11 * gram.diagonal() + 1e-30
    return gram, trusted @ wanted


def _fit_cues(cues: Numbers, magnitudes: Numbers, spread: Numbers) -> Numbers:
    """Weights, none negative, for which the cues add up to about the magnitudes."""
    trust = 1 / np.square(spread, dtype=np.float64)
    gram, overlap = _normal_equations(cues.astype(np.float64), magnitudes, trust)
    weights, kept = np.zeros(CUES), overlap > 0
    while kept.any():
        found = np.linalg.solve(gram[kept][:, kept], overlap[kept])
        # A cue that adds next to nothing is not worth the decoder's time.
        shares = found * gram[0, kept] / overlap[0]
        if shares.min() > _LEAST_SHARE:
            weights[kept] = found
            break
        kept[kept] = shares > min(_LEAST_SHARE, max(shares.min(), 0))
    return weights


def _regress(terms: Numbers, wanted: Numbers, trust: Numbers) -> Numbers:
    """Weights for as many of the first terms as explain enough, all but the bias rounded."""
    gram, overlap = _normal_equations(terms, wanted, trust)
    total = trust @ np.square(wanted)
    # With the terms made orthogonal in turn, each one's share of the fit is its own square.
    whitening = np.linalg.inv(np.linalg.cholesky(gram))
    shares = whitening @ overlap
    left = np.maximum(total - np.square(shares).cumsum(), 1e-10 * total)
    count = 1 + int((left * (1 + _CHANCE / len(wanted) * np.arange(len(left)))).argmin())
    exact = shares[:count] @ whitening[:count]
    weights = np.rint(exact * WEIGHT_UNIT).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT) / WEIGHT_UNIT
    weights[0] = exact[0] + gram[0, 1:] @ (exact - weights)[1:] / gram[0, 0]
    return np.asarray(weights)

"""Round the factors to small integers, adding only a little to the error of dropping components.

Rounding a coefficient to a step d adds d^2 / 12 to the picture's squared error. An error in vector
i of U_k is multiplied by the singular value s_i, so a step of d / s_i there adds the same.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.pca.solvers import Matrix
from pcacompress.rows.analysis import Analysis
from pcacompress.rows.factors import Factors, measure, read_factors
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import Precision

Arrays = dict[str, NDArray[Any]]

# The squared error that rounding adds, as a share of that from dropping components: the aim (0.12
# dB), and the most that is accepted (0.13 dB).
_NOISE_SHARE = 0.028
_MOST_NOISE_SHARE = 0.030
_UNCHECKED_PSNR = 60  # beyond this, rounding to whole pixels makes the share erratic
_CHECKED_PIXELS = 1 << 17  # about how many pixels the added error is measured on
_MOST_TRIES = 12
# At this d, in pixel steps, an error of half a pixel step is eight standard deviations out, so full
# rank gives the pixels back exactly.
_LOSSLESS_STEP = 0.15
# Deflate spends over a bit more on a number in int16 than in int8, which is the cost of a step this
# many times finer. So it pays to coarsen the widest vectors until they fit in int8, as long as the
# others need refining by no more than this to make up for it.
_INT8_PRICE = 2.5


def quantise(
    analysis: Analysis, colour: Pixels, precision: Precision, coarseness: float = 1
) -> Arrays:
    """Make the archive's arrays from an analysis of the (H, W, C) pixels `colour`.

    `coarseness` multiplies the step, to meet a target that lies between two ranks.
    """
    factors = analysis.factors
    arrangement = analysis.factors.arrangement
    if precision == "float32":
        return _unquantised(factors)
    layout, (_, features, samples) = arrangement.layout, arrangement.shape
    count = sum(factors.ranks) * (features + samples) + factors.mean.size
    step = math.sqrt(12 * _NOISE_SHARE * analysis.dropped_energy / count)
    step = max(step, _LOSSLESS_STEP * factors.pixel_step / analysis.gains[1])
    # Clipping and small pictures make the real error differ from the formula, so check it on some
    # rows.
    pixels = layout.height * layout.width * math.ceil(layout.channels / 3)
    stride = max(1, pixels // _CHECKED_PIXELS) | 1  # `| 1` makes it odd, to avoid patterns
    ideal = measure(factors, colour, stride).squared_error
    for _ in range(_MOST_TRIES):
        arrays = _quantised(analysis, step)
        real = measure(read_factors(arrays.__getitem__, arrangement), colour, stride)
        added = real.squared_error - ideal
        if added <= _MOST_NOISE_SHARE * ideal:
            break
        if ideal and real.psnr(layout.percentile_span) > _UNCHECKED_PSNR:
            break
        step *= max(0.5, math.sqrt(_NOISE_SHARE * ideal / added))
    return arrays if coarseness == 1 else _quantised(analysis, step * coarseness)


def _quantised(analysis: Analysis, step: float) -> Arrays:
    factors = analysis.factors
    least_gain = analysis.gains[0]
    count, features, samples = factors.arrangement.shape
    # The lower limit keeps a very weak vector from being rounded into a wholly different one.
    gains = np.maximum(np.sqrt(analysis.energies)[..., None], step * math.sqrt(features))
    gains = gains[factors.kept] / least_gain
    # A power of two, so that a mean that is a whole number stays one.
    mean_step = 2.0 ** math.floor(math.log2(step * least_gain / math.sqrt(samples)))
    basis, coefficients = _kept_vectors(factors)
    return _named(
        factors,
        U_k=_integers(basis, _steps(_extents(basis) * gains, step) / gains),
        coefficients=_integers(coefficients, _steps(_extents(coefficients), step)),
        mean=_integers(factors.mean, np.full((count, 1), mean_step)),
    )


def _kept_vectors(factors: Factors) -> tuple[Matrix, Matrix]:
    """The rows of `basis` and of `coefficients` that are within their matrix's rank."""
    return factors.basis[factors.kept], factors.coefficients[factors.kept]


def _extents(vectors: Matrix) -> Matrix:
    """The largest magnitude in each vector, as a column."""
    extents: Matrix = np.maximum(vectors.max(axis=-1), -vectors.min(axis=-1))[..., None]
    return extents


def _steps(extents: Matrix, step: float) -> Matrix:
    """A step for each vector. Together they add as much error as `step` would.

    If it pays, the widest vectors get coarser steps that fit them in int8, and the rest finer ones.
    """
    least = extents / np.iinfo(np.int8).max
    fine = step * np.geomspace(1, 1 / _INT8_PRICE, 128)
    noise = np.square(np.maximum(least.reshape(-1, 1), fine)).mean(axis=0)
    affordable = fine[noise <= step**2 * (1 + 1e-9)]
    return np.maximum(least, affordable[0]) if affordable.size else np.full_like(extents, step)


def _integers(vectors: Matrix, steps: Matrix) -> tuple[NDArray[Any], Matrix]:
    """Round the vectors to their steps.

    Returns them in the narrowest integer type, and the steps.
    """
    fraction, exponent = np.frexp(steps)
    scale = np.ldexp(np.ceil(fraction * 512) / 512, exponent)  # few digits, so that it compresses
    levels = vectors / scale
    np.rint(levels, out=levels)
    lowest = -1 - int(_extents(levels).max())  # negative, so that the type is a signed one
    return levels.astype(np.min_scalar_type(lowest)), scale


def _unquantised(factors: Factors) -> Arrays:
    def floats(vectors: Matrix) -> tuple[NDArray[Any], Matrix]:
        extents = _extents(vectors)
        # Scales are 1, unless the data is float64 and beyond the reach of float32.
        scale = np.where((extents == 0) | ((extents > 1e-30) & (extents < 1e30)), 1.0, extents)
        return (vectors / scale).astype(np.float32), scale

    basis, coefficients = map(floats, _kept_vectors(factors))
    return _named(factors, U_k=basis, coefficients=coefficients, mean=floats(factors.mean))


def _named(factors: Factors, **pairs: tuple[NDArray[Any], Matrix]) -> Arrays:
    """Name each array and its scales. A matrix of lower rank than the rest is padded with zeros."""

    def by_matrix(vectors: NDArray[Any]) -> NDArray[Any]:
        rows = np.zeros((*factors.kept.shape, vectors.shape[1]), vectors.dtype)
        rows[factors.kept] = vectors
        return rows

    arrays: Arrays = {}
    for name, pair in pairs.items():
        arrays[name], arrays[f"{name}_scale"] = pair if name == "mean" else map(by_matrix, pair)
    layout, block = factors.arrangement.layout, factors.arrangement.block
    if layout.dtype.kind == "f":
        arrays["pixel_step"] = np.array(factors.pixel_step)
    if block:  # Add the grid for people who read the archive with NumPy, and do not see its header.
        arrays["grid"] = np.array([layout.height, layout.width, block], np.int64)
    return arrays

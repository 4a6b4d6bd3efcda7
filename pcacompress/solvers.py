"""Four routes to the leading principal axes of a matrix whose rows are samples.

Each takes an (n, d) float matrix, centred already if it is to be, and returns a (d, k) matrix
with orthonormal columns, whatever the rank of the data.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.options import Solver
from pcacompress.threads import strips

Matrix = NDArray[np.floating[Any]]

_SEED = 0
_SPARE_VECTORS = 8  # Krylov vectors beyond k, so that the k-th converges about as fast as the rest
_FIRST_TRIAL = 16


def choose_solver(solver: Solver, shape: tuple[int, ...], k: int, tolerance: float) -> Solver:
    """Resolve "auto" to the quickest solver for this shape and k."""
    if solver != "auto":
        return solver
    # Krylov wins while its whole basis is a fraction of the short side. It needs about three
    # blocks to meet a tolerance, and about ten to reach rounding error.
    if (k + _SPARE_VECTORS) * (6 if tolerance else 30) <= min(shape):
        return "krylov"
    return "covariance" if shape[1] <= shape[0] else "gram"


def trial_counts(solver: Solver, shape: tuple[int, ...], tolerance: float) -> Iterator[int]:
    """Growing component counts to try when k is not known ahead, ending with all of them."""
    k = _FIRST_TRIAL
    while k < min(shape) and choose_solver(solver, shape, k, tolerance) == "krylov":
        yield k
        k *= 4
    yield min(shape)


def principal_axes(data: Matrix, k: int, solver: Solver, energy: float, tolerance: float) -> Matrix:
    """The k leading axes. `energy` is the sum of the squares of `data`."""
    wide = data.shape[0] < data.shape[1]
    match choose_solver(solver, data.shape, k, tolerance):
        case "covariance":
            return _covariance(data, k)
        case "gram":
            return _orthonormal(data.T @ _covariance(data.T, k))
        case "svd":
            axes: Matrix = np.linalg.svd(data, full_matrices=False).Vh[:k].T
            return axes
        case _ if wide:
            return _orthonormal(data.T @ _krylov(data.T, k, energy, tolerance))
        case _:
            return _krylov(data, k, energy, tolerance)


def _covariance(data: Matrix, k: int) -> Matrix:
    """Eigenvectors of data^T data. Squaring halves the digits, so it is formed in float64."""
    scatter = np.zeros((data.shape[1], data.shape[1]))
    for rows in strips(len(data), data.shape[1], 1 << 24):
        part = data[rows].astype(np.float64, copy=False)
        scatter += part.T @ part
    axes: Matrix = np.linalg.eigh(scatter).eigenvectors[:, ::-1][:, :k].astype(data.dtype)
    return axes


def _krylov(data: Matrix, k: int, energy: float, tolerance: float) -> Matrix:
    """Block Lanczos on data^T data from a seeded random start, for data with d <= n.

    A block is never narrower than k: a narrower one misses copies of a repeated singular
    value, and converges without a sign of it.
    """
    samples, features = data.shape
    random = np.random.default_rng(_SEED)
    width = min(k + _SPARE_VECTORS, features)
    rounding = 16 * float(np.finfo(data.dtype).eps)
    fresh = data.T @ _noise(random, (samples, width), data)
    basis = np.empty((features, 0), data.dtype)
    projected = np.empty((0, 0))  # basis^T data^T data basis; eigh reads the lower triangle only
    while True:
        block = _next_block(basis, fresh[:, : features - basis.shape[1]], random)
        basis = np.hstack([basis, block])
        image = data.T @ (data @ block)
        overlap = basis.T @ image
        projected = np.vstack([np.pad(projected, [(0, 0), (0, block.shape[1])]), overlap.T])
        values, vectors = np.linalg.eigh(projected)
        values, vectors = values[::-1][:k], vectors[:, ::-1][:, :k].astype(data.dtype)
        fresh = image - basis @ overlap
        residuals = np.linalg.norm(fresh @ vectors[-block.shape[1] :].astype(np.float64), axis=0)
        unsettled = residuals > rounding * abs(values[0])
        # residual^2 / value estimates the energy that an axis has yet to gain.
        missing = np.sum(residuals[unsettled] ** 2 / np.maximum(values, residuals)[unsettled])
        if basis.shape[1] == features or missing <= tolerance * max(energy - values.sum(), 0):
            axes: Matrix = basis @ vectors
            return axes


def _next_block(basis: Matrix, fresh: Matrix, random: np.random.Generator) -> Matrix:
    """Orthonormal columns, orthogonal to `basis`, that span `fresh`."""
    # Noise at the level of rounding supplies new directions once the data has run out of them.
    sizes = np.abs(fresh).max(axis=0)
    block: Matrix = fresh / np.where(sizes > 0, sizes, 1)
    block += _noise(random, block.shape, block) * (4 * np.finfo(block.dtype).eps)
    for _ in range(2):
        block = _orthonormal(block - basis @ (basis.T @ block))
    return block


def _noise(random: np.random.Generator, shape: tuple[int, ...], like: Matrix) -> Matrix:
    return (random.random(shape, np.float32) - np.float32(0.5)).astype(like.dtype, copy=False)


def _orthonormal(columns: Matrix) -> Matrix:
    """Gram-Schmidt on the columns, in order. Dependent ones get some orthogonal direction."""
    precise = columns.astype(np.float64, copy=False)
    gram = precise.T @ precise
    lengths = np.sqrt(gram.diagonal())
    # Cholesky QR is several times faster than Householder's, but squares the condition number.
    worst_condition = 32 * np.finfo(columns.dtype).eps / np.finfo(np.float64).eps
    try:
        inverse = np.linalg.inv(np.linalg.cholesky(gram))
        sound = np.square(inverse * lengths).sum(axis=1).max() < worst_condition
    except np.linalg.LinAlgError:
        sound = False
    result: Matrix = precise @ inverse.T if sound else np.linalg.qr(precise).Q
    return result.astype(columns.dtype, copy=False)

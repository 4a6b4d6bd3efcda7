"""Four routes to the leading principal axes of a matrix whose rows are samples.

The data is an (n, d) float matrix, centred already if it is to be. The axes are the columns of a
(d, k) matrix, and are orthonormal whatever the rank of the data.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.settings.options import Solver
from pcacompress.system.helpers import kept_threads
from pcacompress.system.threads import map_threads, serial_blas, strips, thread_count

Matrix = NDArray[np.floating[Any]]

_SEED = 0
_SPARE_VECTORS = 8  # Krylov vectors beyond k, so that the k-th converges about as fast as the rest
_FIRST_TRIAL = 24
_FEWEST_BLOCKS = 3  # a rate needs two gains, and the first block's is the whole start
_ROUNDING = 16  # a residual of this many epsilons, beside the largest eigenvalue, is rounding
_SHARED_PRODUCT = 1 << 24  # fewer multiplications are over before a thread has started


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
        k *= 2
    yield min(shape)


def principal_axes(
    data: Matrix, k: int, solver: Solver, energy: float, tolerance: float
) -> tuple[Matrix, Matrix]:
    """The k leading axes (d, k) and their scores (n, k). `energy` is the data's sum of squares."""
    match choose_solver(solver, data.shape, k, tolerance):
        case "covariance":
            axes = _covariance(data, k)
        case "gram":
            axes = _orthonormal(data.T @ _covariance(data.T, k))
        case "svd":
            axes = np.linalg.svd(data, full_matrices=False).Vh[:k].T
        case _:
            with serial_blas, kept_threads():
                return _krylov(data, k, energy, tolerance)
    return axes, data @ axes


def scatter_matrix(data: Matrix) -> NDArray[np.float64]:
    """data^T data. Squaring halves the digits, so it is formed in float64."""
    scatter = np.zeros((data.shape[1], data.shape[1]))
    for rows in strips(len(data), data.shape[1], 1 << 24):
        part = data[rows].astype(np.float64, copy=False)
        scatter += part.T @ part
    return scatter


def _covariance(data: Matrix, k: int) -> Matrix:
    vectors = np.linalg.eigh(scatter_matrix(data)).eigenvectors
    axes: Matrix = vectors[:, ::-1][:, :k].astype(data.dtype)
    return axes


def _krylov(data: Matrix, k: int, energy: float, tolerance: float) -> tuple[Matrix, Matrix]:
    """Block Lanczos on data^T data from a seeded random start: axes and scores.

    A block is never narrower than k: a narrower one misses copies of a repeated singular
    value, and converges without a sign of it.
    """
    samples, features = data.shape
    random = np.random.default_rng(_SEED)
    width = min(k + _SPARE_VECTORS, features)
    fresh = _product(data.T, _noise(random, (samples, width), data))
    basis, scores = np.empty((features, 0), data.dtype), np.empty((samples, 0), data.dtype)
    scatter = np.empty((0, 0))  # scores^T scores, of which eigh reads the lower triangle only
    kept = [0.0]
    while True:
        block = _next_block(basis, fresh[:, : features - basis.shape[1]], random)
        latest = _product(data, block)
        basis, scores = np.hstack([basis, block]), np.hstack([scores, latest])
        scatter = np.pad(scatter, (0, block.shape[1]))
        scatter[-block.shape[1] :] = _product(scores.T, latest).T
        is_whole = basis.shape[1] == features
        if is_early := len(kept) < _FEWEST_BLOCKS and not is_whole:
            values = np.linalg.eigvalsh(scatter)
        else:
            values, vectors = np.linalg.eigh(scatter)
            vectors = np.ascontiguousarray(vectors[:, : -k - 1 : -1], data.dtype)
        kept.append(values[-k:].sum())
        if is_whole or (not is_early and _still_to_gain(kept) < tolerance * (energy - kept[-1])):
            break
        fresh = _product(data.T, latest)
        if not is_early:
            _project_out(basis, fresh)
            residuals = _product(fresh, vectors[-block.shape[1] :]) / (values[-1] or 1)
            if np.linalg.norm(residuals, axis=0).max() <= _ROUNDING * np.finfo(data.dtype).eps:
                break
    return _product(basis, vectors), _product(scores, vectors)


def _still_to_gain(kept: list[float]) -> float:
    """What further blocks would add to the energy kept, if their gains go on shrinking alike."""
    before, last = kept[-2] - kept[-3], max(kept[-1] - kept[-2], 0)
    return last * last / (before - last) if before > last else last


def _product(data: Matrix, block: Matrix) -> Matrix:
    """`data @ block` on our threads. BLAS's own keep spinning afterwards and starve the rest."""
    if data.size * block.shape[1] < _SHARED_PRODUCT:
        return data @ block
    result = np.empty((len(data), block.shape[1]), data.dtype)
    parts = strips(len(data), 1, -(-len(data) // (2 * thread_count())))
    map_threads(lambda rows: np.matmul(data[rows], block, out=result[rows]), parts)
    return result


def _project_out(basis: Matrix, block: Matrix) -> float:
    """Take the span of `basis` out of `block`, in place, and give the sum of squares taken."""
    overlap = _product(basis.T, block)
    block -= _product(basis, overlap)
    return float(np.square(overlap, dtype=np.float64).sum())


def _next_block(basis: Matrix, fresh: Matrix, random: np.random.Generator) -> Matrix:
    """Orthonormal columns, orthogonal to `basis`, that span `fresh`."""
    # Noise at the level of rounding supplies new directions once the data has run out of them.
    sizes = np.abs(fresh).max(axis=0)
    block: Matrix = fresh / np.where(sizes > 0, sizes, 1)
    block += _noise(random, block.shape, block) * (4 * np.finfo(block.dtype).eps)
    _project_out(basis, block)
    block = _orthonormal(block)
    # That magnifies what rounding had left of the basis, but seldom enough to skew the block.
    is_skewed = _project_out(basis, block) > np.finfo(block.dtype).eps
    return _orthonormal(block) if is_skewed else block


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
    result: Matrix = _product(precise, inverse.T) if sound else np.linalg.qr(precise).Q
    return result.astype(columns.dtype, copy=False)

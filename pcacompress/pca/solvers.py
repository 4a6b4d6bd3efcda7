"""Four algorithms that find the leading principal axes of a matrix whose rows are samples.

"covariance" and "gram" take the eigenvectors of data^T data and of data data^T. "svd" is a full
singular value decomposition, and "krylov" is block Lanczos, which is quickest for a small k.

The data is an (n, d) float matrix, which the caller has centred if it wants that. The axes are the
columns of a (d, k) matrix, and are orthonormal whatever the rank of the data.
"""

import math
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
_FIRST_COUNT = 24  # how many components to compute first when k is not known
_FEWEST_BLOCKS = 3  # judging convergence takes the gains of two blocks after the first
# A residual of up to this many epsilons, relative to the largest eigenvalue, is only rounding
# error.
_ROUNDING = 16
_SHARED_PRODUCT = 1 << 24  # a product with fewer multiplications is not worth starting threads for


def choose_solver(solver: Solver, shape: tuple[int, ...], k: int, tolerance: float) -> Solver:
    """Resolve "auto" to the quickest solver for this shape and k."""
    if solver != "auto":
        return solver
    # Krylov wins while its whole basis is a fraction of the short side. It needs about three
    # blocks to meet a tolerance, and about ten to reach rounding error.
    if (k + _SPARE_VECTORS) * (6 if tolerance else 30) <= min(shape):
        return "krylov"
    return "covariance" if shape[1] <= shape[0] else "gram"


def growing_counts(solver: Solver, shape: tuple[int, ...], tolerance: float) -> Iterator[int]:
    """Yield growing numbers of components to try when k is not known. The last is all of them."""
    k = _FIRST_COUNT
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
    """Compute data^T data in float64, because squaring halves the number of correct digits."""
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
    """Find the axes and the scores by block Lanczos on data^T data, from a seeded random start.

    A block is never narrower than k. A narrower one would miss copies of a repeated singular value,
    and still appear to converge.
    """
    samples, features = data.shape
    random = np.random.default_rng(_SEED)
    width = min(k + _SPARE_VECTORS, features)
    fresh = _product(data.T, _noise(random, (samples, width), data))
    basis, scores = np.empty((features, 0), data.dtype), np.empty((samples, 0), data.dtype)
    scatter = np.empty((0, 0))  # scores^T scores, of which eigh reads the lower triangle only
    kept = [0.0]  # the energy of the best k axes after each block
    while True:
        block = _next_block(basis, fresh[:, : features - basis.shape[1]], random)
        latest = _product(data, block)
        basis, scores = np.hstack([basis, block]), np.hstack([scores, latest])
        scatter = np.pad(scatter, (0, block.shape[1]))
        scatter[-block.shape[1] :] = _product(scores.T, latest).T
        spans_everything = basis.shape[1] == features
        is_early = len(kept) < _FEWEST_BLOCKS and not spans_everything
        if is_early:
            values = np.linalg.eigvalsh(scatter)
        else:
            values, vectors = np.linalg.eigh(scatter)
            vectors = np.ascontiguousarray(vectors[:, : -k - 1 : -1], data.dtype)
        kept.append(values[-k:].sum())
        if spans_everything:
            break
        if not is_early and _still_to_gain(kept) < tolerance * (energy - kept[-1]):
            break
        fresh = _product(data.T, latest)
        if not is_early:
            _project_out(basis, fresh)
            largest = values[-1] or 1  # it is 0 only for data that is all zeros
            residuals = _product(fresh, vectors[-block.shape[1] :]) / largest
            if np.linalg.norm(residuals, axis=0).max() <= _ROUNDING * np.finfo(data.dtype).eps:
                break
    return _product(basis, vectors), _product(scores, vectors)


def _still_to_gain(kept: list[float]) -> float:
    """Estimate the energy that further blocks would add, if their gains shrink geometrically."""
    before = kept[-2] - kept[-3]
    last = max(kept[-1] - kept[-2], 0)
    return last * last / (before - last) if before > last else last


def _product(data: Matrix, block: Matrix) -> Matrix:
    """Compute `data @ block` on our threads. BLAS's own keep spinning and slow other work."""
    if data.size * block.shape[1] < _SHARED_PRODUCT:
        return data @ block
    result = np.empty((len(data), block.shape[1]), data.dtype)
    parts = strips(len(data), 1, math.ceil(len(data) / (2 * thread_count())))
    map_threads(lambda rows: np.matmul(data[rows], block, out=result[rows]), parts)
    return result


def _project_out(basis: Matrix, block: Matrix) -> float:
    """Subtract from `block`, in place, its projection on `basis`. Return the energy removed."""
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
    # Normalising magnifies any trace of the basis that rounding left, so it is removed once more.
    # That seldom changes the block enough for it to need normalising again.
    is_skewed = _project_out(basis, block) > np.finfo(block.dtype).eps
    return _orthonormal(block) if is_skewed else block


def _noise(random: np.random.Generator, shape: tuple[int, ...], like: Matrix) -> Matrix:
    return (random.random(shape, np.float32) - np.float32(0.5)).astype(like.dtype, copy=False)


def _orthonormal(columns: Matrix) -> Matrix:
    """Orthonormalise the columns in order. A dependent column gets some orthogonal direction."""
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

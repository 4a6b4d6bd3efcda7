"""Principal component analysis in scikit-learn's vocabulary: rows are samples."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pcacompress.errors import DataError, NotFittedError, OptionError
from pcacompress.pca.solvers import Matrix, choose_solver, principal_axes, trial_counts
from pcacompress.settings.options import DEFAULT_VARIANCE, Solver, check_choice, check_size
from pcacompress.system.threads import map_threads, strips


class PCA:
    """Principal component analysis of an (n_samples, n_features) matrix.

    Give a count, `n_components`, or a share, `variance`, to keep the fewest components that
    reach it (0.95 when neither is given). As in scikit-learn, `PCA(0.9)` is a share too.
    Each component's score of largest magnitude is positive, so all solvers give the same signs.

    Args:
        center: subtract the mean sample first. Without it this is a truncated SVD.
        solver: "covariance", "gram", "svd", "krylov", or "auto" to pick by shape and count.
        tolerance: lets "krylov" stop once its squared error is within about this share of the
            best possible. At 0 it runs until only rounding error is left.
        dtype: float32 or float64, to compute in. By default float32 only for float32 data.
    """

    components_: Matrix  # (k, n_features), orthonormal rows
    mean_: Matrix  # (n_features,), zeros without centring
    singular_values_: NDArray[np.float64]  # (k,), falling
    explained_variance_: NDArray[np.float64]  # (k,)
    explained_variance_ratio_: NDArray[np.float64]  # (k,), zeros for constant data
    total_variance_: float  # of all components, kept or not
    n_components_: int
    solver_: Solver

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        variance: float | None = None,
        center: bool = True,
        solver: Solver = "auto",
        tolerance: float = 0.0,
        dtype: DTypeLike | None = None,
    ) -> None:
        if variance is None and isinstance(n_components, float) and 0 < n_components < 1:
            n_components, variance = None, n_components
        check_size(n_components, variance)
        check_choice("solver", solver, Solver)
        if not tolerance >= 0:
            raise OptionError(f"tolerance must be 0 or more: {tolerance!r}")
        if dtype is not None and np.dtype(dtype) not in (np.float32, np.float64):
            raise OptionError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
        self.n_components = None if n_components is None else int(n_components)
        self.variance = DEFAULT_VARIANCE if n_components is variance is None else variance
        self.center = center
        self.solver: Solver = solver
        self.tolerance = tolerance
        self.dtype = dtype

    def fit(self, data: ArrayLike) -> Self:
        """Find the components of (n_samples, n_features) data."""
        self.fit_transform(data)
        return self

    def fit_transform(self, data: ArrayLike) -> Matrix:
        """Fit, and return the (n_samples, k) scores of the same data."""
        matrix = _as_matrix(data)
        if self.n_components and self.n_components > min(matrix.shape):
            raise OptionError(
                f"{matrix.shape[0]}x{matrix.shape[1]} data has at most {min(matrix.shape)} "
                f"components, not {self.n_components}"
            )
        natural = np.float32 if matrix.dtype == np.float32 else np.float64
        dtype = natural if self.dtype is None else self.dtype
        centred, mean, energy = _centred(matrix, dtype, self.center)
        unit, energy = _in_safe_units(centred, energy)
        axes, scores, energies = self._decompose(centred, energy)
        signs = _signs(scores)
        degrees_of_freedom = max(len(matrix) - 1, 1)
        self.mean_ = mean
        self.components_ = (axes * signs).T
        self.n_components_ = len(energies)
        self.singular_values_ = np.sqrt(energies) * unit
        self.explained_variance_ = self.singular_values_**2 / degrees_of_freedom
        self.explained_variance_ratio_ = energies / (energy or 1)
        self.total_variance_ = energy * unit * unit / degrees_of_freedom
        return scores * (signs * unit)

    def transform(self, data: ArrayLike) -> Matrix:
        """Project (n, n_features) data onto the components: (n, k) scores."""
        return (self._fitting(data, axis=1) - self.mean_) @ self.components_.T

    def inverse_transform(self, scores: ArrayLike) -> Matrix:
        """Rebuild (n, n_features) data from (n, k) scores."""
        return self._fitting(scores, axis=0) @ self.components_ + self.mean_

    def _decompose(self, data: Matrix, energy: float) -> tuple[Matrix, Matrix, NDArray[np.float64]]:
        """Axes (d, k), scores (n, k) and the sum of squares along each axis, largest first."""
        trials = trial_counts(self.solver, data.shape, self.tolerance)
        for count in [self.n_components] if self.n_components else trials:
            self.solver_ = choose_solver(self.solver, data.shape, count, self.tolerance)
            axes, scores = principal_axes(data, count, self.solver_, energy, self.tolerance)
            # Unlike eigenvalues, these are never negative, and small ones keep their digits.
            energies = np.einsum("ij,ij->j", scores, scores, dtype=np.float64)
            order = np.argsort(-energies, kind="stable")
            if self.variance and (k := count_for_share(energies[order], energy, self.variance)):
                order = order[:k]
                break
        return axes[:, order], scores[:, order], energies[order]

    def _fitting(self, data: ArrayLike, axis: int) -> Matrix:
        """`data` as a matrix with as many columns as `components_` has along `axis`."""
        if not hasattr(self, "components_"):
            raise NotFittedError("this PCA has no components yet: call fit first")
        matrix, columns = _as_matrix(data), self.components_.shape[axis]
        if matrix.shape[1] != columns:
            raise DataError(f"expected {columns} columns, got {matrix.shape[1]}")
        return matrix


def count_for_share(energies: NDArray[np.float64], total: float, share: float) -> int | None:
    """The fewest of the falling `energies` that reach `share` of `total`; None if all do not."""
    reached = np.cumsum(energies) >= (share - 1e-14) * total  # a tie must survive rounding
    return int(reached.argmax()) + 1 if reached[-1] else None


def _as_matrix(data: ArrayLike) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.asarray(data)
    except ValueError as error:
        raise DataError("expected a matrix, but its rows differ in length") from error
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise DataError(
            f"expected a matrix of real numbers with one sample per row, "
            f"got shape {array.shape} of {array.dtype}"
        )
    return array


def _centred(matrix: NDArray[Any], dtype: DTypeLike, center: bool) -> tuple[Matrix, Matrix, float]:
    """A copy in `dtype` without its mean, the mean, and the copy's sum of squares."""
    centred, mean = np.empty_like(matrix, dtype), np.zeros(matrix.shape[1], dtype)

    def part(features: slice) -> float:
        block = centred[:, features]
        with np.errstate(over="ignore", invalid="ignore"):  # _in_safe_units sees to these
            block[...] = matrix[:, features]
            if center:
                mean[features] = block.mean(axis=0, dtype=np.float64)
                block -= mean[features]
            return _energy(block)

    # Where each feature is contiguous, all the steps can be done while a few are in the cache.
    parts = strips(*matrix.shape[::-1]) if centred.flags.f_contiguous else [slice(None)]
    return centred, mean, sum(map_threads(part, parts))


def _energy(data: Matrix) -> float:
    lines = data.T if data.flags.f_contiguous else data
    return float(np.vecdot(lines, lines).sum(dtype=np.float64))


def _in_safe_units(data: Matrix, energy: float) -> tuple[float, float]:
    """Rescale in place, if squares would overflow or vanish: the unit, and the new energy."""
    if 1e-12 < energy < 1e24:
        return 1.0, energy
    unit = float(np.maximum(data.max(), -data.min())) or 1.0
    if not np.isfinite(unit):
        raise DataError("the data holds NaN or infinite values")
    data /= unit
    return unit, _energy(data)


def _signs(scores: Matrix) -> Matrix:
    """+1 or -1 per column. The first of several near-equal extremes decides, not rounding."""
    sizes = np.abs(scores)
    leaders = (sizes >= sizes.max(axis=0) * (1 - np.finfo(scores.dtype).eps ** 0.5)).argmax(axis=0)
    return np.where(scores[leaders, np.arange(len(leaders))] < 0, -1, 1).astype(scores.dtype)

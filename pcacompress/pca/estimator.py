"""The `PCA` class. It follows scikit-learn's interface, in which the rows of the data are samples.

"Energy" here means a sum of squares. A component's energy is its squared singular value.
"""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pcacompress.errors import DataError, OptionError
from pcacompress.pca.checks import as_matrix, check_finite
from pcacompress.pca.solvers import Matrix, choose_solver, growing_counts, principal_axes
from pcacompress.pca.transformer import Transformer
from pcacompress.settings.options import DEFAULT_VARIANCE, Solver, check_choice, check_size
from pcacompress.system.threads import map_threads, strips

_TINY = 1 << 13  # data with so few numbers is centred on one thread, which is quicker


class PCA(Transformer):
    """Principal component analysis of an (n_samples, n_features) matrix.

    Give either the number of components, `n_components`, or a share of the variance, `variance`.
    With a share, the fewest components that reach it are kept. The default is a share of 0.95. As
    in scikit-learn, `PCA(0.9)` gives a share too.

    Each component's sign is chosen so that its largest score is positive, which makes all the
    solvers agree. This is a scikit-learn transformer: `fit` checks the arguments, and ignores `y`.

    Args:
        center: subtract the mean sample first. Without it this is a truncated SVD.
        whiten: scale the scores to unit variance.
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
    noise_variance_: float  # the mean variance of the components that were dropped
    n_samples_: int
    solver_: Solver

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        variance: float | None = None,
        center: bool = True,
        whiten: bool = False,
        solver: Solver = "auto",
        tolerance: float = 0.0,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.n_components = n_components
        self.variance = variance
        self.center = center
        self.whiten = whiten
        self.solver: Solver = solver
        self.tolerance = tolerance
        self.dtype = dtype

    def fit(self, data: ArrayLike, y: object = None) -> Self:
        """Find the components of (n_samples, n_features) data."""
        self._fit(data)
        return self

    def fit_transform(self, data: ArrayLike, y: object = None) -> Matrix:
        """Fit, and return the (n_samples, k) scores of the same data."""
        return self._finished(self._fit(data), data)

    def transform(self, data: ArrayLike) -> Matrix:
        """Project (n, n_features) data onto the components: (n, k) scores."""
        return self._finished((self._like_fitted(data) - self.mean_) @ self.components_.T, data)

    def inverse_transform(self, scores: ArrayLike) -> Matrix:
        """Rebuild (n, n_features) data from (n, k) scores."""
        self._check_fitted()
        matrix = as_matrix(scores)
        if matrix.shape[1] != self.n_components_:
            raise DataError(f"expected {self.n_components_} columns, got {matrix.shape[1]}")
        if self.whiten:
            matrix = matrix * self._deviations()
        rebuilt: Matrix = matrix @ self.components_ + self.mean_
        return rebuilt

    def score_samples(self, data: ArrayLike) -> NDArray[np.float64]:
        """The log-likelihood of each sample under probabilistic PCA (Tipping and Bishop)."""
        centred = self._like_fitted(data) - self.mean_.astype(np.float64)
        scores = centred @ self.components_.T
        variances = self._deviations().astype(float) ** 2
        terms = (scores**2 / variances).sum(axis=1) + np.log(2 * np.pi * variances).sum()
        if dropped := self.n_features_in_ - self.n_components_:
            noise = max(self.noise_variance_, self._least_deviation() ** 2)
            residuals = np.square(centred - scores @ self.components_).sum(axis=1)
            terms += residuals / noise + dropped * np.log(2 * np.pi * noise)
        return np.asarray(-terms / 2)

    def score(self, data: ArrayLike, y: object = None) -> float:
        """The mean log-likelihood of the samples. A grid search uses it to compare settings."""
        return float(self.score_samples(data).mean())

    def _count_or_share(self) -> tuple[int | None, float | None]:
        """Check the arguments. Return (count, None) or (None, share of the variance)."""
        count, share = self.n_components, self.variance
        if share is None and isinstance(count, Real) and not isinstance(count, Integral):
            count, share = (None, count) if 0 < count < 1 else (count, None)
        check_size(count, share)
        check_choice("solver", self.solver, Solver)
        if not (isinstance(self.tolerance, Real) and self.tolerance >= 0):
            raise OptionError(f"tolerance must be 0 or more: {self.tolerance!r}")
        if self.dtype is not None and np.dtype(self.dtype) not in (np.float32, np.float64):
            raise OptionError(f"dtype must be float32 or float64, not {np.dtype(self.dtype)}")
        return (None, share or DEFAULT_VARIANCE) if count is None else (int(count), None)

    def _fit(self, data: ArrayLike) -> Matrix:
        """Set the fitted attributes, and return the scores before any whitening."""
        count, share = self._count_or_share()
        matrix = as_matrix(data)
        samples, features = matrix.shape
        if count and count > min(samples, features):
            raise OptionError(
                f"data of {samples} sample(s) and {features} feature(s) has at most "
                f"{min(samples, features)} components, not {count}"
            )
        natural = np.float32 if matrix.dtype == np.float32 else np.float64
        dtype = natural if self.dtype is None else self.dtype
        centred, mean, energy = _centred(matrix, dtype, self.center)
        divisor, energy = _rescale_if_extreme(centred, energy)
        axes, scores, energies = self._decompose(centred, energy, count, share)
        signs = sign_rule(scores)
        degrees_of_freedom = max(samples - 1, 1)
        self._remember_columns(data, features)
        self.mean_ = mean
        self.components_ = (axes * signs).T
        self.n_samples_ = samples
        self.n_components_ = len(energies)
        self.singular_values_ = np.sqrt(energies) * divisor
        self.explained_variance_ = self.singular_values_**2 / degrees_of_freedom
        self.explained_variance_ratio_ = energies / (energy or 1)  # zeros for constant data
        self.total_variance_ = energy * divisor * divisor / degrees_of_freedom
        rest = max(self.total_variance_ - float(self.explained_variance_.sum()), 0.0)
        dropped = min(samples, features) - len(energies)
        self.noise_variance_ = rest / dropped if dropped else 0.0
        return scores * (signs * divisor)

    def _decompose(
        self, data: Matrix, energy: float, count: int | None, share: float | None
    ) -> tuple[Matrix, Matrix, NDArray[np.float64]]:
        """Return the axes (d, k), the scores (n, k) and each axis's energy, largest first.

        For a share of the variance, more and more components are computed until they reach it.
        """
        counts = [count] if count else growing_counts(self.solver, data.shape, self.tolerance)
        for computed in counts:
            self.solver_ = choose_solver(self.solver, data.shape, computed, self.tolerance)
            axes, scores = principal_axes(data, computed, self.solver_, energy, self.tolerance)
            # Unlike eigenvalues, these are never negative, and small ones keep their digits.
            energies = np.einsum("ij,ij->j", scores, scores, dtype=np.float64)
            order = np.argsort(-energies, kind="stable")
            if share and (k := count_for_share(energies[order], energy, share)):
                order = order[:k]
                break
        return axes[:, order], scores[:, order], energies[order]

    def _finished(self, scores: Matrix, data: ArrayLike) -> Matrix:
        """Whiten the scores if that was asked for, and put them in the chosen container."""
        whitened = scores / self._deviations() if self.whiten else scores
        finished: Matrix = self._contained(whitened, data)
        return finished

    def _deviations(self) -> Matrix:
        deviations = np.maximum(np.sqrt(self.explained_variance_), self._least_deviation())
        return np.asarray(deviations, self.components_.dtype)

    def _least_deviation(self) -> float:
        """The least deviation to divide by, so that whitening cannot magnify rounding error."""
        eps = float(np.finfo(self.components_.dtype).eps)
        return float(self.total_variance_**0.5 * eps**0.75) or 1.0  # constant data is not scaled


def count_for_share(energies: NDArray[np.float64], total: float, share: float) -> int | None:
    """How many of the falling `energies` reach `share` of `total`. None if all fall short."""
    reached = np.cumsum(energies) >= (share - 1e-14) * total  # a tie must survive rounding
    return int(reached.argmax()) + 1 if reached[-1] else None


def _centred(matrix: NDArray[Any], dtype: DTypeLike, center: bool) -> tuple[Matrix, Matrix, float]:
    """Return a centred copy of the matrix in `dtype`, its mean, and the copy's energy."""
    centred = np.empty_like(matrix, dtype)
    mean = np.zeros(matrix.shape[1], dtype)

    def part(features: slice) -> float:
        block = centred[:, features]
        with np.errstate(over="ignore", invalid="ignore"):  # `_rescale_if_extreme` handles these
            block[...] = matrix[:, features]
            if center:
                mean[features] = block.mean(axis=0, dtype=np.float64)
                block -= mean[features]
            return _energy(block)

    if matrix.size <= _TINY:
        return centred, mean, part(slice(None))
    # Where each feature is contiguous, all the steps can be done while a few are in the cache.
    parts = strips(*matrix.shape[::-1]) if centred.flags.f_contiguous else [slice(None)]
    return centred, mean, sum(map_threads(part, parts))


def _energy(data: Matrix) -> float:
    lines = data.T if data.flags.f_contiguous else data
    return float(np.vecdot(lines, lines).sum(dtype=np.float64))


def _rescale_if_extreme(data: Matrix, energy: float) -> tuple[float, float]:
    """Rescale the data in place if its squares would overflow or underflow.

    Return the number that it was divided by, and its new energy.
    """
    if 1e-12 < energy < 1e24:
        return 1.0, energy
    divisor = float(np.maximum(data.max(), -data.min())) or 1.0  # all zeros stay as they are
    check_finite(divisor)
    data /= divisor
    return divisor, _energy(data)


def sign_rule(scores: Matrix) -> Matrix:
    """The sign, +1 or -1, that makes the score of largest magnitude in each column positive.

    If several scores are nearly that large, the first decides, so that rounding cannot flip the
    sign.
    """
    sizes = np.abs(scores)
    leaders = (sizes >= sizes.max(axis=0) * (1 - np.finfo(scores.dtype).eps ** 0.5)).argmax(axis=0)
    return np.where(scores[leaders, np.arange(len(leaders))] < 0, -1, 1).astype(scores.dtype)

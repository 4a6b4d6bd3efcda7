"""PCA of very many samples with few features, such as a picture's blocks or a cube's pixels.

The samples are the columns of a (features, samples) matrix of any type. They are read a strip at a
time, so no copy of the matrix is made.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.pca.estimator import sign_rule
from pcacompress.pca.solvers import Matrix
from pcacompress.system.threads import map_threads, serial_blas, strips

_STRIP_SAMPLES = 1 << 10  # the fewest samples in a strip; with many features, a strip has more
_STRIP_NUMBERS = 1 << 17  # how many numbers a thread projects at a time
_GROUPS = 8  # a fixed number of partial sums, so that the result is the same on any number of cores
_RIDGE = 1e-10  # keeps the inverse finite where one feature is a copy of another
_ROUNDING_NOISE = 12**-0.5  # the standard deviation of the error of rounding to integers


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of a PCA. The matrix is approximately `basis.T @ coefficients + mean[:, None]`."""

    basis: Matrix  # (k, features)
    coefficients: Matrix  # (k, samples)
    mean: Matrix  # (features,)
    singular_values: Matrix  # (k,)
    energy: float  # the sum of all the squared singular values, kept or not


@dataclass(frozen=True, eq=False)
class Scatter:
    """The mean of a matrix's columns, and their scatter matrix: the sum of their outer products
    about that mean.
    """

    matrix: NDArray[Any]
    mean: Matrix  # (features,)
    products: Matrix  # (features, features)

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> "Scatter":
        features, samples = matrix.shape
        # Sums are taken about a point near the mean, so that a large offset costs no digits.
        is_bytes = matrix.dtype == np.uint8
        origin = np.float32(128) if is_bytes else matrix[:, [samples // 2]].astype(np.float64)

        def add_up(group: list[slice]) -> tuple[Matrix, Matrix]:
            sums, products = np.zeros(features), np.zeros((features, features))
            for part in group:
                strip = np.subtract(matrix[:, part], origin, dtype=origin.dtype)
                sums += strip @ np.ones(strip.shape[1], strip.dtype)
                products += strip @ strip.T
            return sums, products

        parts = strips(samples, 1, max(_STRIP_SAMPLES, 4 * features))
        groups = [parts[first::_GROUPS] for first in range(min(_GROUPS, len(parts)))]
        sums, products = map(sum, zip(*map_threads(add_up, groups), strict=True))
        offset = np.asarray(sums) / samples
        return cls(matrix, offset + origin.ravel(), products - samples * np.outer(offset, offset))

    def noise(self) -> Matrix:
        """Estimate the standard deviation of each feature's noise: (features,), all above 0.

        A feature's noise is what a linear regression on all the others cannot explain (Roger and
        Arnold, 1996). Differences between neighbouring pixels would count fine detail as noise.
        """
        covariance = self.products / self.matrix.shape[1]
        deviations = np.sqrt(covariance.diagonal().clip(0))
        divisors = np.where(deviations > 0, deviations, np.inf)  # a constant correlates with none
        correlation = covariance / divisors / divisors[:, None] + _RIDGE * np.eye(len(divisors))
        with serial_blas:
            noise = deviations / np.sqrt(np.linalg.inv(correlation).diagonal())
        if self.matrix.dtype.kind != "f":
            return np.asarray(np.maximum(noise, _ROUNDING_NOISE))
        # A constant feature gets the largest noise of any feature, or 1 if all are constant.
        return np.where(noise > 0, noise, noise.max() or 1)

    def scaled(self, center: bool, divisors: Matrix) -> Matrix:
        """The scatter matrix, after each feature has been divided by its divisor.

        Without `center`, the products are taken about the origin, and not about the mean.
        """
        shift = 0 if center else self.matrix.shape[1] * np.outer(self.mean, self.mean)
        return (self.products + shift) / divisors / divisors[:, None]

    def fit(self, k: int, center: bool, divisors: Matrix) -> Fit:
        """Find the first k components, after each feature has been divided by its divisor."""
        features, samples = self.matrix.shape
        mean = self.mean if center else np.zeros(features)
        products = self.scaled(center, divisors)
        with serial_blas:
            basis = np.linalg.eigh(products).eigenvectors[:, : -k - 1 : -1].T
        dtype = np.float32 if self.matrix.dtype == np.uint8 else np.float64
        projection = (basis / divisors).astype(dtype)
        coefficients = np.empty((k, samples), dtype)

        def project(part: slice) -> None:
            centred = np.subtract(self.matrix[:, part], mean[:, None].astype(dtype), dtype=dtype)
            np.matmul(projection, centred, out=coefficients[:, part])

        map_threads(project, strips(samples, features, _STRIP_NUMBERS))
        signs = sign_rule(coefficients.T)[:, None]
        coefficients *= signs
        # Unlike eigenvalues, these are never negative, and small ones keep their digits.
        values = np.sqrt(np.einsum("ij,ij->i", coefficients, coefficients, dtype=np.float64))
        return Fit(basis * signs, coefficients, mean / divisors, values, float(products.trace()))

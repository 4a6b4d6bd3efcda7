"""Run PCA on each of a picture's matrices, with the columns as samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.pca.estimator import PCA, count_for_share
from pcacompress.pca.scatter import Fit, Scatter
from pcacompress.pca.solvers import Matrix, choose_solver, growing_counts
from pcacompress.rows.arrangement import Arrangement
from pcacompress.rows.channels import map_channels
from pcacompress.rows.factors import Factors
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import DEFAULT_VARIANCE, RowSettings, Solver
from pcacompress.system.helpers import kept_threads
from pcacompress.system.progress import Progress, no_progress

# The Krylov solver may add this share to the squared error, which is about 0.01 dB.
_TOLERANCE = 2e-3
# Below this k the tolerance is tightened. Passes are cheap there, and inexact vectors would
# compress worse.
_LOOSEST_K = 40
# In float32, rounding hides any component with less than about this share of the energy.
_FLOAT32_FLOOR = 1e-5
# A singular value bounds what its component adds to any pixel. A component that adds less than this
# many pixel steps is dropped.
_NEGLIGIBLE = 0.01
# Up to this many features, the covariance solver's one pass over the blocks is quicker than the
# Krylov solver's several.
_FEW_FEATURES = 1024


@dataclass(frozen=True)
class Analysis:
    """The leading components of each of P matrices.

    An *energy* is a sum of squares in the matrices.
    """

    factors: Factors
    energies: NDArray[np.float64]  # (P, k), the squared singular values; 0 beyond a matrix's rank
    total_energy: float
    solver: Solver
    complete: bool  # k is the picture's full rank, so nothing is dropped
    gains: tuple[float, float] = 1, 1
    """The smallest and the largest factor by which an error in a matrix grows in the pixels."""

    @property
    def dropped_energy(self) -> float:
        return 0.0 if self.complete else max(self.total_energy - float(self.energies.sum()), 0.0)

    @property
    def variance_kept(self) -> float:
        """The share of the variance that is kept, over all channels together."""
        if not self.total_energy:  # a constant picture loses nothing
            return 1.0
        return 1 - self.dropped_energy / self.total_energy

    @property
    def textbook_ratio(self) -> float:
        return self.factors.arrangement.textbook_ratio(self.factors.ranks)

    def first(self, k: int | tuple[int, ...]) -> "Analysis":
        """Keep only the leading k components of each matrix. A tuple gives a k for each matrix."""
        factors = self.factors.first(k)
        if factors.ranks == self.factors.ranks:
            return self
        energies = self.energies[:, : factors.k] * factors.kept
        return replace(self, factors=factors, energies=energies, complete=False)

    def shared(self, k: int) -> "Analysis":
        """Keep k components, shared out between the channels where that helps.

        With YCbCr, only the strongest channel gets k. The others keep the components that lower the
        picture's error at least as much as its last one does. Otherwise this is the same as
        `first`.
        """
        arrangement = self.factors.arrangement
        if arrangement.to_rgb is None or (self.complete and k >= self.factors.k):
            return self.first(k)
        gains = self.energies[:, :k] * arrangement.weights[:, None]
        ranks = (gains >= gains[:, -1].max()).sum(axis=1)
        return self.first(tuple(ranks.tolist()))


def analyse(
    colour: Pixels, layout: Layout, settings: RowSettings, progress: Progress = no_progress
) -> Analysis:
    """Decompose (H, W, C) pixels. If k is above their rank, it is lowered to the rank."""
    arrangement = Arrangement.of(layout, settings.variant)
    if settings.k is not None:
        return _analyse(colour, arrangement, ranks_for(arrangement, settings.k), settings, progress)
    share = settings.variance or DEFAULT_VARIANCE
    for analysis in growing_analyses(colour, layout, settings, progress):
        if share < 1 and (enough := _fewest_for(analysis, share)):
            return enough
    return analysis


def _fewest_for(analysis: Analysis, share: float) -> Analysis | None:
    """Keep the fewest components that hold this share of the variance. None if it has too few."""
    ranks = range(1, analysis.factors.k + 1)
    kept = [analysis.shared(k).energies.sum() for k in ranks]
    k = count_for_share(np.diff(kept, prepend=0), analysis.total_energy, share)
    return analysis.shared(k) if k else None


def growing_analyses(
    colour: Pixels, layout: Layout, settings: RowSettings, progress: Progress = no_progress
) -> Iterator[Analysis]:
    """Yield analyses of rising rank, for when k is not known in advance. The last has full rank."""
    arrangement = Arrangement.of(layout, settings.variant)
    _, features, samples = arrangement.shape
    for k in growing_counts(settings.solver, (samples, features), _TOLERANCE):
        analysis = _analyse(colour, arrangement, ranks_for(arrangement, k), settings, progress)
        yield analysis
        if analysis.complete:
            return


def ranks_for(arrangement: Arrangement, k: int | tuple[int, ...]) -> tuple[int, ...]:
    """A rank for each matrix, capped at its size.

    A single matrix gets the highest of three ranks.
    """
    count, *sides = arrangement.shape
    ranks = k if isinstance(k, tuple) else (k,)
    if len(ranks) != count:
        ranks = (max(ranks),) * count
    return tuple(min(rank, *sides) for rank in ranks)


def solver_for(arrangement: Arrangement, k: int, solver: Solver) -> Solver:
    """The solver that `analyse` uses for k components."""
    _, features, samples = arrangement.shape
    if solver == "auto" and arrangement.block and features <= min(samples, _FEW_FEATURES):
        return "covariance"
    return choose_solver(solver, (samples, features), k, _TOLERANCE)


@kept_threads()
def _analyse(
    colour: Pixels,
    arrangement: Arrangement,
    ranks: tuple[int, ...],
    settings: RowSettings,
    progress: Progress,
) -> Analysis:
    count, features, samples = arrangement.shape
    k = max(ranks)
    basis, coefficients = np.zeros((count, k, features)), np.zeros((count, k, samples))
    mean = np.zeros((count, features))
    singular_values = np.zeros((count, k))
    noise = np.ones(features)

    def fit(index: int) -> float:
        matrix = arrangement.matrix(colour, index)
        leading = slice(max(ranks[index], 1))
        fitted, noise[:] = _fit(matrix, leading.stop, arrangement, settings)
        # MNF's whitening is undone here, so that no decoder has to know of it.
        basis[index, leading], mean[index] = fitted.basis * noise, fitted.mean * noise
        coefficients[index, leading] = fitted.coefficients
        singular_values[index, leading] = fitted.singular_values
        return fitted.energy

    total = sum(map_channels(fit, arrangement.shape, progress))
    step = _pixel_step(colour, arrangement.layout)
    to_rgb = arrangement.to_rgb
    largest_gain = float(noise.max() if to_rgb is None else np.linalg.norm(to_rgb, axis=1).max())
    real_ranks = (singular_values * largest_gain > _NEGLIGIBLE * step).sum(axis=1)
    if to_rgb is None:
        real_ranks[:] = real_ranks.max()
    full = min(features, samples - 1 if settings.center else samples)
    complete = all(
        real < asked or asked >= full for real, asked in zip(real_ranks, ranks, strict=True)
    )
    factors = Factors(basis, coefficients, mean, step, ranks, arrangement)
    factors = factors.first(tuple(np.maximum(real_ranks, 1).tolist()))
    energies = singular_values[:, : factors.k] ** 2
    solver = solver_for(arrangement, k, settings.solver)
    gains = float(noise.min()), largest_gain
    return Analysis(factors, energies * factors.kept, total, solver, complete, gains)


def _fit(
    matrix: Pixels, k: int, arrangement: Arrangement, settings: RowSettings
) -> tuple[Fit, Matrix]:
    """Fit PCA to one (M, N) matrix.

    Also returns the (M,) noise levels that MNF divided the rows by first. Without MNF they are 1.
    """
    solver = solver_for(arrangement, k, settings.solver)
    pixel_type = arrangement.layout.dtype
    noise: Matrix = np.ones(len(matrix))
    if arrangement.block and solver == "covariance":
        scatter = Scatter.of(matrix)
        noise = scatter.noise() if arrangement.variant.mnf else noise
        return scatter.fit(k, settings.center, noise), noise
    if arrangement.variant.mnf:
        noise = Scatter.of(matrix).noise()
        matrix = matrix / noise[:, None]
    # For integers of up to 16 bits, float32 is quicker and usually precise enough.
    quick = solver == "krylov" and pixel_type.kind != "f" and pixel_type.itemsize <= 2
    tolerance = _TOLERANCE * min(k / _LOOSEST_K, 1) ** 2
    for dtype in (np.float32, np.float64) if quick else (np.float64,):
        pca = PCA(k, center=settings.center, solver=solver, tolerance=tolerance, dtype=dtype)
        coefficients = pca.set_output(transform="default").fit_transform(matrix.T).T
        if pca.explained_variance_ratio_[-1] > _FLOAT32_FLOOR:
            break
    energy = pca.total_variance_ * max(matrix.shape[1] - 1, 1)
    return Fit(pca.components_, coefficients, pca.mean_, pca.singular_values_, energy), noise


def _pixel_step(colour: Pixels, layout: Layout) -> float:
    """The *pixel step*: a power of two that divides every pixel, within float64's precision.

    Rounding to it lets full rank give back float pixels exactly, zeros included.
    """
    magnitude = max(abs(layout.low), abs(layout.high))
    if layout.dtype.kind != "f" or not magnitude:
        return 1.0
    smallest = np.abs(colour).min(where=colour != 0, initial=magnitude)
    spacing = float(smallest - np.nextafter(smallest, layout.dtype.type(0)))
    finest = max((layout.high - layout.low) * 2.0**-40, magnitude * 2.0**-48)
    return 2.0 ** math.floor(math.log2(max(spacing, finest)))

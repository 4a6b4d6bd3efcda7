"""One PCA for each matrix of a picture, with the columns as samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.pca.estimator import PCA, count_for_share
from pcacompress.pca.scatter import Fit, Scatter
from pcacompress.pca.solvers import Matrix, choose_solver, trial_counts
from pcacompress.rows.arrangement import Arrangement
from pcacompress.rows.channels import map_channels
from pcacompress.rows.factors import Factors
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import DEFAULT_VARIANCE, RowSettings, Solver
from pcacompress.system.helpers import kept_threads
from pcacompress.system.progress import Progress, no_progress

# Krylov's share of the error: about 0.01 dB.
_TOLERANCE = 2e-3
# Below this k, passes are cheap and the tolerance falls: rough vectors would deflate worse.
_LOOSEST_K = 40
# In float32, rounding hides any component with less than about this share of the energy.
_FLOAT32_FLOOR = 1e-5
# A singular value bounds what its component adds to any pixel. Below this many steps it is nil.
_NEGLIGIBLE = 0.01
# Up to this many features, one pass over many blocks beats the several that Krylov makes.
_FEW_FEATURES = 1024


@dataclass(frozen=True)
class Analysis:
    """The leading components of every matrix. An energy is a sum of squares in the matrices."""

    factors: Factors
    energies: NDArray[np.float64]  # (P, k), the squared singular values; 0 beyond a matrix's rank
    total_energy: float
    solver: Solver
    complete: bool  # k is the picture's rank, so nothing is dropped
    gains: tuple[float, float] = 1, 1
    """The least and the most by which an error in a matrix grows on its way into a channel."""

    @property
    def dropped_energy(self) -> float:
        return 0.0 if self.complete else max(self.total_energy - float(self.energies.sum()), 0.0)

    @property
    def variance_kept(self) -> float:
        """The share over all channels together."""
        return 1 - self.dropped_energy / (self.total_energy or 1)

    @property
    def textbook_ratio(self) -> float:
        return self.factors.arrangement.textbook_ratio(self.factors.ranks)

    def first(self, k: int | tuple[int, ...]) -> "Analysis":
        """Only the leading k components of each matrix. A tuple has a k for each."""
        factors = self.factors.first(k)
        if factors.ranks == self.factors.ranks:
            return self
        energies = self.energies[:, : factors.k] * factors.kept
        return replace(self, factors=factors, energies=energies, complete=False)

    def shared(self, k: int) -> "Analysis":
        """Like `first`. But with YCbCr only the strongest channel gets k components, and the
        others get those that lower the picture's error as much as its last one does."""
        arrangement = self.factors.arrangement
        if arrangement.to_rgb is None or (self.complete and k >= self.factors.k):
            return self.first(k)
        gains = self.energies[:, :k] * arrangement.weights[:, None]
        return self.first(tuple((gains >= gains[:, -1].max()).sum(axis=1).tolist()))


def analyse(
    colour: Pixels, layout: Layout, settings: RowSettings, progress: Progress = no_progress
) -> Analysis:
    """Decompose (H, W, C) planes. A k above their rank is lowered to it."""
    arrangement = Arrangement.of(layout, settings.variant)
    if settings.k is not None:
        return _analyse(colour, arrangement, ranks_for(arrangement, settings.k), settings, progress)
    share = settings.variance or DEFAULT_VARIANCE
    for analysis in growing_analyses(colour, layout, settings, progress):
        if share < 1 and (enough := _fewest_for(analysis, share)):
            return enough
    return analysis


def _fewest_for(analysis: Analysis, share: float) -> Analysis | None:
    """The fewest components that keep this share of the variance, if there are enough."""
    ranks = range(1, analysis.factors.k + 1)
    kept = [analysis.shared(k).energies.sum() for k in ranks]
    k = count_for_share(np.diff(kept, prepend=0), analysis.total_energy, share)
    return analysis.shared(k) if k else None


def growing_analyses(
    colour: Pixels, layout: Layout, settings: RowSettings, progress: Progress = no_progress
) -> Iterator[Analysis]:
    """Analyses of rising rank, for when k is not known ahead. The last is complete."""
    arrangement = Arrangement.of(layout, settings.variant)
    for k in trial_counts(settings.solver, arrangement.shape[:0:-1], _TOLERANCE):
        analysis = _analyse(colour, arrangement, ranks_for(arrangement, k), settings, progress)
        yield analysis
        if analysis.complete:
            return


def ranks_for(arrangement: Arrangement, k: int | tuple[int, ...]) -> tuple[int, ...]:
    """A rank for each matrix, and none above its size. A grey picture gets the highest of three."""
    count, *sides = arrangement.shape
    ranks = k if isinstance(k, tuple) else (k,)
    return tuple(
        min(one, *sides) for one in (ranks if len(ranks) == count else [max(ranks)] * count)
    )


def solver_for(arrangement: Arrangement, k: int, solver: Solver) -> Solver:
    """The solver that `analyse` uses for k components."""
    _, features, samples = arrangement.shape
    if solver == "auto" and arrangement.block and features <= min(samples, _FEW_FEATURES):
        return "covariance"
    return choose_solver(solver, arrangement.shape[:0:-1], k, _TOLERANCE)


@kept_threads()
def _analyse(
    colour: Pixels,
    arrangement: Arrangement,
    ranks: tuple[int, ...],
    settings: RowSettings,
    progress: Progress,
) -> Analysis:
    (count, features, samples), k = arrangement.shape, max(ranks)
    basis, coefficients = np.zeros((count, k, features)), np.zeros((count, k, samples))
    mean, values, noise = np.zeros((count, features)), np.zeros((count, k)), np.ones(features)

    def fit(index: int) -> float:
        matrix, own = arrangement.matrix(colour, index), slice(max(ranks[index], 1))
        found, noise[:] = _fit(matrix, own.stop, arrangement, settings)
        # MNF's whitening is undone here, so that no decoder has to know of it.
        basis[index, own], mean[index] = found.basis * noise, found.mean * noise
        coefficients[index, own], values[index, own] = found.coefficients, found.singular_values
        return found.energy

    total = sum(map_channels(fit, arrangement.shape, progress))
    step, to_rgb = _pixel_step(colour, arrangement.layout), arrangement.to_rgb
    most = float(noise.max() if to_rgb is None else np.linalg.norm(to_rgb, axis=1).max())
    found = (values * most > _NEGLIGIBLE * step).sum(axis=1)
    if to_rgb is None:
        found[:] = found.max()
    full = min(features, samples - settings.center)
    complete = all(own < asked or asked >= full for own, asked in zip(found, ranks, strict=True))
    factors = Factors(basis, coefficients, mean, step, ranks, arrangement)
    factors = factors.first(tuple(np.maximum(found, 1).tolist()))
    energies, solver = values[:, : factors.k] ** 2, solver_for(arrangement, k, settings.solver)
    gains = float(noise.min()), most
    return Analysis(factors, energies * factors.kept, total, solver, complete, gains)


def _fit(
    matrix: Pixels, k: int, arrangement: Arrangement, settings: RowSettings
) -> tuple[Fit, Matrix]:
    """The PCA of one (M, N) matrix, and the (M,) noise that its rows were divided by first."""
    solver, pixel = solver_for(arrangement, k, settings.solver), arrangement.layout.dtype
    noise: Matrix = np.ones(len(matrix))
    if arrangement.block and solver == "covariance":
        scatter = Scatter.of(matrix)
        noise = scatter.noise() if arrangement.variant.mnf else noise
        return scatter.fit(k, settings.center, noise), noise
    if arrangement.variant.mnf:
        noise = Scatter.of(matrix).noise()
        matrix = matrix / noise[:, None]
    quick = solver == "krylov" and pixel.kind != "f" and pixel.itemsize <= 2
    tolerance = _TOLERANCE * min(k / _LOOSEST_K, 1) ** 2
    for dtype in (np.float32, np.float64) if quick else (np.float64,):
        pca = PCA(k, center=settings.center, solver=solver, tolerance=tolerance, dtype=dtype)
        coefficients = pca.set_output(transform="default").fit_transform(matrix.T).T
        if pca.explained_variance_ratio_[-1] > _FLOAT32_FLOOR:
            break
    energy = pca.total_variance_ * max(matrix.shape[1] - 1, 1)
    return Fit(pca.components_, coefficients, pca.mean_, pca.singular_values_, energy), noise


def _pixel_step(colour: Pixels, layout: Layout) -> float:
    """A power of two of which every pixel is a multiple, as far as float64 can keep up.

    Rounding to it is what lets full rank give back float pixels exactly, zeros included.
    """
    magnitude = max(abs(layout.low), abs(layout.high))
    if layout.dtype.kind != "f" or not magnitude:
        return 1.0
    smallest = np.abs(colour).min(where=colour != 0, initial=magnitude)
    spacing = float(smallest - np.nextafter(smallest, layout.dtype.type(0)))
    finest = max((layout.high - layout.low) * 2.0**-40, magnitude * 2.0**-48)
    return 2.0 ** math.floor(math.log2(max(spacing, finest)))

"""One PCA for each channel, with the columns as samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.pca.estimator import PCA, count_for_share
from pcacompress.pca.solvers import Matrix, choose_solver, trial_counts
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


@dataclass(frozen=True)
class Analysis:
    """The leading components of every channel. An energy is a sum of squares."""

    factors: Factors
    energies: NDArray[np.float64]  # (C, k), the squared singular values
    total_energy: float
    solver: Solver
    complete: bool  # k is the picture's rank, so nothing is dropped

    @property
    def dropped_energy(self) -> float:
        return 0.0 if self.complete else max(self.total_energy - float(self.energies.sum()), 0.0)

    @property
    def variance_kept(self) -> float:
        """The share over all channels together."""
        return 1 - self.dropped_energy / (self.total_energy or 1)

    def first(self, k: int) -> "Analysis":
        """Only the leading k components."""
        if k >= self.factors.k:
            return self
        factors, energies = self.factors.first(k), self.energies[:, :k]
        return replace(self, factors=factors, energies=energies, complete=False)


def analyse(
    colour: Pixels, layout: Layout, settings: RowSettings, progress: Progress = no_progress
) -> Analysis:
    """Decompose (M, N, C) planes. A k above their rank is lowered to it."""
    if settings.k is not None:
        return _analyse(colour, layout, min(settings.k, *colour.shape[:2]), settings, progress)
    share = settings.variance or DEFAULT_VARIANCE
    for analysis in growing_analyses(colour, layout, settings, progress):
        k = count_for_share(analysis.energies.sum(axis=0), analysis.total_energy, share)
        if k and share < 1:
            return analysis.first(k)
    return analysis


def growing_analyses(
    colour: Pixels, layout: Layout, settings: RowSettings, progress: Progress = no_progress
) -> Iterator[Analysis]:
    """Analyses of rising rank, for when k is not known ahead. The last is complete."""
    for k in trial_counts(settings.solver, (layout.width, layout.height), _TOLERANCE):
        analysis = _analyse(colour, layout, k, settings, progress)
        yield analysis
        if analysis.complete:
            return


def solver_for(layout: Layout, k: int, solver: Solver) -> Solver:
    """The solver that `analyse` uses for k components."""
    return choose_solver(solver, (layout.width, layout.height), k, _TOLERANCE)


@kept_threads()
def _analyse(
    colour: Pixels, layout: Layout, k: int, settings: RowSettings, progress: Progress
) -> Analysis:
    solver = solver_for(layout, k, settings.solver)

    def fit(channel: int) -> tuple[PCA, Matrix]:
        return _fit(colour[..., channel], k, solver, settings.center)

    fits = map_channels(fit, layout, progress)
    factors = Factors(
        np.array([pca.components_ for pca, _ in fits], np.float64),
        np.array([coefficients for _, coefficients in fits], np.float64),
        np.array([pca.mean_ for pca, _ in fits], np.float64),
        _pixel_step(colour, layout),
    )
    values = np.array([pca.singular_values_ for pca, _ in fits])
    total = sum(pca.total_variance_ for pca, _ in fits) * max(layout.width - 1, 1)
    rank = int((values.max(axis=0) > _NEGLIGIBLE * factors.pixel_step).sum())
    complete = rank < k or k >= min(layout.height, layout.width - settings.center)
    rank = max(rank, 1)
    return Analysis(factors.first(rank), values[:, :rank] ** 2, total, solver, complete)


def _fit(plane: Pixels, k: int, solver: Solver, center: bool) -> tuple[PCA, Matrix]:
    """The PCA of one (M, N) channel, and its (k, N) coefficients."""
    quick = solver == "krylov" and plane.dtype.kind != "f" and plane.itemsize <= 2
    tolerance = _TOLERANCE * min(k / _LOOSEST_K, 1) ** 2
    for dtype in (np.float32, np.float64) if quick else (np.float64,):
        pca = PCA(k, center=center, solver=solver, tolerance=tolerance, dtype=dtype)
        coefficients = pca.set_output(transform="default").fit_transform(plane.T).T
        if pca.explained_variance_ratio_[-1] > _FLOAT32_FLOOR:
            break
    return pca, coefficients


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

"""One PCA for each channel, with the columns as samples."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.layout import Layout, Pixels
from pcacompress.options import DEFAULT_VARIANCE, Progress, RowSettings, Solver, no_progress
from pcacompress.pca import PCA, count_for_share
from pcacompress.rows.factors import Factors
from pcacompress.solvers import Matrix, choose_solver, trial_counts
from pcacompress.threads import map_threads, strips

# Krylov's share of the error: about 0.01 dB.
_TOLERANCE = 2e-3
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
    for count in trial_counts(settings.solver, (layout.width, layout.height), _TOLERANCE):
        analysis = _analyse(colour, layout, count, settings, progress)
        k = count_for_share(analysis.energies.sum(axis=0), analysis.total_energy, share)
        if k and share < 1:
            return analysis.first(k)
        if analysis.complete:
            break
    return analysis


def solver_for(layout: Layout, k: int, solver: Solver) -> Solver:
    """The solver that `analyse` uses for k components."""
    return choose_solver(solver, (layout.width, layout.height), k, _TOLERANCE)


def _analyse(
    colour: Pixels, layout: Layout, k: int, settings: RowSettings, progress: Progress
) -> Analysis:
    solver = solver_for(layout, k, settings.solver)
    quick = solver == "krylov" and layout.dtype.kind != "f" and layout.dtype.itemsize <= 2
    fits = []
    for channel in range(layout.channels):
        progress(channel, layout.channels)
        pca = PCA(k, center=settings.center, solver=solver, tolerance=_TOLERANCE, copy=False)
        coefficients = _fit(pca, colour[..., channel], np.float32 if quick else np.float64)
        if quick and pca.explained_variance_ratio_[-1] < _FLOAT32_FLOOR:
            coefficients = _fit(pca, colour[..., channel], np.float64)
        fits.append((pca, coefficients))
    progress(layout.channels, layout.channels)
    factors = Factors(
        np.array([pca.components_ for pca, _ in fits], np.float64),
        np.array([coefficients for _, coefficients in fits], np.float64),
        np.array([pca.mean_ for pca, _ in fits], np.float64),
        _pixel_step(colour, layout),
    )
    values = np.array([pca.singular_values_ for pca, _ in fits])
    total = sum(pca.total_variance_ for pca, _ in fits) * max(layout.width - 1, 1)
    rank = int((values.max(axis=0) > _NEGLIGIBLE * factors.pixel_step).sum())
    complete = rank < k or k == min(layout.height, layout.width - settings.center)
    rank = max(rank, 1)
    return Analysis(factors.first(rank), values[:, :rank] ** 2, total, solver, complete)


def _fit(pca: PCA, plane: Pixels, dtype: type[np.floating[Any]]) -> Matrix:
    """Fit one (M, N) channel, and return its (k, N) coefficients."""
    matrix = np.empty(plane.shape, dtype)
    map_threads(lambda rows: np.copyto(matrix[rows], plane[rows]), strips(*plane.shape))
    return pca.fit_transform(matrix.T).T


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

"""The factors of a view. Averaging is linear, so they give the small picture without the large."""

from dataclasses import dataclass

import numpy as np

from pcacompress.measure.previews import Canvas, View, shrink
from pcacompress.pca.estimator import PCA
from pcacompress.pca.solvers import Matrix
from pcacompress.rows.factors import Factors
from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import map_threads, strips


@dataclass(frozen=True, eq=False)
class SmallFactors:
    """Channel c is `left[c].T @ right[c]`, in the shades of a `Canvas`. Term 0 is the mean.

    For a picture, m and n are the view's height and width. For the band of a cube, m is 1, and
    each vector of `right` is a whole picture of scores, row after row.
    """

    left: Matrix  # (C, 1 + k, m), float32
    right: Matrix  # (C, 1 + k, n), float32
    view: View

    @classmethod
    def of_rows(cls, factors: Factors, view: View, canvas: Canvas) -> "SmallFactors":
        factors = factors.window(view.rows, view.columns)
        mean = (shrink(factors.mean, view.height) - canvas.black) * canvas.gain
        right = shrink(factors.coefficients, view.width) * canvas.gain
        return cls._with_mean(mean, shrink(factors.basis, view.height), right, view)

    @classmethod
    def of_bands(cls, cube: Pixels, pca: PCA, k: int, view: View, canvas: Canvas) -> "SmallFactors":
        window, spectra = cube[view.rows, view.columns], pca.components_[:k]

        def scores(rows: slice) -> Matrix:
            across = shrink(window[rows], view.width, axis=1) - pca.mean_
            return (across @ spectra.T * canvas.gain).astype(np.float32)

        parts = map_threads(scores, strips(len(window), window[0].size))
        right = shrink(np.concatenate(parts), view.height, axis=0).reshape(1, -1, k).mT
        mean = (pca.mean_[view.band].reshape(1, 1) - canvas.black) * canvas.gain
        return cls._with_mean(mean, spectra[:, view.band].reshape(1, k, 1), right, view)

    @classmethod
    def _with_mean(cls, mean: Matrix, left: Matrix, right: Matrix, view: View) -> "SmallFactors":
        return cls(
            np.concatenate([mean[:, None], left], axis=1, dtype=np.float32),
            np.concatenate([np.ones_like(right[:, :1]), right], axis=1, dtype=np.float32),
            view,
        )

    def shades(self, k: int, first: int = 0) -> Matrix:
        """(height, width, C): the sum of the terms from `first` to `k`."""
        planes = self.left[:, first : k + 1].mT @ self.right[:, first : k + 1]
        return planes.reshape(-1, self.view.height, self.view.width).transpose(1, 2, 0)

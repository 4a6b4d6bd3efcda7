"""PCA's factors, cropped and reduced to the size of a preview.

Reducing a picture is linear. So the product of the reduced factors is the reduced picture, and a
preview at any rank can be made without rebuilding the picture at its full size.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.measure.previews import Canvas, View, shrink
from pcacompress.pca.estimator import PCA
from pcacompress.pca.solvers import Matrix
from pcacompress.rows.arrangement import unblocked
from pcacompress.rows.factors import Factors
from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import map_threads, strips


@dataclass(frozen=True, eq=False)
class SmallFactors:
    """The factors of a preview, in the shades of a `Canvas`.

    Matrix p is `left[p].T @ right[p]`. Term 0 is the mean, and the k components follow. Normally
    each of the P matrices is a channel, and m and n are the view's height and width. However:
    - For the band of a cube, m is 1, and each vector of `right` is a whole picture of scores, row
      after row.
    - With `block`, the columns of a matrix are the view's blocks, row after row. A column holds
      its block's pixels, row after row, and each pixel holds one channel or all three.
    - With `to_rgb`, the channels are Y, Cb and Cr, and `ranks` says how many terms each takes.
    """

    left: Matrix  # (P, 1 + k, m), float32
    right: Matrix  # (P, 1 + k, n), float32
    view: View
    block: int | None = None
    to_rgb: Matrix | None = None  # (3, 3)
    ranks: NDArray[np.intp] | None = None  # (1 + k, P) the last term of each matrix, at each k

    @property
    def channels(self) -> int:
        """How many channels the preview has: 1 or 3."""
        return len(self.left) * (self.left.shape[2] // self.block**2 if self.block else 1)

    @classmethod
    def of_rows(cls, factors: Factors, view: View, canvas: Canvas) -> "SmallFactors":
        """Reduce the factors of row PCA. With blocks, `view` must come from `in_whole_blocks`."""
        arrangement = factors.arrangement
        block = factors.arrangement.variant.block
        mean, left, right = factors.mean, factors.basis, factors.coefficients
        if arrangement.block is None:
            mean, left = (shrink(one[..., view.rows], view.height) for one in (mean, left))
            right = shrink(right[..., view.columns], view.width)
        else:
            side = arrangement.block
            scores = right.reshape(-1, factors.k, *arrangement.grid)
            rows, columns = (
                slice(span.start // side, math.ceil(span.stop / side))
                for span in (view.rows, view.columns)
            )
            right = scores[..., rows, columns]
            if view.band is not None:
                mean = mean[:, [view.band]]
                left = left[..., [view.band]]
                right = shrink(shrink(right, view.width), view.height, axis=2)
            right = right.reshape(len(right), factors.k, -1)
        # In YCbCr, the black level offsets only Y.
        black = canvas.black * (1 if arrangement.to_rgb is None else np.eye(3, 1))
        small = cls._with_mean((mean - black) * canvas.gain, left, right * canvas.gain, view)
        return replace(small, block=block, to_rgb=arrangement.to_rgb)

    @classmethod
    def of_bands(cls, cube: Pixels, pca: PCA, k: int, view: View, canvas: Canvas) -> "SmallFactors":
        """Project a (H, W, bands) cube on k components, and reduce the scores to the view."""
        window = cube[view.rows, view.columns]
        spectra = pca.components_[:k]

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
        """Add up the terms from `first` to `k`, as (height, width, C) shades."""
        lasts = [k] * len(self.left) if self.ranks is None else self.ranks[k]
        matrices = [
            left[first : last + 1].T @ right[first : last + 1]
            for left, right, last in zip(self.left, self.right, lasts, strict=True)
        ]
        height, width = self.view.height, self.view.width
        if self.block:
            planes = np.concatenate([unblocked(one, self.block, width) for one in matrices])
        else:
            planes = np.reshape(matrices, (-1, height, width))
        shades = planes[:, :height].transpose(1, 2, 0)
        return shades if self.to_rgb is None else shades @ self.to_rgb.T

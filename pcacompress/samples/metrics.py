"""How far a decoded picture is from its original. Pictures are (H, W) or (H, W, C) arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import DataError
from pcacompress.system.threads import map_threads, strips

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601
_SSIM_SIGMA = 1.5
_SSIM_RADIUS = 5
_SSIM_STABILISERS = (0.01**2, 0.03**2)  # Wang et al. 2004, for a peak of 1


@dataclass(frozen=True)
class Distortion:
    """The error over `count` samples, in the picture's own units."""

    squared_error: float
    max_error: float
    count: int

    @classmethod
    def between(cls, original: NDArray[Any], decoded: NDArray[Any]) -> "Distortion":
        """Measure one strip, on the calling thread."""
        # A float32 dot product is short of digits for anything but 8-bit differences.
        dtype = np.float32 if original.itemsize == 1 else np.float64
        error: NDArray[Any] = original.astype(dtype, order="C")
        error -= decoded
        rows = error.reshape(len(error), -1)
        squared = np.vecdot(rows, rows).sum(dtype=np.float64)
        return cls(float(squared), float(max(abs(rows.max()), abs(rows.min()))), error.size)

    @classmethod
    def total(cls, parts: Sequence["Distortion"]) -> "Distortion":
        """Join the measurements of separate strips or channels."""
        return cls(
            sum(part.squared_error for part in parts),
            max(part.max_error for part in parts),
            sum(part.count for part in parts),
        )

    def psnr(self, peak: float) -> float:
        """Peak signal-to-noise ratio in dB; infinite when nothing differs."""
        if not self.squared_error:
            return math.inf
        return 20 * math.log10(peak) - 10 * math.log10(self.squared_error / self.count)


def distortion(original: NDArray[Any], decoded: NDArray[Any]) -> Distortion:
    """Squared and largest error, measured in strips so that neither picture is copied."""
    _check_shapes(original, decoded)
    return Distortion.total(
        map_threads(
            lambda rows: Distortion.between(original[rows], decoded[rows]),
            strips(len(original), original[0].size),
        )
    )


def psnr(original: NDArray[Any], decoded: NDArray[Any], peak: float = 255) -> float:
    """Peak signal-to-noise ratio in dB over all channels; infinite for equal pictures."""
    return distortion(original, decoded).psnr(peak)


def ssim(original: NDArray[Any], decoded: NDArray[Any], peak: float = 255) -> float:
    """Mean structural similarity of the luma of grey or RGB pictures: 1 for equal ones.

    The window is an 11x11 Gaussian of sigma 1.5, cut down for pictures smaller than that.
    """
    _check_shapes(original, decoded)
    height, width = original.shape[:2]
    radius = min(_SSIM_RADIUS, (min(height, width) - 1) // 2)
    window = np.exp(-0.5 * (np.arange(-radius, radius + 1) / _SSIM_SIGMA) ** 2)
    window /= window.sum()

    def strip_sum(rows: slice) -> float:
        rows = slice(rows.start, rows.stop + 2 * radius)
        x, y = _luma(original[rows]) / peak, _luma(decoded[rows]) / peak
        mean_x, mean_y = _blur(x, window), _blur(y, window)
        product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
        covariance = _blur(x * y, window) - product
        variances = _blur(x * x + y * y, window) - squares
        c1, c2 = _SSIM_STABILISERS
        similarity = (2 * product + c1) * (2 * covariance + c2) / (squares + c1) / (variances + c2)
        return float(similarity.sum())

    rows, columns = height - 2 * radius, width - 2 * radius
    return float(sum(map_threads(strip_sum, strips(rows, width))) / (rows * columns))


def _check_shapes(original: NDArray[Any], decoded: NDArray[Any]) -> None:
    if original.shape != decoded.shape:
        raise DataError(f"cannot compare shapes {original.shape} and {decoded.shape}")


def _luma(pixels: NDArray[Any]) -> NDArray[np.float64]:
    planes = np.atleast_3d(pixels).astype(np.float64)
    return planes[..., :3] @ _LUMA_WEIGHTS if planes.shape[2] >= 3 else planes[..., 0]


def _blur(plane: NDArray[np.float64], window: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weighted mean of each window that lies wholly inside the plane, transposed."""
    view = np.lib.stride_tricks.sliding_window_view
    down = np.ascontiguousarray((view(plane, len(window), axis=0) @ window).T)
    blurred: NDArray[np.float64] = view(down, len(window), axis=0) @ window
    return blurred

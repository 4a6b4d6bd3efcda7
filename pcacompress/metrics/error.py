"""Measure how far a decoded picture is from its original: squared error, PSNR and SSIM."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pcacompress.errors import DataError
from pcacompress.metrics.blur import Planes, blur, padded_shape
from pcacompress.samples.cube import Cube, usual_axes
from pcacompress.samples.infill import filled
from pcacompress.samples.layout import Kind, Layout, Mask
from pcacompress.samples.places import windows
from pcacompress.samples.ranges import survey
from pcacompress.samples.special import SpecialValues
from pcacompress.system.threads import map_threads, strips

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601
_SSIM_RADIUS = 5
_SSIM_RUN = 48  # each thread takes a multiple of this many rows
_SSIM_STABILISERS = (0.01**2, 0.03**2)  # Wang et al. 2004, for a peak of 1


@dataclass(frozen=True)
class Distortion:
    """The sum of squared errors and the largest error over `count` samples, in their own units."""

    squared_error: float
    max_error: float
    count: int

    @classmethod
    def between(cls, original: NDArray[Any], decoded: NDArray[Any]) -> "Distortion":
        """Measure one strip, on the calling thread. Masked samples of `original` do not count."""
        error = _difference(np.asarray(original), decoded)
        count = error.size
        if (ignored := _mask_of(original)) is not None:
            error[ignored] = 0
            count = count - int(np.count_nonzero(ignored))
        rows = error.reshape(len(error), -1)
        with np.errstate(over="ignore"):
            squared = np.vecdot(rows, rows).sum(dtype=np.float64)
        return cls(float(squared), float(max(abs(rows.max()), abs(rows.min()))), count)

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
        if not math.isfinite(self.squared_error):  # a number has become NaN or infinite
            return -math.inf
        return 20 * math.log10(peak) - 10 * math.log10(self.squared_error / self.count)


def _difference(original: NDArray[Any], decoded: NDArray[Any]) -> NDArray[Any]:
    """`original - decoded`, as floats in C order."""
    if original.itemsize == 8 and original.dtype.kind in "iu" and decoded.dtype.kind in "iu":
        # A float64 has only 53 bits, so subtract the high and the low bits separately.
        high, low = np.divmod(original, np.uint32(1 << 31))
        decoded_high, decoded_low = np.divmod(np.asarray(decoded), np.uint32(1 << 31))
        error: NDArray[Any] = np.subtract(high, decoded_high, dtype=np.float64, order="C")
        error *= 1 << 31
        error += np.subtract(low, decoded_low, dtype=np.float64)
        return error
    # A float32 dot product has enough digits only for 8-bit differences.
    dtype = np.float32 if original.itemsize == 1 else np.float64
    with np.errstate(invalid="ignore", over="ignore"):  # from special values
        error = original.astype(dtype, order="C")
        error -= decoded
    return error


def distortion(original: NDArray[Any], decoded: NDArray[Any]) -> Distortion:
    """The error between (H, W) or (H, W, C) arrays, measured in strips so that neither is
    copied."""
    _check_shapes(original, decoded)
    original, decoded = np.atleast_3d(original), np.atleast_3d(decoded)
    parts = windows(original, 1 << 18)
    return Distortion.total(
        map_threads(lambda w: Distortion.between(original[w], decoded[w]), parts)
    )


def psnr(original: NDArray[Any], decoded: NDArray[Any], peak: float | None = None) -> float:
    """Peak signal-to-noise ratio in dB over all channels; infinite for equal pictures.

    NaN, no-data values and outliers count only where they have changed. Masked samples do not
    count.

    Args:
        original: the array to measure against.
        decoded: an array of the same shape.
        peak: the range of the values. By default it is 255 for uint8, and otherwise the distance
            from the original's 1st percentile to its 99th.

    Example:
        >>> import pcacompress
        >>> import numpy
        >>> black = numpy.zeros((8, 8), "uint8")
        >>> round(pcacompress.psnr(black, black + 1), 2)
        48.13
    """
    planes, decoded_planes, layout, ignored = _comparable(original, decoded)
    peak = _checked_peak(peak, layout)
    return distortion(ignoring(planes, ignored), decoded_planes).psnr(peak)


def _checked_peak(peak: float | None, layout: Layout) -> float:
    """The peak that the caller gave, or else the original's."""
    if peak is None:
        return layout.peak
    if not 0 < peak < math.inf:
        raise DataError(f"peak must be a positive number, not {peak}")
    return peak


def ignoring(planes: NDArray[Any], mask: Mask | None) -> NDArray[Any]:
    """Mask the planes of an original, so that the samples under `mask` are not measured."""
    return planes if mask is None else np.ma.MaskedArray(planes, mask)


def _mask_of(planes: NDArray[Any]) -> Mask | None:
    """The mask of a masked array, or None. It avoids importing `numpy.ma` for a plain array."""
    return np.ma.getmaskarray(planes) if hasattr(planes, "mask") else None


def _comparable(
    original: NDArray[Any], decoded: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], Layout, Mask | None]:
    """Both arrays as (H, W, C) planes, the original's layout, and a mask of the samples to
    ignore."""
    _check_shapes(original, decoded)
    if not original.size:
        raise DataError("cannot compare arrays that have no samples")
    for array in original, decoded:
        if array.dtype.kind not in "iuf":
            raise DataError(f"can compare only integers and floats, not {array.dtype}")
    planes, decoded_planes = _planes(original), _planes(decoded)
    mask = _mask_of(original)
    if mask is not None:
        mask = _planes(mask)
    if planes.dtype == np.uint8:
        return planes, decoded_planes, Layout.of(planes), mask
    layout, special = survey(planes, mask=mask)
    return planes, decoded_planes, layout, unchanged_special(planes, decoded_planes, special)


def unchanged_special(
    original: NDArray[Any], decoded: NDArray[Any], special: SpecialValues
) -> Mask | None:
    """Which samples of (H, W, C) planes to leave out of a measurement: the special values that came
    back unchanged, and any under a NumPy mask."""
    if not special:
        return None
    with np.errstate(invalid="ignore"):
        same = (original == decoded) | (np.isnan(original) & np.isnan(decoded))
    unchanged: Mask = special.among(original) & same
    return unchanged if special.mask is None else unchanged | special.mask


def _planes(pixels: NDArray[Any]) -> NDArray[Any]:
    """View an array as (H, W, C) planes, guessing a cube's axes in the same way as `encode`."""
    array = np.asarray(pixels)
    axes = usual_axes(array.shape)
    return Cube(array.shape, axes).planes(array) if axes else np.atleast_3d(array)


def ssim(original: NDArray[Any], decoded: NDArray[Any], peak: float | None = None) -> float:
    """Mean structural similarity, which is 1 for equal pictures.

    It is measured on the luma of a picture, or on each band of a cube. The window is an 11x11
    Gaussian of sigma 1.5, cut down for smaller pictures. No-data values count as in `psnr`.
    Unlike `psnr`, it rounds integers beyond 2**53 to the nearest float64.

    Args:
        original: the array to measure against.
        decoded: an array of the same shape.
        peak: the range of the values. By default it is 255 for uint8, and otherwise the distance
            from the original's 1st percentile to its 99th.

    Example:
        >>> import pcacompress
        >>> import numpy
        >>> ramp = numpy.arange(256, dtype="uint8").reshape(16, 16)
        >>> round(pcacompress.ssim(ramp, ramp), 3)
        1.0
    """
    planes, decoded_planes, layout, ignored = _comparable(original, decoded)
    kind = Kind.CUBE if usual_axes(original.shape) else Kind.PICTURE
    return similarity(ignoring(planes, ignored), decoded_planes, _checked_peak(peak, layout), kind)


def similarity(original: NDArray[Any], decoded: NDArray[Any], peak: float, kind: Kind) -> float:
    """The `ssim` of (H, W, C) planes.

    Masked samples are first replaced in both arrays by the same smooth fill, so they add no error.
    """
    if (ignored := _mask_of(original)) is not None:
        original = filled(np.asarray(original), ignored)
        decoded = np.where(ignored, original, decoded)
    each_band = [np.s_[..., [band]] for band in range(original.shape[2])]
    keys = each_band if kind is Kind.CUBE else [np.s_[...]]
    with np.errstate(invalid="ignore", over="ignore"):
        return float(np.mean([_ssim_of_luma(original[key], decoded[key], peak) for key in keys]))


def _ssim_of_luma(original: NDArray[Any], decoded: NDArray[Any], peak: float) -> float:
    height, width = original.shape[:2]
    radius = min(_SSIM_RADIUS, (min(height, width) - 1) // 2)
    rows, columns = height - 2 * radius, width - 2 * radius
    dtype = np.float32 if original.itemsize == 1 else np.float64

    def strip_sum(runs: slice) -> float:
        strip_rows = slice(_SSIM_RUN * runs.start, _SSIM_RUN * runs.stop + 2 * radius)
        x, y = _luma(original[strip_rows], dtype) / peak, _luma(decoded[strip_rows], dtype) / peak
        centre = np.median(x[::8, ::8])  # subtracted, as a large offset would swamp the variances
        count = len(x) - 2 * radius
        # Four planes are blurred at once: x, y, x² + y² (all less `centre`), and (x - y)².
        padded = np.zeros((4, *padded_shape(count, columns, radius)), dtype)
        inside = padded[:, : len(x), :width]
        np.square(x - y, out=inside[3])
        x, y = np.subtract(x, centre, out=inside[0]), np.subtract(y, centre, out=inside[1])
        np.add(x * x, y * y, out=inside[2])
        mean_x, mean_y, squares, squared_error = blur(padded, radius)[:, :count, :columns]
        c1, c2 = _SSIM_STABILISERS
        # Each factor is written as 1 minus a ratio, so that a small error is not rounded away.
        squared_bias = np.square(mean_x - mean_y)
        brightness = 1 - squared_bias / (
            np.square(mean_x + centre) + np.square(mean_y + centre) + c1
        )
        structure = 1 - (squared_error - squared_bias) / (squares - mean_x**2 - mean_y**2 + c2)
        return float(np.vecdot(brightness, structure).sum(dtype=np.float64))

    parts = strips(math.ceil(rows / _SSIM_RUN), _SSIM_RUN * width, 1 << 16)
    return float(sum(map_threads(strip_sum, parts)) / (rows * columns))


def _check_shapes(original: NDArray[Any], decoded: NDArray[Any]) -> None:
    if original.shape != decoded.shape:
        raise DataError(f"cannot compare shapes {original.shape} and {decoded.shape}")


def _luma(pixels: NDArray[Any], dtype: DTypeLike) -> Planes:
    planes = np.atleast_3d(pixels).astype(dtype)
    return planes[..., :3] @ _LUMA_WEIGHTS.astype(dtype) if planes.shape[2] >= 3 else planes[..., 0]

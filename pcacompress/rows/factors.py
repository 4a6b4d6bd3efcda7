"""The factors of a picture: read from an archive's arrays, and multiplied back into pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import damaged
from pcacompress.pca.solvers import Matrix
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.metrics import Distortion
from pcacompress.system.threads import map_threads, strips

Result = TypeVar("Result")

_STRIP_SAMPLES = 1 << 17
_TALLEST_STRIP = 128


@dataclass(frozen=True)
class Factors:
    """Channel c is `basis[c].T @ coefficients[c] + mean[c][:, None]`, rounded and clipped."""

    basis: Matrix  # (C, k, M): U_k, one vector to a row
    coefficients: Matrix  # (C, k, N)
    mean: Matrix  # (C, M)
    pixel_step: float  # pixels are rounded to multiples of this; 1 for integers

    @property
    def k(self) -> int:
        return int(self.basis.shape[1])

    def first(self, k: int) -> "Factors":
        """Only the leading k components."""
        return replace(self, basis=self.basis[:, :k], coefficients=self.coefficients[:, :k])

    def window(self, rows: slice, columns: slice = slice(None)) -> "Factors":
        """The factors of part of the picture."""
        basis, coefficients = self.basis[..., rows], self.coefficients[..., columns]
        return Factors(basis, coefficients, self.mean[:, rows], self.pixel_step)


def stored_rank(array: Callable[[str], NDArray[Any]], layout: Layout) -> int:
    """An archive's k, from one of its smallest arrays."""
    k = array("U_k_scale").size // layout.channels
    if not 1 <= k <= min(layout.height, layout.width):
        raise damaged("its number of components does not fit the picture's size")
    return k


def read_factors(array: Callable[[str], NDArray[Any]], layout: Layout) -> Factors:
    """Scale and check the stored arrays, which `array` gives by name."""
    height, width, channels = layout.shape
    k = stored_rank(array, layout)

    def shaped(name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        values = array(name)
        if values.shape != shape:
            raise damaged(f"{name} has shape {values.shape}, where the picture needs {shape}")
        return values

    def scaled(name: str, *shape: int) -> Matrix:
        scale = shaped(f"{name}_scale", (*shape[:-1], 1))
        values: Matrix = np.multiply(shaped(name, shape), scale, dtype=_arithmetic(layout))
        if not max(values.max(), -values.min()) <= largest:
            raise damaged(f"{name} holds impossible values")
        return values

    # Far above any real factor, yet low enough that no sum of products overflows.
    largest = 1e15 if _arithmetic(layout) is np.float32 else 1e120
    with np.errstate(all="ignore"):
        step = float(shaped("pixel_step", ())) if layout.dtype.kind == "f" else 1.0
        if not 0 < step <= largest:
            raise damaged("pixel_step is impossible")
        return Factors(
            scaled("U_k", channels, k, height),
            scaled("coefficients", channels, k, width),
            scaled("mean", channels, height),
            step,
        )


def rebuild(factors: Factors, layout: Layout) -> Pixels:
    """The (M, N, C) planes, in the layout's type and range."""
    shape = factors.mean.shape[1], factors.coefficients.shape[2], layout.channels
    planes = np.empty(shape, layout.dtype)

    def store(rows: slice, channel: int, values: Pixels) -> None:
        planes[rows, :, channel] = values

    _each_strip(factors, layout, store)
    return planes


def measure(factors: Factors, layout: Layout, original: Pixels) -> Distortion:
    """How far `rebuild` is from the (M, N, C) original, without holding a second picture."""

    def compare(rows: slice, channel: int, values: Pixels) -> Distortion:
        return Distortion.between(original[rows, :, channel], values)

    return Distortion.total(_each_strip(factors, layout, compare))


def _each_strip(
    factors: Factors, layout: Layout, use: Callable[[slice, int, Pixels], Result]
) -> list[Result]:
    """Hand each strip of each channel to `use`, as floats that hold the final pixel values."""
    dtype = _arithmetic(layout)
    # The mean rides along as one more component, which saves a pass over the pixels.
    ones = np.ones_like(factors.coefficients[:, :1])
    left = np.concatenate([factors.basis, factors.mean[:, None]], axis=1, dtype=dtype)
    right = np.concatenate([factors.coefficients, ones], axis=1, dtype=dtype)

    def strip(rows: slice) -> list[Result]:
        return [
            use(rows, channel, _as_pixels(left[channel, :, rows].T @ vectors, factors, layout))
            for channel, vectors in enumerate(right)
        ]

    height, width = left.shape[2], right.shape[2]
    # At a high rank, a thin strip would spend its time fetching the coefficients.
    size = max(_STRIP_SAMPLES, min(factors.k, _TALLEST_STRIP) * width)
    return [result for part in map_threads(strip, strips(height, width, size)) for result in part]


def _as_pixels(values: Matrix, factors: Factors, layout: Layout) -> Pixels:
    if layout.dtype.kind != "f":
        np.rint(values, out=values).clip(layout.low, layout.high, out=values)
        return values
    with np.errstate(over="ignore"):
        values = np.rint(values / factors.pixel_step) * factors.pixel_step
    values.clip(layout.low, layout.high, out=values)
    pixels: Pixels = values.astype(layout.dtype, copy=False)
    return pixels


def _arithmetic(layout: Layout) -> type[np.floating[Any]]:
    return np.float32 if layout.dtype.itemsize == 1 else np.float64

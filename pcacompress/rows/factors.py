"""Read a picture's PCA factors from an archive's arrays, and multiply them back into pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import OptionError, damaged
from pcacompress.metrics.error import Distortion
from pcacompress.pca.solvers import Matrix
from pcacompress.rows.arrangement import Arrangement, arithmetic
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import map_threads, strips

Result = TypeVar("Result")

_STRIP_SAMPLES = 1 << 17
_TALLEST_STRIP = 128
_CUBE_STRIP_SAMPLES = 1 << 21


@dataclass(frozen=True)
class Factors:
    """The low-rank factors of a picture's P matrices.

    Matrix p is `basis[p].T @ coefficients[p] + mean[p][:, None]`. In plain row PCA, that is channel
    p before it is rounded and clipped.
    """

    basis: Matrix  # (P, k, M): U_k, one vector to a row
    coefficients: Matrix  # (P, k, N)
    mean: Matrix  # (P, M)
    pixel_step: float  # pixels are rounded to multiples of this; 1 for integers
    ranks: tuple[int, ...]  # each matrix's rank; its vectors beyond that are ignored
    arrangement: Arrangement

    @property
    def k(self) -> int:
        """The highest rank."""
        return int(self.basis.shape[1])

    @property
    def kept(self) -> NDArray[np.bool_]:
        """(P, k) whether each vector is within its matrix's rank."""
        return np.arange(self.k) < np.array(self.ranks)[:, None]

    def first(self, k: int | tuple[int, ...]) -> "Factors":
        """Keep only the leading k components of each matrix. A tuple gives a k for each matrix."""
        wanted = k if isinstance(k, tuple) else (k,) * len(self.ranks)
        if len(wanted) != len(self.ranks):
            raise OptionError("this archive holds one matrix, so give one k")
        ranks = tuple(map(min, wanted, self.ranks))
        top = max(*ranks, 1)
        basis = self.basis[:, :top]
        coefficients = self.coefficients[:, :top]
        return replace(self, basis=basis, coefficients=coefficients, ranks=ranks)

    def of_band(self, band: int) -> "Factors":
        """The factors of one band of a cube."""
        layout = replace(self.arrangement.layout, channels=1, cube=None)
        basis = self.basis[..., [band]]
        mean = self.mean[:, [band]]
        return replace(
            self, basis=basis, mean=mean, arrangement=replace(self.arrangement, layout=layout)
        )

    def lines(self, chosen: slice) -> "Factors":
        """The factors of a shorter picture, made of the chosen rows of pixels or of blocks."""
        full = self.arrangement
        height = len(_rows_of(full, chosen))
        part = replace(self, arrangement=replace(full, layout=replace(full.layout, height=height)))
        if full.block is None:
            return replace(part, basis=self.basis[..., chosen], mean=self.mean[:, chosen])
        blocks = self.coefficients.reshape(-1, self.k, *full.grid)[:, :, chosen]
        return replace(part, coefficients=blocks.reshape(len(blocks), self.k, -1))


def stored_ranks(array: Callable[[str], NDArray[Any]], arrangement: Arrangement) -> tuple[int, ...]:
    """The rank of each of an archive's matrices.

    Vectors that are only padding have a scale of 0.
    """
    count, features, samples = arrangement.shape
    scales = array("U_k_scale")
    if scales.size % count or not 1 <= scales.size // count <= min(features, samples):
        raise damaged("its number of components does not fit the picture's size")
    ranks = tuple(
        len(np.trim_zeros(matrix_scales, "b")) for matrix_scales in scales.reshape(count, -1)
    )
    return ranks if any(ranks) else (1,) * count


def read_factors(array: Callable[[str], NDArray[Any]], arrangement: Arrangement) -> Factors:
    """Scale and check the stored arrays, which `array` gives by name."""
    (count, features, samples), layout = arrangement.shape, arrangement.layout
    ranks = stored_ranks(array, arrangement)
    k = array("U_k_scale").size // count

    def shaped(name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        values = array(name)
        if values.shape != shape:
            raise damaged(f"{name} has shape {values.shape}, where the picture needs {shape}")
        return values

    def scaled(name: str, *shape: int) -> Matrix:
        scale = shaped(f"{name}_scale", (*shape[:-1], 1))
        values: Matrix = np.multiply(shaped(name, shape), scale, dtype=arithmetic(layout.dtype))
        if not max(values.max(), -values.min()) <= largest:  # also true for NaN
            raise damaged(f"{name} holds impossible values")
        return values

    # Far above any real factor, yet low enough that no sum of products overflows.
    largest = 1e15 if arithmetic(layout.dtype) is np.float32 else 1e120
    with np.errstate(all="ignore"):
        step = float(shaped("pixel_step", ())) if layout.dtype.kind == "f" else 1.0
        if not 0 < step <= largest:
            raise damaged("pixel_step is impossible")
        return Factors(
            scaled("U_k", count, k, features),
            scaled("coefficients", count, k, samples),
            scaled("mean", count, features),
            step,
            ranks,
            arrangement,
        )


def rebuild(factors: Factors) -> Pixels:
    """Multiply the factors into (H, W, C) pixels, in the picture's type and range."""
    planes = factors.arrangement.layout.empty()

    def store(rows: slice, channel: int, values: Pixels) -> None:
        planes[rows, :, channel] = values

    _each_strip(factors, store)
    return planes


def measure(factors: Factors, original: Pixels, stride: int = 1) -> Distortion:
    """How far `rebuild` is from the (H, W, C) original, without holding a second picture.

    With a `stride`, only one in so many rows, or rows of blocks, is measured.
    """
    if stride > 1:
        chosen = slice(None, None, stride)
        factors, original = factors.lines(chosen), original[_rows_of(factors.arrangement, chosen)]

    def compare(rows: slice, channel: int, values: Pixels) -> Distortion:
        return Distortion.between(original[rows, :, channel], values)

    return Distortion.total(_each_strip(factors, compare))


def _rows_of(arrangement: Arrangement, lines: slice) -> NDArray[np.intp]:
    """The picture's rows that lie in these rows of blocks."""
    side = arrangement.side
    rows = np.arange(arrangement.grid[0] * side).reshape(-1, side)[lines].ravel()
    return rows[rows < arrangement.layout.height]


def _each_strip(factors: Factors, use: Callable[[slice, int, Pixels], Result]) -> list[Result]:
    """Rebuild the picture in strips, and call `use` with each strip's rows, channel and pixels.

    The pixels are already rounded and clipped, but are still held as floats.
    """
    arrangement = factors.arrangement
    layout = factors.arrangement.layout
    dtype = arithmetic(layout.dtype)
    side = arrangement.side
    down, across = arrangement.grid
    # The mean is treated as one more component, which saves a pass over the pixels.
    ones = np.ones_like(factors.coefficients[0, :1])
    pairs = [
        (
            np.concatenate([factors.basis[index, :rank], factors.mean[index, None]], dtype=dtype).T,
            np.concatenate([factors.coefficients[index, :rank], ones], dtype=dtype),
        )
        for index, rank in enumerate(factors.ranks)
    ]

    def strip(lines: slice) -> list[Result]:
        rows = slice(lines.start * side, min(lines.stop * side, layout.height))
        if arrangement.block is None:
            matrices = [left[lines] @ right for left, right in pairs]
        else:
            blocks = slice(lines.start * across, lines.stop * across)
            matrices = [left @ right[:, blocks] for left, right in pairs]
        return [
            use(rows, channel, _as_pixels(plane[: rows.stop - rows.start], factors, layout))
            for channel, plane in enumerate(arrangement.channels(matrices))
        ]

    # At a high rank, a thin strip would spend its time fetching the coefficients.
    size = max(_STRIP_SAMPLES, min(factors.k, _TALLEST_STRIP) * layout.width)
    size = size if layout.channels <= 3 else _CUBE_STRIP_SAMPLES // layout.channels
    parts = map_threads(strip, strips(down, side * layout.width, size))
    return [result for part in parts for result in part]


def _as_pixels(values: Matrix, factors: Factors, layout: Layout) -> Pixels:
    """Round and clip rebuilt values. `values` may be overwritten."""
    if layout.dtype.kind != "f":
        np.rint(values, out=values).clip(layout.low, layout.high, out=values)
        return values
    with np.errstate(over="ignore"):
        values = np.rint(values / factors.pixel_step) * factors.pixel_step
    values.clip(layout.low, layout.high, out=values)
    pixels: Pixels = values.astype(layout.dtype, copy=False)
    return pixels

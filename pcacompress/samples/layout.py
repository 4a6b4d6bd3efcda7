"""The size, type and value range of a picture's planes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.cube import Cube
from pcacompress.settings.methods import Kind as Kind

Pixels = NDArray[Any]
Mask = NDArray[np.bool_]

# An archive names a type by its position here, so this may only grow at the end.
DTYPES = tuple(
    np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
)
# Within these magnitudes, float64 holds every integer exactly and can hold every sum of squares.
LARGEST_INTEGER = 2**32
SMALLEST_FLOAT, LARGEST_FLOAT = 1e-100, 1e100
_FLATTEST_SHOWN = 64
"""A figure stretches the contrast of an 8-bit picture only if it spans at most this many levels."""


@dataclass(frozen=True)
class Layout:
    """Describes (height, width, channels) planes of `dtype`, with values from `low` to `high`.

    `channels` is 1 or 3, or a cube's number of bands. The range leaves out special values. For
    uint8 it is always 0 to 255. For any other type it is the range that the data really uses, so
    `low` may equal `high`.
    """

    height: int
    width: int
    channels: int
    dtype: np.dtype[Any]
    low: float = 0.0
    high: float = 255.0
    percentile_range: tuple[float, float] | None = None  # if it is not the whole range
    cube: Cube | None = None  # the array that the planes came from, unless that was a picture

    @classmethod
    def of(cls, colour: Pixels) -> "Layout":
        """Describe (H, W, C) planes that have no special values, without a percentile range."""
        height, width, channels = colour.shape
        if colour.dtype == np.uint8:
            return cls(height, width, channels, colour.dtype)
        return cls(height, width, channels, colour.dtype, float(colour.min()), float(colour.max()))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def array_shape(self) -> tuple[int, ...]:
        """The shape of the array that the planes came from, without any alpha."""
        return self.cube.shape if self.cube else self.shape[: 2 if self.channels == 1 else 3]

    @property
    def axes(self) -> str:
        """A letter for each axis of `array_shape`; see `Cube`."""
        return self.cube.axes if self.cube else "YXS"[: len(self.array_shape)]

    @property
    def kind(self) -> Kind:
        """Whether it is a cube or a picture. A cube of one band counts as a grey picture."""
        return Kind.CUBE if self.cube and self.channels > 1 else Kind.PICTURE

    @property
    def span(self) -> float:
        """The width of the whole range, by which a codec scales its values."""
        return self.high - self.low if self.high != self.low else 1.0

    @property
    def black(self) -> float:
        """The bottom of the percentile range."""
        return self.percentile_range[0] if self.percentile_range else self.low

    @property
    def peak(self) -> float:
        """The peak value for PSNR and SSIM: 255 for uint8, and otherwise `percentile_span`."""
        return 255.0 if self.dtype == np.uint8 else self.percentile_span

    @property
    def percentile_span(self) -> float:
        """The width of the percentile range. A quality and a bound in percent are scaled by it."""
        if not self.percentile_range:
            return self.span
        return self.percentile_range[1] - self.percentile_range[0]

    def as_shown(self) -> "Layout":
        """The layout with the range that a figure should show from black to white."""
        is_plain_to_see = self.dtype == np.uint8 and self.percentile_span > _FLATTEST_SHOWN
        return replace(self, percentile_range=None) if is_plain_to_see else self

    def resized(self, height: int, width: int) -> "Layout":
        """The same planes at another size."""
        sizes = {"Y": height, "X": width}
        shape = tuple(map(sizes.get, self.axes, self.array_shape))
        return replace(self, height=height, width=width, cube=self.cube and Cube(shape, self.axes))

    def empty(self) -> Pixels:
        """Allocate (H, W, C) planes, in the memory order of the array that `decode` returns."""
        if self.cube and not self.cube.axes.startswith("YX"):
            return np.empty((self.channels, self.height, self.width), self.dtype).transpose(1, 2, 0)
        return np.empty(self.shape, self.dtype)

    def bits_per_pixel(self, size: int) -> float:
        """The bits per pixel of a file of `size` bytes."""
        return 8 * size / (self.height * self.width)


def are_whole(values: Pixels) -> bool:
    """Whether all the values are whole numbers, even if their type is a float."""
    if values.dtype.kind != "f":
        return True
    with np.errstate(invalid="ignore"):
        return bool(
            (values == np.rint(values)).all() and float(np.abs(values).max(initial=0)) < 2.0**53
        )


def range_fault(dtype: np.dtype[Any], low: float, high: float) -> str | None:
    """Words for why planes of `dtype` cannot have the range `low` to `high`, or None if they
    can."""
    if np.isnan([low, high]).any():
        return "NaN (not a number)"
    magnitude = max(abs(low), abs(high))
    if magnitude == np.inf:
        return "infinite values"
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    if not float(limits.min) <= low <= high <= float(limits.max):
        return f"a range that {dtype} cannot hold"
    if dtype.kind != "f":
        return "integers beyond 32 bits" if magnitude > LARGEST_INTEGER else None
    if magnitude > LARGEST_FLOAT:
        return f"values beyond {LARGEST_FLOAT:g}"
    return f"only values below {SMALLEST_FLOAT:g}" if 0 < magnitude < SMALLEST_FLOAT else None
